package filecopy

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
	"path"
	"slices"
	"strings"

	"pinch/fileserver"
	"pinch/internal/base/suggest"
	"pinch/internal/proto/transfer"
	"pinch/internal/proto/wire"
)

const scheme = "salt://"

// served is a source in the state tree. Each host gets of it what file_acl lets it see.
type served struct {
	saltenv, path string
	// contents says that it stands for what the folder holds.
	contents bool
}

func (c *Copy) addServed(ctx context.Context, url string) (names []string, err error) {
	written, saltenv, _ := strings.Cut(strings.TrimPrefix(url, scheme), "?saltenv=")
	source := served{saltenv: cmp.Or(saltenv, c.Saltenv, "base"), path: strings.Trim(path.Clean("/"+written), "/")}
	names = transfer.NameOf(written)
	source.contents = names == nil
	if c.KeepTimes {
		return nil, fmt.Errorf("%s has no time that -p could keep", url)
	}
	c.served = append(c.served, source)
	_, err = source.list(ctx, c.controller.Files(""))
	return names, err
}

// list returns the source and all that is in it, each folder before what it holds.
func (s served) list(ctx context.Context, view *fileserver.View) ([]wire.Entry, error) {
	all, err := view.List(ctx, s.saltenv)
	if err != nil {
		return nil, err
	}
	var entries []wire.Entry
	for _, entry := range all {
		if entry.Path == s.path || s.path == "" || strings.HasPrefix(entry.Path, s.path+"/") {
			entries = append(entries, entry)
		}
	}
	if len(entries) == 0 {
		if strings.ContainsAny(s.path, "*?") {
			return nil, fmt.Errorf("%s%s: a URL is no glob; %sDIR/. stands for all that a folder holds", scheme, s.path, scheme)
		}
		var urls []string
		for _, entry := range all {
			urls = append(urls, scheme+entry.Path)
		}
		return nil, fmt.Errorf("%s%s not found in saltenv '%s'%s", scheme, s.path, s.saltenv, suggest.Hint(scheme+s.path, slices.Values(urls)))
	}
	slashFirst := strings.NewReplacer("/", "\x00")
	slices.SortFunc(entries, func(a, b wire.Entry) int { return cmp.Compare(slashFirst.Replace(a.Path), slashFirst.Replace(b.Path)) })
	return entries, nil
}

func (s served) items(ctx context.Context, view *fileserver.View) iter.Seq[transfer.Item] {
	return func(yield func(transfer.Item) bool) {
		entries, err := s.list(ctx, view)
		if err != nil {
			yield(transfer.Unreadable(0, err))
			return
		}
		// above is what the names of the copy leave out of each path.
		above := strings.Count(s.path, "/")
		if s.contents && s.path != "" {
			above++
		}
		var folders []string
		for _, entry := range entries {
			if entry.Path == "" || s.contents && entry.Path == s.path && entry.Kind == wire.Dir {
				continue
			}
			names := strings.Split(entry.Path, "/")
			names = names[min(above, len(names)-1):]
			depth := len(names) - 1
			// file_acl can hide a folder, and show a file in it.
			for n, name := range names[:depth] {
				isOffered := n < len(folders) && slices.Equal(folders[:n+1], names[:n+1])
				if !isOffered && !yield(transfer.Item{CopyEntry: wire.CopyEntry{Depth: n, Name: name, Kind: wire.CopyFolder, Mode: 0o755}}) {
					return
				}
			}
			if folders = names[:depth]; entry.Kind == wire.Dir {
				folders = names
			}
			if !yield(s.item(ctx, view, entry, depth)) {
				return
			}
		}
	}
}

func (s served) item(ctx context.Context, view *fileserver.View, entry wire.Entry, depth int) transfer.Item {
	item := transfer.Item{CopyEntry: wire.CopyEntry{Depth: depth, Name: path.Base(entry.Path), Mode: entry.Mode & 0o777, Named: entry.Path == s.path}}
	switch entry.Kind {
	case wire.Dir:
		item.Kind = wire.CopyFolder
		return item
	case wire.File:
		item.Size = entry.Size
	default:
		if item.Kind, item.Text = kindInTree(entry); entry.Path == s.path {
			item.Kind = wire.CopyUnreadable // What was asked for by name is not just left out.
		}
		return item
	}
	item.Open = func() (io.ReadCloser, error) {
		contents, err := view.Read(ctx, s.saltenv, []string{entry.Path})
		if err != nil {
			return nil, err
		}
		return struct {
			io.Reader
			io.Closer
		}{contents.Next(), contents}, nil
	}
	item.Digest = func() (string, error) {
		hashes, err := view.Hashes(ctx, s.saltenv, []string{entry.Path})
		if err != nil {
			return "", err
		}
		digest, err := hex.DecodeString(hashes[0])
		return string(digest), err
	}
	return item
}

// kindInTree is for the entries of a saltenv that are neither a file nor a folder.
func kindInTree(entry wire.Entry) (kind wire.CopyKind, why string) {
	switch entry.Kind {
	case wire.Dangling:
		return wire.CopySpecial, scheme + entry.Path + " is a link that leads nowhere"
	case wire.Outside:
		return wire.CopySpecial, scheme + entry.Path + " is a link that leads out of file_roots"
	default:
		return wire.CopyUnreadable, "the controller cannot read " + scheme + entry.Path
	}
}
