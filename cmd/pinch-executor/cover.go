//go:build cover

package main

import "os"

// The linker sets these under `make cover`: the folder for the counters in
// a disposable host, and the one on the machine that runs the tests.
var hostCoverDir, localCoverDir string

// Neither SSH nor sudo passes GOCOVERDIR on. The runtime reads it in this package's
// init, which runs after its variables have got their values.
var _ = os.Setenv("GOCOVERDIR", coverDir())

func coverDir() string {
	if _, err := os.Stat(hostCoverDir); err == nil {
		return hostCoverDir
	}
	return localCoverDir
}
