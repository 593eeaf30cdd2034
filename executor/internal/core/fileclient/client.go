// Package fileclient is how an executor gets files: salt:// from the controller, http(s):// from the network,
// and local paths. It writes only in the work folder.
//
// One listing per saltenv answers "is it there?" and "has it changed?" without a
// round trip. Small files come in batches and wait in memory. Only what is
// asked for by Cache or Text reaches the cache on disk; Open leaves no copy.
package fileclient

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

const scheme = "salt://"

// Client serves one job. It is not safe for concurrent use.
type Client struct {
	controller wire.Controller
	cacheDir   string
	opts       *value.Dict // Read at the first download.

	listings map[string]func() (*Listing, error)
	expected []Ref
	texts    map[Ref]string
	batches
	web map[bool]*http.Client // By whether certificates go unchecked.
	// downloaded holds the URLs that this job has fetched into the cache.
	downloaded map[string]bool
}

// New returns a client that keeps its cache under cacheDir.
func New(controller wire.Controller, cacheDir string, opts *value.Dict) *Client {
	return &Client{
		controller: controller, cacheDir: cacheDir, opts: opts,
		listings: map[string]func() (*Listing, error){}, texts: map[Ref]string{},
		batches: batches{held: map[Ref][]byte{}, guessed: map[Ref]bool{}, queued: map[Ref]bool{}},
		web:     map[bool]*http.Client{}, downloaded: map[string]bool{},
	}
}

// Ref names a file or folder on the file server.
type Ref struct{ Saltenv, Path string }

func (r Ref) String() string { return scheme + r.Path }

// ParseRef reads a salt:// URL, in which ?saltenv= wins over the given saltenv.
// It reports false for any other kind of source.
func ParseRef(source, saltenv string) (Ref, bool) {
	name, ok := strings.CutPrefix(source, scheme)
	if !ok {
		return Ref{}, false
	}
	// A leading | says that the rest is a name, whatever it holds.
	if literal, escaped := strings.CutPrefix(name, "|"); escaped {
		name = literal
	} else if before, env, found := strings.Cut(name, "?saltenv="); found {
		name, saltenv = before, env
	}
	return Ref{saltenv, cleanPath(name)}, true
}

func cleanPath(name string) string {
	if name = path.Clean(strings.TrimLeft(name, "/")); name == "." {
		return ""
	}
	return name
}

// NotFoundError is a source that does not exist. It is an fs.ErrNotExist.
type NotFoundError struct {
	Source, Saltenv string
	hint            func() string
}

func (e *NotFoundError) Error() string {
	if e.Saltenv == "" {
		return fmt.Sprintf("Source file %s not found", e.Source)
	}
	return fmt.Sprintf("Source file %s not found in saltenv '%s'%s", e.Source, e.Saltenv, e.hint())
}

// Is makes the error an fs.ErrNotExist.
func (e *NotFoundError) Is(target error) bool { return target == fs.ErrNotExist }

// Listing is what one saltenv holds.
type Listing struct {
	Saltenv string
	Entries []wire.Entry // Sorted by path.
	hashes  map[string]string

	// hints are made when a name is first missed, from the entries of one kind.
	hinting  sync.Mutex
	hints    *suggest.Index
	hintsFor wire.Kind
}

// StartListing asks for a listing without waiting for it.
func (c *Client) StartListing(ctx context.Context, saltenv string) {
	if c.listings[saltenv] != nil {
		return
	}
	load := sync.OnceValues(func() (*Listing, error) {
		entries, err := c.controller.List(ctx, saltenv)
		if err == nil && len(entries) > 0 && entries[0].Path == "" {
			err = fmt.Errorf("the controller cannot read the folder %s in file_roots", entries[0].Link)
		}
		return &Listing{Saltenv: saltenv, Entries: entries, hashes: map[string]string{}}, err
	})
	c.listings[saltenv] = load
	go func() { _, _ = load() }()
}

// Listing returns what a saltenv held when the job first asked. An unknown saltenv is empty.
func (c *Client) Listing(ctx context.Context, saltenv string) (*Listing, error) {
	c.StartListing(ctx, saltenv)
	return c.listings[saltenv]()
}

