// Package version names this build of pinch, and the release of Salt that it follows. It touches nothing.
package version

// Salt is the release of Salt whose behaviour pinch has.
const Salt = "3007.1"

// pinch is set by the linker; see the Makefile.
var pinch = "dev"

// Pinch returns the version of this build.
func Pinch() string { return pinch }
