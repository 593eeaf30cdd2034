package filecopy

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"pinch/internal/platform/atomicfile"
	"pinch/internal/proto/transfer"
	"pinch/internal/proto/wire"
)

func checkFolder(dir string) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder, and each host's files go into %s", dir, filepath.Join(dir, "ID"))
	}
	return err
}

// A hostFolder is all that one host can write to. It is made at the first write, and follows no link.
type hostFolder struct {
	path string

	mu   sync.Mutex
	root *os.Root // Nil while it does not exist.
}

func openFolder(dir, id string) (*hostFolder, error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id || id == "." {
		return nil, fmt.Errorf("the ID %q cannot be the name of a folder", id)
	}
	h := &hostFolder{path: filepath.Join(dir, id)}
	var err error
	if h.root, err = os.OpenRoot(h.path); errors.Is(err, fs.ErrNotExist) {
		return h, nil
	}
	return h, err
}

func (h *hostFolder) Close() {
	if h.root != nil {
		h.root.Close()
	}
}

func (h *hostFolder) existing() *os.Root {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.root
}

// made keeps other users out, since a file may have been guarded on its host by the folders above it.
func (h *hostFolder) made() (root *os.Root, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.root != nil {
		return h.root, nil
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o777); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(h.path, 0o700); err != nil {
		return nil, err
	}
	h.root, err = os.OpenRoot(h.path)
	return h.root, err
}

// Admit gives a host no set-ID program here, no folder that cannot be emptied, and no link for a later command to follow out.
func (h *hostFolder) Admit(entry wire.CopyEntry) wire.CopyEntry {
	entry.Mode &= uint32(fs.ModePerm)
	if entry.Kind == wire.CopyFolder {
		entry.Mode |= 0o700
	}
	if entry.Kind == wire.CopyLink && !staysWithin(entry.Text, entry.Depth) {
		entry.Kind, entry.Text = wire.CopySpecial, fmt.Sprintf("it is a link to %s, outside the host's folder", entry.Text)
	}
	return entry
}

// staysWithin is for a link that has depth real folders above it. A ".." after a name could undo another link, and so go anywhere.
func staysWithin(target string, depth int) bool {
	names := slices.DeleteFunc(strings.Split(target, "/"), func(name string) bool { return name == "" || name == "." })
	up := 0
	for up < len(names) && names[up] == ".." {
		up++
	}
	return !filepath.IsAbs(target) && up <= depth && !slices.Contains(names[up:], "..")
}

func (h *hostFolder) Find(path string, _ bool) (string, fs.FileInfo, error) {
	root := h.existing()
	if root == nil {
		return path, nil, nil
	}
	info, err := root.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil, nil
	}
	return path, info, err
}

func (h *hostFolder) Writable(path string, _ *fs.FileMode) error {
	const write = 2
	for dir := filepath.Dir(filepath.Join(h.path, path)); ; dir = filepath.Dir(dir) {
		if err := syscall.Access(dir, write); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
			return err
		}
	}
}

// The methods that read or adjust are called only for what Find has found, or Mkdir has made.

func (h *hostFolder) Open(path string) (io.ReadCloser, error) { return h.existing().Open(path) }
func (h *hostFolder) Readlink(path string) (string, error)    { return h.existing().Readlink(path) }

func (h *hostFolder) Chmod(path string, mode fs.FileMode) error {
	return h.existing().Chmod(path, mode)
}

func (h *hostFolder) Chtimes(path string, accessed, modified time.Time) error {
	return h.existing().Chtimes(path, accessed, modified)
}

func (h *hostFolder) Write(path string, content io.Reader, mode *fs.FileMode) error {
	root, err := h.made()
	if err != nil {
		return err
	}
	// Each call on a root walks the whole path again.
	dir, err := root.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	f, err := atomicfile.CreateIn(dir, filepath.Base(path), 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	f.Disposable = true // The host still has it.
	if mode == nil {
		old, err := dir.Lstat(filepath.Base(path))
		if err != nil {
			return err
		}
		mode = new(old.Mode().Perm())
	}
	if err := f.Chmod(*mode); err != nil {
		return err
	}
	return f.Fill(content)
}

func (h *hostFolder) Symlink(target, path string) error {
	root, err := h.made()
	if err != nil {
		return err
	}
	if info, err := root.Lstat(path); err == nil && !info.IsDir() {
		if err := root.Remove(path); err != nil {
			return err
		}
	}
	return root.Symlink(target, path)
}

func (h *hostFolder) Mkdir(path string, perm fs.FileMode) error {
	root, err := h.made()
	if err != nil {
		return err
	}
	return root.Mkdir(path, perm)
}

var _ transfer.Store = (*hostFolder)(nil)