func (l *Listing) position(name string) (int, bool) {
	return slices.BinarySearchFunc(l.Entries, name, func(e wire.Entry, name string) int { return strings.Compare(e.Path, name) })
}

// Lookup finds one entry.
func (l *Listing) Lookup(name string) (wire.Entry, bool) {
	if i, ok := l.position(name); ok {
		return l.Entries[i], true
	}
	return wire.Entry{}, false
}

// WithPrefix returns the entries whose path starts with prefix.
func (l *Listing) WithPrefix(prefix string) []wire.Entry {
	start, _ := l.position(prefix)
	end := start
	for end < len(l.Entries) && strings.HasPrefix(l.Entries[end].Path, prefix) {
		end++
	}
	return l.Entries[start:end]
}

// Under returns everything below a folder; "" is the top.
func (l *Listing) Under(dir string) []wire.Entry {
	if dir == "" {
		return l.Entries
	}
	return l.WithPrefix(dir + "/")
}

// Refusal says why an entry that exists cannot be served, or returns nil.
func Refusal(e wire.Entry) error {
	switch e.Kind {
	case wire.Outside:
		return fmt.Errorf("salt://%s is a symlink that leads out of file_roots, so it is not served; add its target to file_roots, or set fileserver_followsymlinks: True", e.Path)
	case wire.Unreadable:
		return fmt.Errorf("the controller may not read the folder salt://%s", e.Path)
	}
	return nil
}

func (l *Listing) find(name string, kind wire.Kind) (wire.Entry, error) {
	wantsRoot := name == "" && kind == wire.Dir
	if e, ok := l.Lookup(name); wantsRoot || ok && e.Kind == kind {
		return e, nil
	}
	for above := name; above != "." && above != "/"; above = path.Dir(above) {
		if e, ok := l.Lookup(above); ok && Refusal(e) != nil {
			return wire.Entry{}, Refusal(e)
		}
	}
	return wire.Entry{}, &NotFoundError{scheme + name, l.Saltenv, func() string {
		if e, ok := l.Lookup(name); ok && e.Kind == wire.Dir {
			return "; that is a folder, which file.recurse copies"
		} else if ok && kind == wire.Dir {
			return "; that is a file, which file.managed copies"
		}
		closest := l.closest(name, kind)
		if closest == "" {
			return ""
		}
		return "; did you mean " + scheme + closest + "?"
	}}
}

func (l *Listing) closest(name string, kind wire.Kind) string {
	l.hinting.Lock()
	defer l.hinting.Unlock()
	if l.hints == nil || l.hintsFor != kind {
		var paths []string
		for _, e := range l.Entries {
			if e.Kind == kind {
				paths = append(paths, e.Path)
			}
		}
		l.hints, l.hintsFor = suggest.NewIndex(paths), kind
	}
	return l.hints.Nested(name, "/")
}

// Stat returns the entry of a file.
func (c *Client) Stat(ctx context.Context, ref Ref) (wire.Entry, error) {
	l, err := c.Listing(ctx, ref.Saltenv)
	if err != nil {
		return wire.Entry{}, err
	}
	return l.find(ref.Path, wire.File)
}

// Tree returns everything below a folder. Check each entry with Refusal, so
// that a part which cannot be served does not pass for absent.
func (c *Client) Tree(ctx context.Context, dir Ref) ([]wire.Entry, error) {
	l, err := c.Listing(ctx, dir.Saltenv)
	if err != nil {
		return nil, err
	}
	if _, err := l.find(dir.Path, wire.Dir); err != nil {
		return nil, err
	}
	c.Expect(dir)
	return l.Under(dir.Path), nil
}

// States returns the names of the SLS files, sorted.
func (l *Listing) States() []string { return wire.SLSNames(l.Entries) }

// Redact hides the user and password in a URL, for messages.
func Redact(source string) string {
	u, err := url.Parse(source)
	if err != nil || u.User == nil {
		return source
	}
	u.User = nil
	return strings.Replace(u.String(), "://", "://<redacted>@", 1)
}
