package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"pinch/internal/proto/wire"
)

// Source is a file or a folder on this machine, which the user has named.
type Source struct {
	Path string
	// Names are those of the folders in which it is offered, and then its own. Without any, only what a folder holds is offered.
	Names []string
	// Err, if set, is offered in its place: as a failure or, if it has Names, as something that is left out.
	Err error
}

// Walker offers files of this machine. A source that is a link stands for what it leads to,
// but a link within a folder is offered as a link, since nobody has named its target.
type Walker struct {
	// Follow returns the path and the info of what a source leads to.
	Follow func(path string) (string, fs.FileInfo, error)
	// MayGrow lets a file be added to while it is read, as a log is.
	MayGrow bool
	// Refine, if set, may change the item of each file.
	Refine func(item *Item, path string)

	yield func(Item) bool
	// origins are the paths of the names at the top, and parents the folders that the last source was offered in.
	origins map[string]string
	parents []string
}

// Items walks the sources. It reads a folder in parts, so that a large one takes no more memory.
func (w Walker) Items(sources []Source) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		w.yield, w.origins = yield, map[string]string{}
		for _, source := range sources {
			if !w.source(source) {
				return
			}
		}
	}
}

// Unreadable is the item for something that cannot be offered.
func Unreadable(depth int, err error) Item {
	return Item{CopyEntry: wire.CopyEntry{Depth: depth, Name: "?", Kind: wire.CopyUnreadable, Text: err.Error()}}
}

func (w *Walker) fail(depth int, path string, err error) bool {
	if depth == 0 {
		w.parents = nil
	}
	return w.yield(Unreadable(depth, cannotRead(path, err)))
}

func cannotRead(path string, err error) error {
	return fmt.Errorf("cannot read %s: %s", path, reason(path, err))
}

func (w *Walker) source(s Source) bool {
	if s.Err != nil {
		w.parents = nil
		item := Unreadable(0, s.Err)
		if len(s.Names) > 0 {
			item.Kind, item.Name = wire.CopySpecial, s.Names[0]
		}
		return w.yield(item)
	}
	path, info, err := w.Follow(s.Path)
	switch {
	case err != nil || info == nil:
		return w.fail(0, s.Path, cmp.Or[error](err, syscall.ENOENT))
	case !info.IsDir() && !info.Mode().IsRegular():
		return w.fail(0, s.Path, errors.New("it is "+kindOf(info)+", and neither a file nor a folder"))
	case len(s.Names) == 0:
		w.parents = nil
		return w.within(0, path)
	}
	depth := len(s.Names) - 1
	if err := w.claim(s.Names[0], above(s.Path, depth)); err != nil {
		w.parents = nil
		return w.yield(Unreadable(0, err))
	}
	for n, name := range s.Names[:depth] {
		if n < len(w.parents) && slices.Equal(w.parents[:n+1], s.Names[:n+1]) {
			continue
		}
		parent, err := os.Stat(above(s.Path, depth-n))
		if err != nil {
			return w.fail(0, s.Path, err)
		} else if !w.yield(Item{CopyEntry: entryOf(n, name, parent)}) {
			return false
		}
	}
	w.parents = s.Names[:depth]
	entry := entryOf(depth, s.Names[depth], info)
	entry.Named = true
	return w.offer(entry, path)
}

func above(path string, levels int) string {
	for path = filepath.Clean(path); levels > 0; levels-- {
		path = filepath.Dir(path)
	}
	return path
}

// claim refuses a second source of one name, which would overwrite the first.
func (w *Walker) claim(name, path string) error {
	if first, taken := w.origins[name]; taken && first != path {
		return fmt.Errorf("%s was not copied, since %s has the same name", path, first)
	}
	w.origins[name] = path
	return nil
}

func entryOf(depth int, name string, info fs.FileInfo) wire.CopyEntry {
	entry := wire.CopyEntry{Depth: depth, Name: name, Mode: uint32(info.Mode() & modeBits), Modified: info.ModTime().UnixNano()}
	switch {
	case info.IsDir():
		entry.Kind = wire.CopyFolder
	case info.Mode().IsRegular():
		entry.Size = info.Size()
	case info.Mode()&fs.ModeSymlink != 0:
		entry.Kind = wire.CopyLink
	default:
		entry.Kind, entry.Text = wire.CopySpecial, "it is "+kindOf(info)
	}
	return entry
}

func kindOf(info fs.FileInfo) string {
	switch {
	case info.Mode()&fs.ModeNamedPipe != 0:
		return "a pipe"
	case info.Mode()&fs.ModeSocket != 0:
		return "a socket"
	}
	return "a device"
}

func (w *Walker) offer(entry wire.CopyEntry, path string) bool {
	item, depth := Item{CopyEntry: entry}, entry.Depth
	switch item.Kind {
	case wire.CopyFolder:
		return w.yield(item) && w.within(depth+1, path)
	case wire.CopyLink:
		var err error
		if item.Text, err = os.Readlink(path); err != nil {
			return w.fail(depth, path, err)
		}
	case wire.CopyFile:
		item.Open = func() (io.ReadCloser, error) {
			f, err := openSteady(path, w.MayGrow)
			if err != nil {
				return nil, cannotRead(path, err)
			}
			return f, nil
		}
		if w.Refine != nil {
			w.Refine(&item, path)
		}
	}
	return w.yield(item)
}

func (w *Walker) within(depth int, dir string) bool {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return w.fail(depth, dir, err)
	}
	defer folder.Close()
	for {
		names, err := folder.Readdirnames(batchSize)
		slices.Sort(names)
		for _, name := range names {
			if !w.child(depth, name, filepath.Join(dir, name)) {
				return false
			}
		}
		if errors.Is(err, io.EOF) {
			return true
		} else if err != nil {
			return w.fail(depth, dir, err)
		}
	}
}

func (w *Walker) child(depth int, name, path string) bool {
	if depth == 0 {
		if err := w.claim(name, path); err != nil {
			return w.yield(Unreadable(0, err))
		}
	}
	info, err := os.Lstat(path)
	if err != nil {
		return w.fail(depth, path, err)
	}
	return w.offer(entryOf(depth, name, info), path)
}

// NameOf returns the Names of a source that is written as path. As in scp, "dir/." stands for what dir holds.
func NameOf(path string) []string {
	name := filepath.Base(path)
	if name == "." || name == ".." || name == "/" {
		return nil
	}
	return []string{name}
}
