package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

// RecoveryFolder is the part of a work folder that holds recovery copies.
const RecoveryFolder = "pinch-recovery"

// recoveryFormat changes when an older pinch could misread a recovery.
const recoveryFormat = "1"

// workFolder is where this process keeps them. Without one, they go among the temporary files.
var workFolder atomic.Pointer[string]

// A recovery is a private folder with all that is needed to undo an edit in place:
// the files old and new, and target, which holds the format, and the file's inode number and name.
// target is written last, and the edit starts only after that.
type recovery struct {
	dir      string
	old, new *os.File
	// lock is the folder above. Writers share it, which keeps Recover away from an edit that is under way.
	lock *os.File
}

func saveRecovery(path string, target *os.File, content io.Reader) (*recovery, error) {
	r := &recovery{}
	err := r.start()
	if err == nil {
		r.new, err = r.save("new", content)
	}
	if err == nil {
		err = r.saveOld(path, target)
	}
	if err == nil {
		return r, nil
	}
	r.discard()
	r.close()
	failed, ok := errors.AsType[*fs.PathError](err)
	failedInCopy := ok && strings.HasPrefix(failed.Path, r.dir)
	if failedInCopy {
		return nil, fmt.Errorf("cannot save a recovery copy of %s: %w", path, err)
	}
	return nil, err
}

func (r *recovery) start() (err error) {
	parent := ""
	if work := workFolder.Load(); work != nil {
		parent = filepath.Join(*work, RecoveryFolder)
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return err
		}
		if r.lock, err = os.Open(parent); err != nil {
			return err
		}
		_ = syscall.Flock(int(r.lock.Fd()), syscall.LOCK_SH) // Some file systems have no locks.
	}
	r.dir, err = os.MkdirTemp(parent, "edit-")
	return err
}

func (r *recovery) save(name string, content io.Reader) (*os.File, error) {
	f, err := os.OpenFile(filepath.Join(r.dir, name), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err = io.Copy(f, content); err == nil {
		err = f.Sync()
	}
	return f, err
}

func (r *recovery) saveOld(path string, target *os.File) error {
	info, err := target.Stat()
	if err != nil {
		return err
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if r.old, err = r.save("old", io.NewSectionReader(target, 0, maxSize)); err != nil {
		return err
	}
	note, err := r.save("target", strings.NewReader(recoveryFormat+" "+inodeOf(info)+" "+path+"\n"))
	note.Close()
	if err != nil {
		return err
	}
	dir, err := os.Open(r.dir)
	if err != nil {
		return err
	}
	_ = dir.Sync() // Not every file system can.
	return dir.Close()
}

func inodeOf(info fs.FileInfo) string {
	return strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 10)
}

// discard removes the note first, so that a part of a recovery never passes for a whole one.
func (r *recovery) discard() {
	if r.dir != "" {
		os.Remove(filepath.Join(r.dir, "target"))
		os.RemoveAll(r.dir)
	}
}

func (r *recovery) close() {
	r.old.Close()
	r.new.Close()
	r.lock.Close()
}

// undo puts the old content back. It frees space first, and writes only if it must,
// since on some full disks even overwriting fails.
func (r *recovery) undo(target *os.File) error {
	oldSize, err := sizeOf(r.old)
	if err != nil {
		return err
	}
	if size, err := sizeOf(target); err != nil || size > oldSize {
		if err := target.Truncate(oldSize); err != nil {
			return err
		}
	}
	if found, err := r.examine(target); err == nil && found == whollyOld {
		return target.Sync()
	}
	return copyContent(target, r.old)
}

// A condition is what a file holds, as against the two contents of a recovery.
type condition int

const (
	whollyOld condition = iota
	whollyNew
	torn    // Each byte is the old or the new one.
	foreign // Someone else has written it since.
)

func (r *recovery) examine(target *os.File) (condition, error) {
	var readers [3]*bufio.Reader
	for i, f := range []*os.File{target, r.old, r.new} {
		readers[i] = bufio.NewReader(io.NewSectionReader(f, 0, maxSize))
	}
	const ended = -1
	isOld, isNew := true, true
	for {
		var next [3]int
		for i, reader := range readers {
			c, err := reader.ReadByte()
			next[i] = int(c)
			if errors.Is(err, io.EOF) {
				next[i] = ended
			} else if err != nil {
				return foreign, err
			}
		}
		asOld, asNew := next[0] == next[1], next[0] == next[2]
		isOld, isNew = isOld && asOld, isNew && asNew
		switch {
		case !asOld && !asNew:
			return foreign, nil
		case next[0] != ended:
		case isOld:
			return whollyOld, nil
		case isNew:
			return whollyNew, nil
		default:
			return torn, nil
		}
	}
}

// Recover has this process keep its recovery copies in workDir, and puts the old content
// back into any file that a killed process left half written. It returns what the user should know.
func Recover(workDir string) (warnings []string) {
	workFolder.Store(&workDir)
	parent, err := os.Open(filepath.Join(workDir, RecoveryFolder))
	if err != nil {
		return nil
	}
	defer parent.Close()
	if errors.Is(syscall.Flock(int(parent.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return nil
	}
	names, _ := parent.Readdirnames(0) // What cannot be read now is tried again by the next job.
	for _, name := range names {
		r := &recovery{dir: filepath.Join(parent.Name(), name)}
		if warning := r.resume(); warning != "" {
			warnings = append(warnings, warning)
		}
		r.close()
	}
	return warnings
}

func (r *recovery) resume() (warning string) {
	note, err := os.ReadFile(filepath.Join(r.dir, "target"))
	line, whole := strings.CutSuffix(string(note), "\n")
	noteIsCut := err == nil && !whole
	if errors.Is(err, fs.ErrNotExist) || noteIsCut {
		r.discard() // The edit had not started, or was over.
		return ""
	}
	format, line, _ := strings.Cut(line, " ")
	if err == nil && format != recoveryFormat {
		return fmt.Sprintf("An edit was cut short, and is not undone: %s has format %.20q, and this pinch reads format %s", r.dir, format, recoveryFormat)
	}
	inode, path, _ := strings.Cut(line, " ")
	restored := false
	if err == nil {
		restored, err = r.restore(path, inode)
	}
	if err != nil {
		return fmt.Sprintf("An edit of %s was cut short, and is not undone: %v. The old content is in %s/old; remove that folder once you have looked", path, err, r.dir)
	}
	r.discard()
	if restored {
		return "An edit of " + path + " was cut short, and its old content has been put back"
	}
	return ""
}

func (r *recovery) restore(path, inode string) (restored bool, err error) {
	if r.old, err = os.Open(filepath.Join(r.dir, "old")); err != nil {
		return false, err
	}
	if r.new, err = os.Open(filepath.Join(r.dir, "new")); err != nil {
		return false, err
	}
	w := writer{fs: osFS{}, name: path, path: path}
	if w.old, err = os.Lstat(path); err != nil {
		return false, err
	}
	if inodeOf(w.old) != inode {
		return false, errors.New("the file has been replaced since")
	}
	target, err := w.openOld()
	if err != nil {
		return false, err
	}
	defer target.Close()
	switch found, err := r.examine(target); {
	case err != nil:
		return false, err
	case found == foreign:
		return false, errors.New("the file has been changed since")
	case found == torn:
		return true, r.undo(target)
	}
	return false, target.Sync()
}
