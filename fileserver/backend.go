package fileserver

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"pinch/internal/proto/wire"
)

// A Backend gives saltenvs more roots than the folders of a Config, as git does. It is asked when a saltenv is first listed.
type Backend interface {
	// Roots returns none for a saltenv that it does not have. Of two files with one name, that in the earlier root wins.
	Roots(ctx context.Context, saltenv string) ([]Root, error)
}

// Root is a folder of files that others than the operator may have written.
type Root struct {
	// Checkout is a folder on this machine. No symlink is followed out of it, whatever the Config says.
	Checkout string
	// Dir is the folder within Checkout that is served, and Mountpoint the folder of the saltenv in which its files appear. Either may be empty.
	Dir, Mountpoint string
}

// fixedRoots is a Backend with one saltenv.
type fixedRoots struct {
	saltenv string
	roots   []Root
}

func (f fixedRoots) of(saltenv string) []Root {
	if saltenv != f.saltenv {
		return nil
	}
	return f.roots
}

func (f fixedRoots) Roots(_ context.Context, saltenv string) ([]Root, error) {
	return f.of(saltenv), nil
}

// mount lists a Root. One whose Dir is not there is empty.
func (w *walker) mount(root Root) {
	checkout, err := filepath.EvalSymlinks(root.Checkout)
	if err != nil {
		w.entries = append(w.entries, wire.Entry{Kind: wire.Unreadable, Link: root.Checkout})
		return
	}
	dir, err := filepath.EvalSymlinks(filepath.Join(checkout, root.Dir))
	top, _, _ := strings.Cut(root.Mountpoint, "/")
	if err != nil || !isWithin(checkout, dir) || top != "" && !w.server.lists(top) {
		return
	}
	own := w.roots
	w.roots, w.checkout, w.mountpoint = []string{dir}, checkout, root.Mountpoint
	defer func() { w.roots, w.checkout, w.mountpoint = own, "", "" }()
	for folder := root.Mountpoint; folder != "" && folder != "."; folder = path.Dir(folder) {
		if w.places[folder] == nil {
			w.places[folder] = &place{root: dir, path: ".", outside: true}
			w.entries = append(w.entries, wire.Entry{Path: folder, Kind: wire.Dir, Mode: 0o755})
		}
	}
	if !w.folder(root.Mountpoint, &place{root: dir, path: ".", mountpoint: root.Mountpoint}) {
		w.entries = append(w.entries, wire.Entry{Kind: wire.Unreadable, Link: dir})
	}
}

func isWithin(dir, full string) bool {
	rel, err := filepath.Rel(dir, full)
	return err == nil && filepath.IsLocal(rel)
}

// Path returns where in Checkout a saltenv's file would be. It reports false for one that is not below Mountpoint.
func (r Root) Path(name string) (string, bool) {
	below, mounted := strings.CutPrefix("/"+path.Clean(name), strings.TrimSuffix("/"+r.Mountpoint, "/")+"/")
	return path.Join(r.Dir, below), mounted
}

// readFile reads the file that a saltenv has under this name.
func (r Root) readFile(name string) (local string, content []byte, err error) {
	name, mounted := r.Path(name)
	if !mounted {
		return "", nil, fs.ErrNotExist
	}
	checkout, err := os.OpenRoot(r.Checkout)
	if err != nil {
		return "", nil, errors.New(err.Error()) // It must not pass for a file that is absent.
	}
	defer checkout.Close()
	content, err = checkout.ReadFile(name)
	return filepath.Join(r.Checkout, name), content, err
}
