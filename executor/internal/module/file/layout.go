package file

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/internal/proto/wire"
)

// A layout is what file.recurse puts on the host.
type layout struct {
	saltenv      string
	dirs         []string // Those that hold a file, and the empty ones if they are wanted.
	files, links []copied
}

// copied is an entry of the file server and the path that it goes to.
type copied struct {
	wire.Entry
	to string
}

func (l layout) ref(c copied) fileclient.Ref { return fileclient.Ref{Saltenv: l.saltenv, Path: c.Path} }

func (l layout) paths() []string {
	paths := slices.Clone(l.dirs)
	for _, c := range slices.Concat(l.files, l.links) {
		paths = append(paths, c.to)
	}
	return paths
}

// tree returns the first source that exists, and what it holds.
func (s recurseState) tree(ctx context.Context, h *host.Host, saltenv string) (dir fileclient.Ref, entries []wire.Entry, err error) {
	err = fmt.Errorf("argument 'source' is empty")
	for _, source := range s.Source {
		var onServer bool
		if dir, onServer = fileclient.ParseRef(source, saltenv); !onServer {
			return dir, nil, fmt.Errorf("Invalid source '%s' (must be a salt:// URI)", fileclient.Redact(source))
		}
		if entries, err = h.Files.Tree(ctx, dir); !isNotExist(err) {
			break
		}
	}
	return dir, entries, err
}

func (s recurseState) layout(ctx context.Context, h *host.Host, name, saltenv string) (layout, error) {
	dir, entries, err := s.tree(ctx, h, saltenv)
	if err != nil {
		return layout{}, err
	}
	l, dirs, links := layout{saltenv: dir.Saltenv}, map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		relative := below(dir.Path, e.Path)
		to := filepath.Join(name, relative)
		tooDeep := s.MaxDepth.Set && strings.Count(relative, "/") > s.MaxDepth.Value
		belowLink := len(links) > 0 && underAny(links, to)
		if tooDeep || belowLink {
			continue
		}
		selected, err := fileclient.Selected(relative, s.IncludePat, s.ExcludePat)
		switch {
		case err != nil:
			return l, err
		case !selected:
		case s.KeepSymlinks && e.Link != "":
			l.links, links[to] = append(l.links, copied{e, to}), true
		case fileclient.Refusal(e) != nil:
			return l, fileclient.Refusal(e)
		case e.Kind == wire.File:
			l.files, dirs[filepath.Dir(to)] = append(l.files, copied{e, to}), true
		case e.Kind == wire.Dir && s.IncludeEmpty:
			dirs[to] = true
		}
	}
	for path := range dirs {
		l.dirs = append(l.dirs, path)
	}
	slices.Sort(l.dirs)
	return l, nil
}

func underAny(dirs map[string]bool, path string) bool {
	for path != filepath.Dir(path) {
		if path = filepath.Dir(path); dirs[path] {
			return true
		}
	}
	return false
}
