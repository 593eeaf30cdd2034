package place

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"pinch/internal/base/fault"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/platform/selinux"
	"pinch/internal/platform/umask"
	"pinch/internal/salt/bind"
)

// Umask returns the process's umask.
func Umask() bind.Mode { return bind.Mode(umask.Get()) }

// LstatIfExists is os.Lstat, but gives nil and no error for what is not there.
func LstatIfExists(path string) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return info, err
}

// IsLink reports whether info, which may be nil, describes a symlink.
func IsLink(info fs.FileInfo) bool { return info != nil && info.Mode()&fs.ModeSymlink != 0 }

// IsDir reports whether path is a folder or a symlink to one.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsFile reports whether path is a regular file or a symlink to one.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Follow returns what path names once the symlinks at its end are followed, and
// its info, which is nil if nothing is there. It refuses a link that another user
// could have planted to reach what is not theirs.
func Follow(path string) (string, fs.FileInfo, error) { return atomicfile.Follow(path) }

// NeedParent returns a missing error unless the folder that holds path is there.
func NeedParent(path string) error {
	if dir := filepath.Dir(path); !IsDir(dir) {
		return fault.Missing.Errorf("Parent directory not present: %s", dir)
	}
	return nil
}

// MakeDirs makes a folder and those above it. Each one that it makes gets p, and
// those that exist are left alone.
func MakeDirs(dir string, p Perms) error { return makeDirs(dir, 0o777, p) }

func makeDirs(dir string, initial fs.FileMode, p Perms) error {
	if IsDir(dir) {
		return nil
	}
	if dir = filepath.Clean(dir); dir != filepath.Dir(dir) {
		if err := makeDirs(filepath.Dir(dir), initial, p); err != nil {
			return err
		}
	}
	if p.Mode.Set {
		initial = 0o700
	}
	if err := os.Mkdir(dir, initial); err != nil {
		if IsDir(dir) {
			return nil
		}
		return err
	}
	err := errors.Join(selinux.Label(dir, dir), p.Apply(dir))
	if err != nil {
		// Left behind, a parent with the wrong owner would pass for done in the next run.
		_ = os.Remove(dir)
	}
	return err
}

// MkdirAll is os.MkdirAll, but gives each new folder the SELinux type of its name.
func MkdirAll(dir string, perm fs.FileMode) error { return makeDirs(dir, perm, Perms{}) }

// Write gives path new content, as atomicfile.Put does. What p leaves unset stays as the
// old file has it; a new file gets the umask's mode. A symlink at path is replaced: see Follow.
func Write(path string, content io.Reader, p Perms) error {
	return atomicfile.Put(path, content, p.Options(path))
}

// Install is Write for content that owes nothing to the old file. As in Salt, the
// file then gets the SELinux type of its name, whatever the old one had.
func Install(path string, content io.Reader, p Perms) error {
	o := p.Options(path)
	o.Relabel = true
	return atomicfile.Put(path, content, o)
}

// Options are those with which atomicfile.Put gives path this owner and mode.
func (p Perms) Options(path string) atomicfile.Options {
	o := atomicfile.Options{Perm: 0o666}
	if p.User != "" {
		o.UID = &p.UID
	}
	if p.Group != "" {
		o.GID = &p.GID
	}
	if p.Mode.Set {
		o.Mode = new(p.Mode.Value.FileMode())
	}
	if p.hasOwner() || p.Mode.Set {
		o.Check = func(info fs.FileInfo) error { return p.verify(path, info) }
	}
	return o
}

// NeedWritable returns a missing error if this user can neither write path nor put a file
// there, so that a preview does not promise it.
func NeedWritable(path string) error {
	if os.Geteuid() == 0 || !errors.Is(unix.Access(filepath.Dir(path), unix.W_OK), fs.ErrPermission) {
		return nil
	}
	if info, err := os.Stat(path); err == nil {
		if uid, _ := IDs(info); uid == os.Geteuid() || unix.Access(path, unix.W_OK) == nil {
			return nil
		}
	}
	return fault.Missing.Errorf("%w", &fs.PathError{Op: "write", Path: path, Err: syscall.EACCES})
}

// Copy is Install with the content of another file.
func Copy(from, to string, p Perms) error {
	f, err := os.Open(from)
	if err != nil {
		return err
	}
	defer f.Close()
	return Install(to, f, p)
}

// Symlink makes path a symlink to target, in one step even if it replaces a file or a link.
func Symlink(target, path string, p Perms) error {
	return linkInPlace(path, func(name string) error {
		if err := os.Symlink(target, name); err != nil {
			return err
		}
		return errors.Join(selinux.Label(name, path), p.Apply(name))
	})
}

// Link makes path a hard link to target, in one step even if it replaces a file.
func Link(target, path string) error {
	return linkInPlace(path, func(name string) error { return os.Link(target, name) })
}

func linkInPlace(path string, create func(name string) error) error {
	// The name is fixed, so that the next run removes what a killed one left.
	temporary := filepath.Join(filepath.Dir(path), fmt.Sprintf(".pinch-%.200s.link", filepath.Base(path)))
	_ = os.Remove(temporary)
	defer os.Remove(temporary)
	err := create(temporary)
	if err == nil {
		err = os.Rename(temporary, path)
	}
	var failed *os.LinkError
	if errors.As(err, &failed) {
		return &fs.PathError{Op: "link", Path: path, Err: failed.Err}
	}
	return err
}
