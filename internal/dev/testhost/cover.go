package testhost

import (
	"errors"
	"os"
	"path/filepath"
)

// HostCoverDir is where an executor that was built by `make cover` leaves its counters in a host.
const HostCoverDir = "/pinch-cover"

// CoverDir is the folder in which `make cover` gathers the counters, and otherwise "".
func CoverDir() string { return os.Getenv("PINCH_COVER_DIR") }

// makeCoverDir lets every user of the host leave counters.
func (h *Host) makeCoverDir() error {
	if CoverDir() == "" {
		return nil
	}
	return errors.Join(os.Mkdir(h.Root+HostCoverDir, 0o777), os.Chmod(h.Root+HostCoverDir, 0o777))
}

// saveCounters passes over the temporary files of an executor that was killed while it wrote.
func (h *Host) saveCounters() error {
	if CoverDir() == "" || h.Kind.isGuest() {
		return nil
	}
	paths, err := filepath.Glob(h.Root + HostCoverDir + "/cov*")
	if len(paths) == 0 {
		return err
	}
	return runAll([][]string{append([]string{"cp", "-t", CoverDir()}, paths...)})
}
