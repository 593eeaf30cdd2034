package jobs

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"pinch/cmd/pinch/internal/control/config"
)

func logDir(cfg *config.Config) string { return filepath.Join(cfg.CacheDir(), "async") }

// OpenLog opens the file that takes what a detached job would write to standard
// error. It is pruned like the history, but not while it is open.
func OpenLog(cfg *config.Config, jid string) (*os.File, error) {
	if err := os.MkdirAll(logDir(cfg), 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(logDir(cfg), jid+".log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_ = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) // Another shard may hold it.
	}
	return f, err
}

func pruneLogs(cfg *config.Config, before time.Time) error {
	entries, err := os.ReadDir(logDir(cfg))
	err = unlessGone(err)
	for _, e := range entries {
		if path := filepath.Join(logDir(cfg), e.Name()); filepath.Ext(path) == ".log" && !inUse(path, before) {
			err = errors.Join(err, unlessGone(os.Remove(path)))
		}
	}
	return err
}
