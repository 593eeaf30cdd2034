package filecopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/internal/proto/transfer"
)

// sharedDigestBytes is the size from which a file's digest is kept for the other hosts.
const sharedDigestBytes = 1 << 20

// findSources looks at each source once, so that a mistake is one message and touches no host.
func (c *Copy) findSources(ctx context.Context, sources []string) error {
	var problems []error
	named := map[string]string{}
	for _, source := range sources {
		var names []string
		var err error
		if strings.HasPrefix(source, scheme) {
			names, err = c.addServed(ctx, source)
		} else {
			names, err = c.addLocal(source)
		}
		for _, name := range names {
			if first, taken := named[name]; taken {
				err = fmt.Errorf("%s and %s have the same name, so one would overwrite the other", first, source)
			}
			named[name] = source
		}
		problems = append(problems, err)
	}
	return errors.Join(problems...)
}

func (c *Copy) addLocal(path string) (names []string, err error) {
	const streamHint = "\nhint: to send a stream, use pinch ssh TARGET --stdin cmd.run 'cat >PATH'"
	resolved, info, err := follow(path)
	if err != nil && path == "-" {
		return nil, errors.New("there is no file named -" + streamHint)
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", path, failed.Err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return nil, errors.New(path + " is neither a file nor a folder" + streamHint)
	}
	if c.AsSalt { // salt-cp goes by the real name, also for ".".
		if path, err = filepath.Abs(resolved); err != nil {
			return nil, err
		}
	}
	source := transfer.Source{Path: path, Names: transfer.NameOf(path)}
	c.local = append(c.local, source)
	return source.Names, nil
}

func follow(path string) (string, fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return path, info, err
	}
	path, err = filepath.EvalSymlinks(path)
	return path, info, err
}

// namesContents reports whether a source stands for what a folder holds.
func (c *Copy) namesContents() bool {
	return slices.ContainsFunc(c.local, func(s transfer.Source) bool { return s.Names == nil }) ||
		slices.ContainsFunc(c.served, func(s served) bool { return s.contents })
}

func (c *Copy) sendsFolder() bool {
	return slices.ContainsFunc(c.local, func(s transfer.Source) bool {
		info, err := os.Stat(s.Path)
		return err == nil && info.IsDir()
	})
}

// items are what one host is offered.
func (c *Copy) items(ctx context.Context, id string) iter.Seq[transfer.Item] {
	walker := transfer.Walker{Follow: follow, Refine: func(item *transfer.Item, path string) { c.shareDigest(ctx, item, path) }}
	return func(yield func(transfer.Item) bool) {
		for item := range walker.Items(c.local) {
			if !yield(item) {
				return
			}
		}
		for _, source := range c.served {
			for item := range source.items(ctx, c.controller.Files(id)) {
				if !yield(item) {
					return
				}
			}
		}
	}
}

// A version tells one content of a file from the next.
type version struct {
	path           string
	size, modified int64
}

func (c *Copy) shareDigest(ctx context.Context, item *transfer.Item, path string) {
	if item.Size < sharedDigestBytes {
		return
	}
	seen, open := version{path, item.Size, item.Modified}, item.Open
	item.Digest = func() (string, error) {
		return c.digests.Get(ctx, seen, func() (string, error) { return new(transfer.Hasher).Digest(ctx, open) })
	}
}
