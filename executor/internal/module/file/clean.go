package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/place"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
)

// walkBelow visits what a folder holds, parents first. It follows no symlink but root itself.
func walkBelow(root string, visit func(path string, entry fs.DirEntry) error) error {
	top := strings.TrimSuffix(root, "/") + "/"
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || path == top {
			return err
		}
		return visit(path, entry)
	})
}

// skip keeps a walk out of an entry.
func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// below returns a path relative to a folder that it is in.
func below(root, path string) string { return strings.TrimPrefix(path[len(root):], "/") }

func isBelow(root, path string) bool {
	return path != root && strings.HasPrefix(path, strings.TrimSuffix(root, "/")+"/")
}

// A cleanup is what `clean` removes from a folder.
type cleanup struct {
	root string
	all  []string // Parents come first.
}

// keptPaths are the paths that a cleanup leaves. True marks one that is left with all that it holds.
type keptPaths map[string]bool

func (s keptPaths) add(path string, whole bool) {
	s[path] = s[path] || whole
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if _, known := s[dir]; known {
			return
		}
		s[dir] = false
	}
}

// statesByFolder spares each cleanup a look at every state of the run.
type statesByFolder struct {
	all []*value.Dict
	// below has the states whose path is a folder or lies in it. Those under "~" wait for a home that may yet be made.
	below map[string][]*value.Dict
}

// within returns those of all states whose path may be root, or below it.
func (x *statesByFolder) within(root string, all []*value.Dict) []*value.Dict {
	if len(all) != len(x.all) || len(all) > 0 && &all[0] != &x.all[0] {
		x.all, x.below = all, map[string][]*value.Dict{}
		for _, low := range all {
			x.add(low)
		}
	}
	return slices.Concat(x.below[filepath.Clean(root)], x.below["~"])
}

func (x *statesByFolder) add(low *value.Dict) {
	name := pathOf(low)
	if strings.HasPrefix(name, "~") {
		x.below["~"] = append(x.below["~"], low)
		return
	}
	for dir, last := filepath.Clean(name), ""; filepath.IsAbs(dir) && dir != last; dir, last = filepath.Dir(dir), dir {
		x.below[dir] = append(x.below[dir], low)
	}
}

func pathOf(low *value.Dict) string {
	if low.StringAt("state") == "git" {
		return low.StringAt("target")
	}
	return low.StringAt("name")
}

// addManaged spares what the other states of the run put in root.
func (s keptPaths) addManaged(ctx context.Context, h *host.Host, root string) error {
	makers := []string{"managed", "serialize", "directory", "symlink", "hardlink", "touch", "append", "prepend", "decode", "copy", "rename"}
	current := state.Current(ctx)
	required := map[*value.Dict]bool{}
	for _, low := range current.Required {
		required[low] = true
	}
	for _, low := range host.Shared[statesByFolder](h).within(root, current.All) {
		module, fun := low.StringAt("state"), low.StringAt("fun")
		path := filepath.Clean(homedir.Expand(pathOf(low)))
		isInRoot := filepath.IsAbs(path) && (path == root || isBelow(root, path))
		if low == current.Low || !isInRoot {
			continue
		}
		switch {
		case module == "archive" || module == "git":
			s.add(path, path != root)
		case module != "file" || fun == "absent":
		case fun == "recurse":
			other, _, _, err := bind.Tolerant[host.State](recurseState{}, value.Args{Keywords: low})
			if err != nil {
				return err
			}
			layout, err := other.(recurseState).layout(ctx, h, path, cmp.Or(low.StringAt("saltenv"), low.StringAt("__env__"), current.Saltenv))
			if err != nil {
				return err
			}
			s.add(path, false)
			for _, kept := range layout.paths() {
				s.add(kept, false)
			}
		case required[low]:
			// As in Salt, a folder that is required is spared with all that it holds.
			s.add(path, true)
		case slices.Contains(makers, fun):
			s.add(path, fun == "copy" || fun == "rename")
		}
	}
	return nil
}

func planCleanup(ctx context.Context, h *host.Host, root string, keep, exclude []string) (cleanup, error) {
	kept := keptPaths{}
	for _, path := range keep {
		kept.add(path, false)
	}
	if err := kept.addManaged(ctx, h, root); err != nil || kept[root] || !place.IsDir(root) {
		return cleanup{}, err
	}
	var found []string
	err := walkBelow(root, func(path string, entry fs.DirEntry) error {
		if kept[path] {
			return skip(entry)
		}
		selected, err := fileclient.Selected(below(root, path), nil, exclude)
		if selected {
			found = append(found, path)
		} else {
			kept.add(path, false)
		}
		return err
	})
	s := cleanup{root: root}
	for _, path := range found {
		if _, stays := kept[path]; !stays {
			s.all = append(s.all, path)
		}
	}
	return s, err
}

// remove returns the topmost paths that it removed.
func (s cleanup) remove() (removed []string, err error) {
	if s.all == nil {
		return nil, nil
	}
	tree, err := os.OpenRoot(s.root)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	for _, path := range s.all {
		if len(removed) > 0 && isBelow(removed[len(removed)-1], path) {
			continue
		}
		if err := tree.RemoveAll(below(s.root, path)); err != nil {
			return removed, err
		}
		removed = append(removed, path)
	}
	return removed, nil
}
