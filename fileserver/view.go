package fileserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/proto/wire"
)

// View is the file server as one host sees it.
type View struct {
	server *Server
	id     string
	// unrestricted marks the controller's own view.
	unrestricted bool
}

// List returns the entries of a saltenv, sorted by path. The caller must not change them.
func (v *View) List(ctx context.Context, saltenv string) ([]wire.Entry, error) {
	t, err := v.server.tree(ctx, saltenv)
	if err != nil {
		return nil, err
	}
	if len(v.server.config.ACL) == 0 {
		return t.entries, nil
	}
	filter := sync.OnceValue(func() []wire.Entry {
		return slices.DeleteFunc(slices.Clone(t.entries), func(e wire.Entry) bool {
			return e.Path != "" && v.locate(t, e.Path) == nil
		})
	})
	once, _ := t.filtered.LoadOrStore(v.rights(), filter)
	return once.(func() []wire.Entry)(), nil
}

// rights is the same for views that the ACL treats alike.
func (v *View) rights() string {
	acl := v.server.config.ACL
	rights := []bool{v.unrestricted}
	for _, glob := range slices.Sorted(maps.Keys(acl)) {
		rights = append(rights, v.isAmong(acl[glob]))
	}
	return fmt.Sprint(rights)
}

func (v *View) isAmong(globs []string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return fnmatch.Match(glob, v.id) })
}

// Sees reports whether a path is there for this host.
func (v *View) Sees(saltenv, path string) bool {
	t, err := v.server.tree(context.Background(), saltenv)
	return err == nil && v.locate(t, path) != nil
}

// locate returns nil for a path that is not listed or not for this host. A
// symlink is no way round the ACL: its target must be allowed too.
func (v *View) locate(t *tree, path string) *place {
	at := t.places[path]
	if at == nil || !v.allowed(path) {
		return nil
	}
	if !at.outside && !v.allowed(at.name()) {
		return nil
	}
	return at
}

func (v *View) allowed(path string) bool {
	if v.unrestricted {
		return true
	}
	longest, allowed := -1, true
	for glob, ids := range v.server.config.ACL {
		glob = strings.Trim(strings.TrimPrefix(glob, "salt://"), "/")
		if len(glob) < longest || !fnmatch.Match(glob, path) && !fnmatch.Match(glob+"/*", path) {
			continue
		}
		// Of globs that are equally long, each must agree.
		longest, allowed = len(glob), v.isAmong(ids) && (allowed || len(glob) > longest)
	}
	return allowed
}

// Hashes returns the SHA-256 of each file in hex, or "" for one that cannot be read.
func (v *View) Hashes(ctx context.Context, saltenv string, paths []string) ([]string, error) {
	t, err := v.server.tree(ctx, saltenv)
	if err != nil {
		return nil, err
	}
	hashes := make([]string, len(paths))
	for i, path := range paths {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if at := v.locate(t, path); at != nil {
			at.hashOnce.Do(func() {
				at.hash = v.server.hash(at)
				at.known.Store(cmp.Or(at.knownHash(), at.hash))
			})
			hashes[i] = at.hash
		}
	}
	return hashes, nil
}

// Read gives the content of each file in turn.
func (v *View) Read(ctx context.Context, saltenv string, paths []string) (wire.Contents, error) {
	t, err := v.server.tree(ctx, saltenv)
	if err != nil {
		return nil, err
	}
	return &contents{view: v, tree: t, paths: paths}, nil
}

type contents struct {
	view  *View
	tree  *tree
	paths []string

	path string
	file *steadyFile
	err  error
}

func (c *contents) Next() io.Reader {
	c.Close()
	c.path, c.paths = c.paths[0], c.paths[1:]
	c.file, c.err = nil, fs.ErrNotExist
	if at := c.view.locate(c.tree, c.path); at != nil {
		c.file, c.err = open(at)
	}
	return c
}

func (c *contents) Read(p []byte) (n int, err error) {
	if err = c.err; err == nil {
		n, err = c.file.Read(p)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	// The host has no need to know where the roots are.
	if failed := new(fs.PathError); errors.As(err, &failed) {
		err = failed.Err
	}
	return n, fmt.Errorf("the controller cannot read salt://%s: %w", c.path, err)
}

func (c *contents) Close() error {
	if c.file == nil {
		return nil
	}
	return c.file.file.Close()
}
