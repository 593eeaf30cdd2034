package fileclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"pinch/internal/platform/atomicfile"
	"pinch/internal/proto/wire"
)

// MaxTextBytes bounds a file that is read whole, such as a template.
const MaxTextBytes = 48 << 20

// Expect says that files or folders may be compared soon. The hashes that the
// listing lacks for them are then fetched together, when the first is needed.
func (c *Client) Expect(refs ...Ref) { c.expected = append(c.expected, refs...) }

// Hash returns the SHA-256 of a file in hex.
func (c *Client) Hash(ctx context.Context, ref Ref) (string, error) {
	entry, err := c.Stat(ctx, ref)
	if err != nil || entry.SHA256 != "" {
		return entry.SHA256, err
	}
	l, _ := c.Listing(ctx, ref.Saltenv)
	if _, asked := l.hashes[ref.Path]; !asked {
		paths := c.unhashed(l, ref)
		hashes, err := c.controller.Hashes(ctx, ref.Saltenv, paths)
		if err != nil {
			return "", err
		}
		for i, hash := range hashes {
			l.hashes[paths[i]] = hash
		}
	}
	if l.hashes[ref.Path] == "" {
		return "", fmt.Errorf("the controller cannot read %s", ref)
	}
	return l.hashes[ref.Path], nil
}

func (c *Client) unhashed(l *Listing, first Ref) []string {
	const maxPaths = 10000
	paths, seen := []string{first.Path}, map[string]bool{first.Path: true}
	add := func(e wire.Entry) {
		_, asked := l.hashes[e.Path]
		lacksHash := e.Kind == wire.File && e.SHA256 == "" && !asked
		if lacksHash && !seen[e.Path] && len(paths) < maxPaths {
			paths, seen[e.Path] = append(paths, e.Path), true
		}
	}
	for _, ref := range c.expected {
		if ref.Saltenv != l.Saltenv {
			continue
		}
		if e, ok := l.Lookup(ref.Path); ok {
			add(e)
		}
		for _, e := range l.Under(ref.Path) {
			add(e)
		}
	}
	return paths
}

// SameAs reports whether the local file has the content that ref has. Both are
// hashed, so an edit that keeps size and time is noticed.
func (c *Client) SameAs(ctx context.Context, ref Ref, local string) (bool, error) {
	entry, err := c.Stat(ctx, ref)
	if err != nil {
		return false, err
	}
	if info, err := os.Stat(local); err != nil || !info.Mode().IsRegular() || info.Size() != entry.Size {
		return false, nil //nolint:nilerr // What is not there is not the same.
	}
	want, err := c.Hash(ctx, ref)
	if err != nil {
		return false, err
	}
	return Sum{"sha256", want}.Matches(local)
}

// Open returns the content of a file, and leaves no copy on disk.
func (c *Client) Open(ctx context.Context, ref Ref) (io.ReadCloser, error) {
	if _, held := c.held[ref]; !held && c.isCached(ctx, ref) {
		return os.Open(c.CachePath(ref))
	}
	return c.fetch(ctx, ref, nil)
}

func (c *Client) fetch(ctx context.Context, ref Ref, guess func() []Ref) (io.ReadCloser, error) {
	entry, err := c.Stat(ctx, ref)
	if err != nil {
		return nil, err
	}
	if entry.Size <= batchedFileBytes {
		content, err := c.small(ctx, ref, guess)
		return io.NopCloser(bytes.NewReader(content)), err
	}
	contents, err := c.controller.Read(ctx, ref.Saltenv, []string{ref.Path})
	if err != nil {
		return nil, err
	}
	return streamed{contents.Next(), contents}, nil
}

type streamed struct {
	io.Reader
	io.Closer
}

func (s streamed) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, s.Reader) }

// CacheDir returns the folder that holds the caches.
func (c *Client) CacheDir() string { return c.cacheDir }

// CachePath returns where a file is cached, whether or not it is.
func (c *Client) CachePath(ref Ref) string { return c.within("files", ref.Saltenv, ref.Path) }

// within joins names below the cache folder, which no ".." in them can leave.
func (c *Client) within(kind string, names ...string) string {
	return filepath.Join(c.cacheDir, kind, filepath.Clean("/"+strings.Join(names, "/")))
}

func (c *Client) isCached(ctx context.Context, ref Ref) bool {
	same, _ := c.SameAs(ctx, ref, c.CachePath(ref)) // A fetch reports what is wrong.
	if same {
		touch(c.CachePath(ref))
	}
	return same
}

// Cache makes sure that the cache has the current file, and returns its path.
func (c *Client) Cache(ctx context.Context, ref Ref) (string, error) { return c.cache(ctx, ref, nil) }

func (c *Client) cache(ctx context.Context, ref Ref, guess func() []Ref) (string, error) {
	if c.isCached(ctx, ref) {
		return c.CachePath(ref), nil
	}
	content, err := c.fetch(ctx, ref, guess)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return c.CachePath(ref), c.Store(c.CachePath(ref), content)
}

// Store writes a private file at a path below CacheDir.
func (c *Client) Store(path string, content io.Reader) error {
	if err := c.makeParents(path); err != nil {
		return err
	}
	f, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return err
	}
	f.Disposable = true
	return f.Fill(content)
}

// makeParents makes the folders above path. A name that was a file may now be a
// folder, or the other way round; what was cached under it goes.
func (c *Client) makeParents(path string) error {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return os.RemoveAll(path)
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	for above := filepath.Dir(path); len(above) > len(c.cacheDir); above = filepath.Dir(above) {
		_ = syscall.Unlink(above) // Only the one that is a file goes.
	}
	return os.MkdirAll(filepath.Dir(path), 0o700)
}

// Text caches a file and returns its content. It is for what rendering reads,
// so files that are likely to be read next come with it.
func (c *Client) Text(ctx context.Context, ref Ref) (string, error) {
	if text, ok := c.texts[ref]; ok {
		return text, nil
	}
	if c.cacheDir == "" {
		return c.uncachedText(ctx, ref)
	}
	path, err := c.cache(ctx, ref, func() []Ref { return c.guess(ctx, ref) })
	if err != nil {
		return "", err
	}
	text, err := ReadText(path)
	if err == nil && len(text) <= batchedFileBytes {
		c.texts[ref] = text
	}
	return text, err
}

// ReadText reads a local file of at most MaxTextBytes.
func ReadText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, MaxTextBytes+1))
	if len(text) > MaxTextBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d MB on a file that is read as text", path, MaxTextBytes>>20)
	}
	return string(text), err
}

// uncachedText is Text for a client without a cache, which writes nothing.
func (c *Client) uncachedText(ctx context.Context, ref Ref) (string, error) {
	content, err := c.fetch(ctx, ref, nil)
	if err != nil {
		return "", err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, MaxTextBytes+1))
	if err == nil && len(text) > MaxTextBytes {
		err = fmt.Errorf("%s is larger than the limit of %d bytes", ref, MaxTextBytes)
	}
	if err != nil {
		return "", err
	}
	c.texts[ref] = string(text)
	return c.texts[ref], nil
}

// ReadTemplate implements render.Files.
func (c *Client) ReadTemplate(ctx context.Context, saltenv, name string) (string, error) {
	return c.Text(ctx, Ref{saltenv, cleanPath(name)})
}
