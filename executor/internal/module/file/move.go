package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"pinch/executor/internal/manage/place"
	"pinch/internal/platform/selinux"
	"pinch/internal/salt/bind"
)

func linkCount(info fs.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Stat_t).Nlink) //nolint:unconvert // Its width differs by platform.
}

// removeTree removes a file, a symlink or a folder with all that it holds.
func removeTree(path string) error {
	if path = filepath.Clean(path); path == "/" {
		return errors.New(`Refusing to remove "/"`)
	}
	return os.RemoveAll(path)
}

// clearFor removes what a rename of from could not replace at to.
func clearFor(from, to string) error {
	source, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if from, to = filepath.Clean(from), filepath.Clean(to); from == to || isBelow(to, from) || isBelow(from, to) {
		return fmt.Errorf("cannot put %s in the place of %s: one holds the other", from, to)
	}
	old, err := place.LstatIfExists(to)
	if old == nil || (!old.IsDir() && !source.IsDir()) {
		return err
	}
	return removeTree(to)
}

// moveOver moves from to the path to, whatever is there.
func moveOver(from, to string) error {
	if err := clearFor(from, to); err != nil {
		return err
	}
	return move(from, to)
}

// rename gives what it moves the SELinux types of its new name.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return selinux.Label(to, to)
}

// move renames, or copies and removes when the file systems differ.
func move(from, to string) error {
	err := rename(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	exact := copier{keepTimes: true, perms: ownerIfAllowed}
	if err := exact.copy(from, to); err != nil {
		return err
	}
	return removeTree(from)
}

// ownerIfAllowed is a file's mode and, since only root can give files away, its owner for root.
func ownerIfAllowed(info fs.FileInfo) place.Perms {
	if os.Geteuid() == 0 {
		return place.Of(info)
	}
	return modeOnly(info)
}

func modeOnly(info fs.FileInfo) place.Perms { return place.Perms{}.WithMode(bind.ModeOf(info.Mode())) }

// A copier copies a file, a symlink or a tree. Symlinks stay symlinks.
type copier struct {
	perms     func(source fs.FileInfo) place.Perms
	keepTimes bool
}

func (c copier) copy(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	switch {
	case place.IsLink(info):
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return place.Symlink(target, to, c.perms(info))
	case info.IsDir():
		err = c.copyDir(from, to, info)
	case info.Mode().IsRegular():
		err = place.Copy(from, to, c.perms(info))
	default:
		err = fmt.Errorf("cannot copy the special file %s", from)
	}
	if err == nil && c.keepTimes {
		err = os.Chtimes(to, info.ModTime(), info.ModTime())
	}
	return err
}

func (c copier) copyDir(from, to string, info fs.FileInfo) error {
	if isBelow(filepath.Clean(from), filepath.Clean(to)) {
		return fmt.Errorf("cannot copy %s into itself", from)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	isNew := !place.IsDir(to)
	if isNew {
		if err := place.MkdirAll(to, 0o700); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := c.copy(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	if !isNew {
		return nil
	}
	return c.perms(info).Apply(to)
}
