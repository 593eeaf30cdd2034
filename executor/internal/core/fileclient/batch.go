package fileclient

import (
	"bytes"
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"pinch/internal/base/sorting"
	"pinch/internal/proto/wire"
)

const (
	// A larger file is streamed by itself and never held in memory.
	batchedFileBytes = 1 << 20
	batchBytes       = 8 << 20
	batchFiles       = 20000
	heldBytes        = 2 * batchBytes

	// The first guess at what rendering will read is this large, and each further one twice the last.
	firstGuessBytes = 512 << 10
	guessFileBytes  = 128 << 10
)

// templateSuffixes are the endings of the files that rendering usually reads.
var templateSuffixes = []string{".sls", ".jinja", ".jinja2", ".j2", ".yaml", ".yml", ".json", ".tst"}

// batches keeps round trips from growing with the number of files: a file that
// must be fetched brings along those that are wanted next.
type batches struct {
	held      map[Ref][]byte
	heldOrder []Ref
	heldSize  int

	queue  []Ref
	queued map[Ref]bool
	onMiss func()

	guessed    map[Ref]bool
	guessBytes int64
}

// Want says that a file's content will be needed. Nothing is sent until some
// file has to be fetched.
func (c *Client) Want(ref Ref) {
	if !c.queued[ref] {
		c.queue, c.queued[ref] = append(c.queue, ref), true
	}
}

// WantUnlessAt is Want for a file that is needed only if the local one differs from it.
func (c *Client) WantUnlessAt(ctx context.Context, ref Ref, local string) {
	if entry, err := c.Stat(ctx, ref); err == nil && entry.Size <= batchedFileBytes {
		if same, _ := c.SameAs(ctx, ref, local); !same {
			c.Want(ref)
		}
	}
}

// WantCached is Want for a file that will be read through the cache.
func (c *Client) WantCached(ctx context.Context, ref Ref) { c.WantUnlessAt(ctx, ref, c.CachePath(ref)) }

// OnMiss has ask called once, just before the next fetch, to say what else is
// wanted. A run that needs no content is thus spared the work of finding out.
func (c *Client) OnMiss(ask func()) { c.onMiss = ask }

// small returns a file that is small enough to hold in memory.
func (c *Client) small(ctx context.Context, ref Ref, guess func() []Ref) ([]byte, error) {
	if content, ok := c.held[ref]; ok {
		return content, nil
	}
	if ask := c.onMiss; ask != nil {
		c.onMiss = nil
		ask()
	}
	if guess != nil && !c.queued[ref] {
		for _, likely := range guess() {
			c.Want(likely)
		}
	}
	paths := c.nextBatch(ctx, ref)
	contents, err := c.controller.Read(ctx, ref.Saltenv, paths)
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	var first []byte
	for i, name := range paths {
		var content bytes.Buffer
		entry, _ := c.Stat(ctx, Ref{ref.Saltenv, name})
		content.Grow(int(entry.Size) + bytes.MinRead)
		_, err := content.ReadFrom(contents.Next())
		if i == 0 && err != nil {
			return nil, err
		}
		if i == 0 {
			first = content.Bytes()
		}
		// Another file's error is met again, and reported, if that file is asked for.
		if err == nil {
			c.hold(Ref{ref.Saltenv, name}, content.Bytes())
		}
	}
	return first, nil
}

// nextBatch takes first, and then as much of the queue as fits.
func (c *Client) nextBatch(ctx context.Context, first Ref) []string {
	paths, size := []string{first.Path}, int64(0)
	c.queue = slices.DeleteFunc(c.queue, func(ref Ref) bool {
		if ref.Saltenv != first.Saltenv || size > batchBytes || len(paths) == batchFiles {
			return false
		}
		delete(c.queued, ref)
		_, held := c.held[ref]
		needed := !held && ref != first
		if entry, err := c.Stat(ctx, ref); err == nil && needed && entry.Size <= batchedFileBytes {
			paths, size = append(paths, ref.Path), size+entry.Size
		}
		return true
	})
	return paths
}

func (c *Client) hold(ref Ref, content []byte) {
	c.held[ref], c.heldOrder, c.heldSize = content, append(c.heldOrder, ref), c.heldSize+len(content)
	for c.heldSize > heldBytes {
		oldest := c.heldOrder[0]
		c.heldSize -= len(c.held[oldest])
		delete(c.held, oldest)
		c.heldOrder = c.heldOrder[1:]
	}
}

// guess returns the files that rendering may read after ref, nearest first.
// If ref is only out of date, this host has rendered the tree before, and just
// the other cached files that are out of date come with it.
func (c *Client) guess(ctx context.Context, ref Ref) []Ref {
	l, err := c.Listing(ctx, ref.Saltenv)
	if err != nil {
		return nil
	}
	renderedBefore := exists(c.CachePath(ref))
	c.guessBytes = min(max(firstGuessBytes, 2*c.guessBytes), batchBytes)
	var likely []Ref
	budget := c.guessBytes
	for _, e := range nearestTemplates(l, ref.Path) {
		other := Ref{ref.Saltenv, e.Path}
		upToDate := func() bool { return renderedBefore && c.isCached(ctx, other) }
		if c.guessed[other] || exists(c.CachePath(other)) != renderedBefore || upToDate() {
			continue
		}
		// Each file costs something, however small it is.
		budget -= e.Size + 256
		if budget < 0 {
			break
		}
		likely, c.guessed[other] = append(likely, other), true
	}
	return likely
}

func nearestTemplates(l *Listing, name string) []wire.Entry {
	var candidates []wire.Entry
	for _, e := range l.Entries {
		suffix := path.Ext(e.Path)
		hidden := e.Path[0] == '.' || strings.Contains(e.Path, "/.")
		smallFile := e.Kind == wire.File && e.Size <= guessFileBytes
		likelyTemplate := suffix == path.Ext(name) || slices.Contains(templateSuffixes, suffix)
		if smallFile && likelyTemplate && !hidden {
			candidates = append(candidates, e)
		}
	}
	sorting.Stable(candidates, func(a, b wire.Entry) int {
		return cmp.Compare(sharedFolders(b.Path, name), sharedFolders(a.Path, name))
	})
	return candidates
}

func sharedFolders(a, b string) int {
	n := 0
	for i := 0; i < len(a) && i < len(b) && a[i] == b[i]; i++ {
		if a[i] == '/' {
			n++
		}
	}
	return n
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
