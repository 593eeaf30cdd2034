package startup

import (
	"os"
	"path/filepath"
	"time"
)

// pauseMark in a work folder says that a job goes on there after a reboot. Its time of change is when the controller stops waiting.
const pauseMark = "paused-for-reboot"

// MarkPaused keeps the work folder from being wiped for so long, or until UnmarkPaused.
func MarkPaused(workDir string, length time.Duration) {
	// Without the mark the job still goes on, and fetches its files again.
	path, until := filepath.Join(workDir, pauseMark), time.Now().Add(length)
	_ = os.WriteFile(path, nil, 0o600)
	_ = os.Chtimes(path, until, until)
}

// UnmarkPaused is for the job that goes on.
func UnmarkPaused(workDir string) { _ = os.Remove(filepath.Join(workDir, pauseMark)) }

func isPaused(workDir string) bool {
	info, err := os.Lstat(filepath.Join(workDir, pauseMark))
	return err == nil && time.Now().Before(info.ModTime())
}
