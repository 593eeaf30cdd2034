package fileserver

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// A file up to this size is hashed for the listing, while the total stays under
// eagerTotalBytes. The others are hashed when a host asks.
const (
	eagerFileBytes  = 64 << 10
	eagerTotalBytes = 64 << 20
)

// A tree is the listing of one saltenv.
type tree struct {
	entries []wire.Entry // Sorted by path.
	places  map[string]*place
	// filtered has what the ACL leaves of entries, by View.rights.
	filtered sync.Map
}

// A place is where a listed name really is, after symlinks.
type place struct {
	root, path string
	// mountpoint is where root is in the saltenv.
	mountpoint string
	// outside says that root is none of file_roots, but where a symlink leads.
	outside bool

	listed version
	// unsettled marks a file that was hashed so soon after a change that another may not show in its version.
	unsettled bool
	// known is the hash of the listed content, once there is one.
	known atomic.Value

	// hash is the answer to hosts that ask for it.
	hashOnce sync.Once
	hash     string
}

func (p *place) knownHash() string {
	hash, _ := p.known.Load().(string)
	return hash
}

type walker struct {
	*tree
	server *Server
	roots  []string // Every folder that a symlink may lead into.
	// checkout and mountpoint are those of the Root that is being walked, if it is one.
	checkout, mountpoint string
	above                []string // The folders being walked, to stop at a symlink that loops.
	hashBudget           int64
	buffer               []byte
}

func (s *Server) walk(dirs []string, more []Root) *tree {
	w := walker{tree: &tree{places: map[string]*place{}}, server: s, hashBudget: eagerTotalBytes, buffer: make([]byte, eagerFileBytes)}
	own := realDirs(dirs)
	w.roots = slices.Clone(own)
	for _, env := range s.pinned() {
		w.roots = append(w.roots, realDirs(env.Dirs)...)
	}
	var before []Root
	if s.config.BackendFirst {
		before, more = more, nil
	}
	for _, root := range before {
		w.mount(root)
	}
	for _, root := range own {
		if !w.folder("", &place{root: root, path: "."}) {
			w.entries = append(w.entries, wire.Entry{Kind: wire.Unreadable, Link: root})
		}
	}
	for _, root := range more {
		w.mount(root)
	}
	slices.SortFunc(w.entries, func(a, b wire.Entry) int { return strings.Compare(a.Path, b.Path) })
	return w.tree
}

// realDirs resolves symlinks. As in Salt, a root that does not exist is empty.
func realDirs(dirs []string) []string {
	var resolved []string
	for _, dir := range dirs {
		if dir, err := filepath.Abs(dir); err == nil {
			if dir, err = filepath.EvalSymlinks(dir); err == nil {
				resolved = append(resolved, dir)
			}
		}
	}
	return resolved
}

func (p *place) full() string { return filepath.Join(p.root, p.path) }

// name is what the saltenv calls a place that is not outside.
func (p *place) name() string { return path.Join(p.mountpoint, p.path) }

// folder lists what is in a folder under the given name, and reports whether it could.
func (w *walker) folder(name string, at *place) bool {
	if slices.Contains(w.above, at.full()) {
		return true
	}
	w.above = append(w.above, at.full())
	defer func() { w.above = w.above[:len(w.above)-1] }()
	dir, err := os.OpenRoot(at.full())
	if err != nil {
		return false
	}
	defer dir.Close()
	children, err := fs.ReadDir(dir.FS(), ".")
	for _, child := range children {
		childName := path.Join(name, child.Name())
		if name == "" && !w.server.lists(childName) {
			continue
		}
		if info, err := child.Info(); err == nil && !w.server.isIgnored(childName) {
			w.add(dir, childName, w.child(at, child.Name()), info)
		}
	}
	return err == nil
}

// child gives a way back into the roots its name there, which the ACL goes by.
func (w *walker) child(folder *place, name string) *place {
	at := &place{root: folder.root, path: path.Join(folder.path, name), mountpoint: folder.mountpoint, outside: folder.outside}
	if !at.outside {
		return at
	}
	return cmp.Or(w.inRoots(at.full()), at)
}

func (w *walker) add(dir *os.Root, name string, at *place, info fs.FileInfo) {
	entry := wire.Entry{Path: name}
	if info.Mode()&fs.ModeSymlink != 0 {
		if w.server.config.IgnoreSymlinks {
			return
		}
		entry.Link, _ = dir.Readlink(info.Name())
		at, info, entry.Kind = w.follow(at, info)
	}
	switch {
	case entry.Kind != wire.File:
	case info.IsDir():
		entry.Kind = wire.Dir
		if stop := entry.Link != "" && w.server.config.StopAtSymlinks; !stop && !w.folder(name, at) {
			entry.Kind = wire.Unreadable
		}
	case info.Mode().IsRegular():
		entry.Size, at.listed = info.Size(), versionOf(info)
	default:
		return // Devices, pipes and sockets are not served.
	}
	if _, shadowed := w.places[name]; shadowed {
		return
	}
	entry.Mode = uint32(bind.ModeOf(info.Mode()))
	if entry.Kind == wire.File && entry.Link == "" && w.hashesEagerly(entry) {
		w.hashBudget -= entry.Size
		if f, err := dir.OpenFile(info.Name(), openFlags, 0); err == nil {
			entry.SHA256, _ = hashContent(f, w.buffer)
			f.Close()
			at.known.Store(entry.SHA256)
			at.unsettled = entry.SHA256 != "" && !at.listed.settled()
		}
	}
	w.places[name] = at
	w.entries = append(w.entries, entry)
}

func (w *walker) hashesEagerly(entry wire.Entry) bool {
	inRepository := strings.HasPrefix(entry.Path, ".git/") || strings.Contains(entry.Path, "/.git/")
	return entry.Size <= min(eagerFileBytes, w.hashBudget) && !inRepository && !w.server.listsOnly
}

// mayLeaveFor reports whether a symlink is followed to a target that is in none of the roots.
func (w *walker) mayLeaveFor(target string) bool {
	if w.checkout != "" {
		return isWithin(w.checkout, target)
	}
	return w.server.config.FollowOutside
}

// follow resolves a symlink, if it leads to somewhere that may be served.
func (w *walker) follow(link *place, linkInfo fs.FileInfo) (*place, fs.FileInfo, wire.Kind) {
	target, err := filepath.EvalSymlinks(link.full())
	if err != nil {
		return link, linkInfo, wire.Dangling
	}
	at := w.inRoots(target)
	if at == nil && !w.mayLeaveFor(target) {
		return link, linkInfo, wire.Outside
	}
	info, err := os.Stat(target)
	switch {
	case err != nil:
		return link, linkInfo, wire.Dangling
	case at != nil:
	case info.IsDir():
		at = &place{root: target, path: ".", outside: true}
	default:
		at = &place{root: filepath.Dir(target), path: filepath.Base(target), outside: true}
	}
	return at, info, wire.File
}

func (w *walker) inRoots(full string) *place {
	for _, root := range w.roots {
		if rel, err := filepath.Rel(root, full); err == nil && filepath.IsLocal(rel) {
			return &place{root: root, path: rel, mountpoint: w.mountpoint}
		}
	}
	return nil
}
