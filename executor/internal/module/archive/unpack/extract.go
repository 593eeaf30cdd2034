package unpack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/account"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/platform/selinux"
	"pinch/internal/salt/bind"
)

type extraction struct {
	Options
	root   *os.Root
	dirs   []Entry
	owners map[[4]string]place.Perms
	// linked are the files with several names that have been given new content, by inode.
	linked map[uint64]bool
}

// Extract writes the entries into a folder that exists, each file in one step,
// and returns those that it wrote. Under root they get the owners that a tar names.
func (a Archive) Extract(ctx context.Context, destination string) (written []Entry, err error) {
	if a.UsesProgram() {
		return a.ExtractAs(ctx, destination, "")
	}
	root, err := os.OpenRoot(destination)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	x := extraction{Options: a.Options, root: root, owners: map[[4]string]place.Perms{}, linked: map[uint64]bool{}}
	err = a.walk(ctx, func(e Entry) error {
		if x.keeps(e) {
			return nil
		}
		if err := x.write(e); err != nil {
			return fmt.Errorf("%s: %w", e.Name, err)
		}
		written = append(written, Entry{Kind: e.Kind, Name: e.Name, Path: e.Path})
		return nil
	})
	// Folders come last, since one may be closed to writing.
	for _, e := range slices.Backward(x.dirs) {
		if err == nil {
			err = errors.Join(x.setTimes(e), x.applyPerms(e))
		}
	}
	return written, err
}

// keeps reports whether the options spare what is in an entry's place.
func (x *extraction) keeps(e Entry) bool {
	if !x.keepOld && (!x.keepFolders || e.Kind != Dir) {
		return false
	}
	_, err := x.root.Lstat(e.Path)
	return err == nil
}

func (x *extraction) perms(e Entry) (p place.Perms, err error) {
	if e.hasOwner && !x.ownOwner && os.Geteuid() == 0 {
		p, err = x.owner(e)
	}
	return p.WithMode(x.mode(e)), err
}

func (x *extraction) applyPerms(e Entry) error {
	perms, err := x.perms(e)
	if err != nil {
		return err
	}
	return perms.ApplyIn(x.root, e.Path)
}

func (x *extraction) mode(e Entry) bind.Mode {
	switch {
	case e.mode.Set && x.umask:
		return e.mode.Value & 0o777 &^ place.Umask()
	case e.mode.Set && !x.IgnoreModes:
		return e.mode.Value
	case e.Kind == Dir:
		return 0o777 &^ place.Umask()
	}
	return 0o666 &^ place.Umask()
}

// owner prefers an entry's names to its numbers.
func (x *extraction) owner(e Entry) (place.Perms, error) {
	p := place.Perms{User: strconv.Itoa(e.uid), UID: e.uid, Group: strconv.Itoa(e.gid), GID: e.gid}
	if x.numericOwner {
		return p, nil
	}
	key := [4]string{e.user, e.group, p.User, p.Group}
	if known, ok := x.owners[key]; ok {
		return known, nil
	}
	if u, found, err := account.FindUser(e.user); err != nil {
		return p, err
	} else if found {
		p.UID = u.UID
	}
	if g, found, err := account.FindGroup(e.group); err != nil {
		return p, err
	} else if found {
		p.GID = g.GID
	}
	x.owners[key] = p
	return p, nil
}

func (x *extraction) setTimes(e Entry) error {
	if x.newTime || e.time.IsZero() {
		return nil
	}
	return x.root.Chtimes(e.Path, e.time, e.time)
}

func (x *extraction) write(e Entry) error {
	if err := x.makeDirs(filepath.Dir(e.Path), 0o777); err != nil {
		return err
	}
	switch e.Kind {
	case Dir:
		x.dirs = append(x.dirs, e)
		return x.makeDirs(e.Path, 0o700)
	case File:
		return x.writeFile(e)
	}
	if e.Kind == Hardlink && e.link == e.Path {
		return nil
	}
	if err := x.root.Remove(e.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if e.Kind == Hardlink {
		return x.root.Link(e.link, e.Path)
	}
	// A symlink may point anywhere: the root keeps later entries from passing through it.
	if err := x.root.Symlink(e.link, e.Path); err != nil {
		return err
	}
	return errors.Join(x.label(e.Path), x.applyPerms(e))
}

func (x *extraction) label(name string) error {
	path := filepath.Join(x.root.Name(), name)
	return selinux.Label(path, path)
}

// makeDirs labels the folders that it makes, and no others.
func (x *extraction) makeDirs(dir string, perm fs.FileMode) error {
	topNew := ""
	for above := dir; selinux.Enabled() && above != "."; above = filepath.Dir(above) {
		if _, err := x.root.Lstat(above); err == nil {
			break
		}
		topNew = above
	}
	if err := x.root.MkdirAll(dir, perm); err != nil || topNew == "" {
		return err
	}
	return x.label(topNew)
}

func (x *extraction) writeFile(e Entry) error {
	content, err := e.open()
	if err != nil {
		return err
	}
	perms, err := x.perms(e)
	if err != nil {
		return err
	}
	options := perms.Options(e.Path)
	options.Root, options.Fresh, options.Relabel, options.Check = x.root, true, true, nil
	if old, err := x.root.Lstat(e.Path); err == nil {
		// Two names of one old file are two files now, if the archive has content for each.
		if stat := old.Sys().(*syscall.Stat_t); stat.Nlink > 1 {
			options.Unlink, x.linked[stat.Ino] = x.linked[stat.Ino], true
		}
	}
	if err := atomicfile.Put(e.Path, content, options); err != nil {
		return err
	}
	return x.setTimes(e)
}
