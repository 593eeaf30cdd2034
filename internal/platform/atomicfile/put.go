package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"pinch/internal/platform/selinux"
)

// Options say what Put gives a file besides its content. What they leave unset
// stays as the old file has it, and so do its extended attributes.
type Options struct {
	// Root, if set, is the folder that the path is in and cannot leave.
	Root     *os.Root
	UID, GID *int
	Mode     *fs.FileMode
	// Perm, less the umask, is the mode of a new file that has no Mode.
	Perm fs.FileMode
	// Relabel gives even a file that exists the SELinux type of its name. A new one always gets it.
	Relabel bool
	// Fresh has a file that is renamed into place take nothing from the old one.
	Fresh bool
	// Unlink lets the file's other hard links keep the old content.
	Unlink bool
	// Check, if set, is shown the finished file, and may refuse it.
	Check func(fs.FileInfo) error
}

// Edit replaces the content of path and keeps all else about it. A symlink is
// followed, even to a file that is not there yet. A new file gets perm, less the umask.
func Edit(path string, content io.Reader, perm fs.FileMode) error {
	target, info, err := Follow(path)
	if err != nil {
		return err
	}
	_, err = os.Stat(path)
	if info == nil && err == nil {
		return writeThrough(path, content) // Only the kernel can follow a link such as /dev/stdout.
	}
	return Put(target, content, Options{Perm: perm})
}

// Put gives path new content, and loses nothing if it fails. An ordinary file, or a
// symlink, is replaced in one step. A file that is seen under another name too, or
// that may be written but not replaced, is overwritten once a recovery copy is safe.
// A device, or a setting in /proc or /sys, is simply written to.
func Put(path string, content io.Reader, o Options) error {
	w := &writer{Options: o, fs: osFS{}, name: path, path: path}
	if o.Root != nil {
		w.fs, w.path = o.Root, filepath.Join(o.Root.Name(), path)
	}
	old, err := w.fs.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return w.replace(content)
	case err != nil:
		return err
	case old.IsDir():
		return &fs.PathError{Op: "write", Path: path, Err: syscall.EISDIR}
	case old.Mode()&fs.ModeSymlink != 0, o.Fresh && !old.Mode().IsRegular():
		return w.replace(content)
	case !old.Mode().IsRegular(), IsKernelFile(w.path, old):
		return w.writeSpecial(old, content)
	}
	w.old = old
	keepsLinks := !o.Unlink && hasOtherLinks(w.path, old)
	if keepsLinks || isMounted(w.path, old) {
		// What cannot be opened, such as a program that is running, can only be replaced.
		if target, err := w.openOld(); err == nil {
			return w.overwrite(target, content)
		}
	}
	return w.replace(content)
}

// A writer is one call of Put.
type writer struct {
	Options
	fs   FS
	name string      // Within fs.
	path string      // The same, for calls that take no FS.
	old  fs.FileInfo // Nil unless a regular file is there.
}

// replace renames a new file into place. Where that is forbidden, it overwrites the old one.
func (w *writer) replace(content io.Reader) error {
	uid, gid, mode := w.wanted(w.old != nil && !w.Fresh)
	initial := fs.FileMode(0o600)
	if mode == nil {
		initial = w.Perm
	}
	f, err := CreateIn(w.fs, w.name, initial)
	if err != nil {
		return w.overwriteAfter(err, content)
	}
	defer f.Close()
	if err := w.prepare(f, uid, gid, mode); err != nil {
		return w.overwriteAfter(err, content)
	}
	if err := f.copy(content); err != nil {
		return err
	}
	if err := w.finish(f.File, mode); err != nil {
		return err
	}
	if err = f.Commit(); err == nil {
		return nil
	}
	return w.overwriteAfter(err, io.NewSectionReader(f, 0, maxSize))
}

// overwriteAfter returns failure, unless that only forbids replacing a file which can be written.
func (w *writer) overwriteAfter(failure error, content io.Reader) error {
	forbidden := errors.Is(failure, fs.ErrPermission) || errors.Is(failure, syscall.EROFS) || errors.Is(failure, syscall.EBUSY)
	if w.old == nil || !forbidden {
		return failure
	}
	target, err := w.openOld()
	if err != nil {
		return failure
	}
	return w.overwrite(target, content)
}

// wanted has -1 and nil for what needs no setting.
func (w *writer) wanted(inherit bool) (uid, gid int, mode *fs.FileMode) {
	uid, gid = -1, -1
	if inherit {
		uid, gid = ownerOf(w.old)
		mode = new(w.old.Mode())
	}
	if w.UID != nil {
		uid = *w.UID
	}
	if w.GID != nil {
		gid = *w.GID
	}
	if w.Mode != nil {
		mode = w.Mode
	}
	return uid, gid, mode
}

// prepare decides who may read the new file, before it holds anything.
func (w *writer) prepare(f *File, uid, gid int, mode *fs.FileMode) error {
	if err := w.chown(f.File, uid, gid); err != nil {
		return err
	}
	inherits := w.old != nil && !w.Fresh
	if inherits {
		if err := copyAttributes(w.path, f.File); err != nil {
			return err
		}
		// An inherited ACL has opened the file as far as the old one was.
		if err := f.Chmod(*mode); err != nil {
			return err
		}
	}
	if inherits && !w.Relabel {
		return nil
	}
	return selinux.LabelFile(f.File, w.path)
}

func (w *writer) chown(f *os.File, uid, gid int) error {
	if uid == -1 && gid == -1 {
		return nil
	}
	if err := f.Chown(uid, gid); err != nil {
		return fmt.Errorf("Failed to change the owner of %s: %w", w.path, errors.Unwrap(err))
	}
	return nil
}

// finish sets the mode last, since a write clears the set-ID bits.
func (w *writer) finish(f *os.File, mode *fs.FileMode) error {
	if mode != nil {
		if err := f.Chmod(*mode); err != nil {
			return err
		}
	}
	if w.Check == nil {
		return nil
	}
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return w.Check(info)
}

func ownerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
