package place

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"pinch/executor/internal/core/host"
)

// A Scratch is a private temporary file. A locked note in the work folder names
// it, so that one left by an executor that was killed is found by the next.
type Scratch struct {
	*os.File
	note *os.File
}

const notePrefix = "scratch-"

// NewScratch makes an empty Scratch in dir, or else in the usual folder for
// temporary files. It first removes those that were left.
func NewScratch(h *host.Host, dir, prefix, suffix string) (Scratch, error) {
	if dir == "" {
		dir = os.TempDir()
	}
	id := rand.Text()
	path, err := filepath.Abs(filepath.Join(dir, prefix+id+suffix))
	if err != nil {
		return Scratch{}, err
	}
	var s Scratch
	if h.WorkDir != "" {
		removeLeftScratches(h.WorkDir)
		s.note = writeNote(filepath.Join(h.WorkDir, notePrefix+id), path)
	}
	if s.File, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		s.Disown()
	}
	return s, err
}

// writeNote gives nil if it fails, since a full work folder need not stop the job.
func writeNote(name, path string) *os.File {
	note, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil
	}
	if tryLock(note) {
		_, _ = note.WriteString(path + "\x00")
	}
	return note
}

func tryLock(f *os.File) bool {
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}

func removeLeftScratches(workDir string) {
	entries, _ := os.ReadDir(workDir) // What cannot be tidied now is tried again later.
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), notePrefix) {
			continue
		}
		note, err := os.Open(filepath.Join(workDir, e.Name()))
		if err != nil {
			continue
		}
		// A note that was cut short could name another file, and its own was never made.
		if text, _ := os.ReadFile(note.Name()); len(text) > 0 && tryLock(note) {
			if path, whole := strings.CutSuffix(string(text), "\x00"); whole {
				os.Remove(path)
			}
			os.Remove(note.Name())
		}
		note.Close()
	}
}

// Remove closes and removes the file.
func (s Scratch) Remove() {
	s.Close()
	os.Remove(s.Name())
	s.Disown()
}

// Disown leaves it to another process to remove the file.
func (s Scratch) Disown() {
	if s.note != nil {
		os.Remove(s.note.Name())
		s.note.Close()
	}
}
