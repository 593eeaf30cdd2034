// Package atomicfile writes a file under a temporary name and renames it into
// place, so that a reader sees the old file or the new one and never a part.
//
// The temporary name depends only on the destination and is locked while in use.
// A writer that was killed leaves an unlocked one, which the next writer removes.
//
// Create and Write are for files of our own. Put and Edit are for other people's,
// which a rename does not always suit.
//
// It writes the file that it is given, a temporary one beside it, and recovery copies in the
// work folder. It reads the tables of mounts in /proc, and runs no program.
package atomicfile

import (
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// maxWriters is how many temporary names are tried for one destination.
const maxWriters = 1000

// FS is where the file is written. An *os.Root is one.
type FS interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Lstat(name string) (fs.FileInfo, error)
	Rename(oldname, newname string) error
	Remove(name string) error
}

type osFS struct{}

func (osFS) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (osFS) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }
func (osFS) Rename(oldname, newname string) error   { return os.Rename(oldname, newname) }
func (osFS) Remove(name string) error               { return os.Remove(name) }

// File is a file that is not in place yet. Set its owner and mode, write it,
// then Commit it. Always defer Close, which discards it unless it was committed.
type File struct {
	*os.File
	// Disposable says that the old content is worth nothing, as in a cache, so
	// Commit need not wait for the disk before it replaces it.
	Disposable bool

	fs                FS
	temporary, target string
	closed            bool
}

// Create starts a file for path. The umask applies to perm, as it does in os.OpenFile.
func Create(path string, perm fs.FileMode) (*File, error) { return CreateIn(osFS{}, path, perm) }

// CreateIn is Create within fsys.
func CreateIn(fsys FS, path string, perm fs.FileMode) (*File, error) {
	dir, base := filepath.Split(path)
	sum := fnv.New64a()
	sum.Write([]byte(base))
	for n := range maxWriters {
		name := fmt.Sprintf("%s.pinch-%016x-%d.tmp", dir, sum.Sum64(), n)
		const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL
		f, err := fsys.OpenFile(name, flags, perm)
		if errors.Is(err, fs.ErrExist) && removeAbandoned(fsys, name) {
			f, err = fsys.OpenFile(name, flags, perm)
		}
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
		}
		if claim(fsys, f, name) {
			return &File{File: f, fs: fsys, temporary: name, target: path}, nil
		}
		f.Close()
	}
	return nil, fmt.Errorf("write %s: every temporary name is taken", path)
}

// claim locks f and checks that nobody removed it from under its name meanwhile.
// A file system that has no locks cannot refuse one.
func claim(fsys FS, f *os.File, name string) bool {
	if errors.Is(syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		return false
	}
	opened, err := f.Stat()
	if err != nil {
		return false
	}
	named, err := fsys.Lstat(name)
	return err == nil && os.SameFile(opened, named)
}

func removeAbandoned(fsys FS, name string) bool {
	f, err := fsys.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	return claim(fsys, f, name) && fsys.Remove(name) == nil
}

// Commit puts the file in place. When that replaces a file, the new content
// reaches the disk first, so that a power cut cannot lose both.
func (f *File) Commit() error {
	if !f.Disposable {
		if _, err := f.fs.Lstat(f.target); err == nil {
			if err := f.Sync(); err != nil {
				return err
			}
		}
	}
	// Closing any descriptor reports a delayed write error, as NFS has them;
	// closing a duplicate does so and keeps the lock.
	duplicate, err := syscall.Dup(int(f.Fd()))
	if err == nil {
		err = syscall.Close(duplicate)
	}
	if err != nil {
		return &fs.PathError{Op: "write", Path: f.target, Err: err}
	}
	if err := f.fs.Rename(f.temporary, f.target); err != nil {
		return &fs.PathError{Op: "replace", Path: f.target, Err: errors.Unwrap(err)}
	}
	f.closed = true
	return f.File.Close()
}

// Close discards the file, unless it was committed.
func (f *File) Close() error {
	if f.closed {
		return nil
	}
	f.closed = true
	return errors.Join(f.fs.Remove(f.temporary), f.File.Close())
}

// Fill copies content into the file and commits it, or discards it on an error.
func (f *File) Fill(content io.Reader) error {
	defer f.Close()
	if err := f.copy(content); err != nil {
		return err
	}
	return f.Commit()
}

// copy names the destination in an error, and not the temporary file.
func (f *File) copy(content io.Reader) error {
	_, err := io.Copy(f.File, content)
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == f.Name() {
		return &fs.PathError{Op: "write", Path: f.target, Err: failed.Err}
	}
	return err
}

// IsTemporary reports whether path is named as a File is before its Commit.
func IsTemporary(path string) bool {
	matches, _ := filepath.Match(".pinch-*-*.tmp", filepath.Base(path)) // The pattern is valid.
	return matches
}

// Write replaces path with content. The umask applies to perm.
func Write(path string, content io.Reader, perm fs.FileMode) error {
	f, err := Create(path, perm)
	if err != nil {
		return err
	}
	return f.Fill(content)
}
