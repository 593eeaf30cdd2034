// Package need lets a test state what it needs from the machine. Without it the
// test is skipped with the reason; under CI=true it fails, so that CI cannot
// pass by skipping.
//
// It reads the environment and looks for programs, and runs none.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Skip skips the test for the given reason, or fails it under CI=true.
func Skip(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("cannot run, and CI=true forbids skipping: %s", reason)
	}
	t.Skip(reason)
}

// Root needs the test to run as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Skip(t, "needs root")
	}
}

// Program needs a program on PATH or in an sbin folder, and returns its path.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name), filepath.Join("/sbin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Skip(t, "needs the program "+name)
	return ""
}

// Full reports whether the slowest suites are wanted, as under `make test-full`.
func Full() bool { return os.Getenv("PINCH_TEST_FULL") != "" }
