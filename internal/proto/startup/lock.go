package startup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"pinch/internal/platform/atomicfile"
)

// wipeMark in a work folder asks the last executor that leaves it to remove it.
const wipeMark = "wipe-when-unused"

// A folderLock is a shared lock on a work folder. It keeps another job's --wipe
// from taking the state lock and the cached files from under this one.
type folderLock struct {
	path   string
	folder *os.File
}

// lockFolder checks the folder, or makes it, and waits for a wipe that is under way.
func lockFolder(path string) (*folderLock, error) {
	for {
		if err := CheckWorkDir(path); err != nil {
			return nil, err
		}
		folder, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("work folder %s: %w", path, err)
		}
		// On a file system without locks, jobs go on without this protection.
		_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_SH)
		l := &folderLock{path, folder}
		if l.current() {
			return l, nil
		}
		folder.Close()
	}
}

// current reports whether the path still names the folder that is open.
func (l *folderLock) current() bool {
	open, err := l.folder.Stat()
	if err != nil {
		return false
	}
	named, err := os.Lstat(l.path)
	return err == nil && os.SameFile(open, named)
}

// release removes the folder if this job or an earlier one asked for that, and no other job is in it or paused there.
func (l *folderLock) release(wipeAsked bool) {
	defer l.folder.Close()
	mark := filepath.Join(l.path, wipeMark)
	if wipeAsked {
		_ = os.WriteFile(mark, nil, 0o600) // On a full disk, only we know of the request.
	}
	if isPaused(l.path) {
		return
	}
	// The lock goes before the look at the mark, so that of two who leave at once, one wipes.
	_ = syscall.Flock(int(l.folder.Fd()), syscall.LOCK_UN)
	if _, err := os.Lstat(mark); err != nil && !wipeAsked {
		return
	}
	err := syscall.Flock(int(l.folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if !errors.Is(err, syscall.EWOULDBLOCK) && l.current() {
		wipe(l.path)
	}
}

// wipe spares a home folder that was given as thin_dir, and removes only our part of it.
func wipe(workDir string) {
	if workDir == filepath.Clean(os.Getenv("HOME")) {
		programs, _ := filepath.Glob(filepath.Join(workDir, BinFolder, programPrefix+"*"))
		for _, path := range append(programs, filepath.Join(workDir, wipeMark)) {
			_ = os.Remove(path)
		}
		return
	}
	if copies, _ := os.ReadDir(filepath.Join(workDir, atomicfile.RecoveryFolder)); len(copies) > 0 {
		fmt.Fprintln(os.Stderr, "the work folder is not wiped, since it holds a recovery copy:", workDir)
		return
	}
	if err := os.RemoveAll(workDir); err != nil {
		fmt.Fprintln(os.Stderr, "wiping the work folder:", err)
	}
}
