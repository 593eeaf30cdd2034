package filecopy

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinch/internal/proto/transfer"
	"pinch/internal/proto/wire"
)

// against serves a copy to an executor that does what host says, with the order read.
func against(t *testing.T, c *Copy, id string, host func(pipe *wire.Pipe)) *tally {
	t.Helper()
	ours, theirs := net.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		ctx, link, err := wire.Accept(t.Context(), theirs)
		if err != nil {
			t.Error(err)
			return
		}
		if pipe, err := link.OpenPipe(ctx, wire.CopyPipe); err == nil && pipe.Receive(new(wire.CopyOrder)) == nil {
			host(pipe)
		}
		_ = link.Finish(wire.Result{})
	}()
	account := &tally{}
	pipes := wire.Pipes{wire.CopyPipe: func(ctx context.Context, pipe *wire.Pipe) { c.serve(ctx, id, pipe, account, &meter{}) }}
	_, _ = wire.RunJob(t.Context(), ours, wire.Job{}, wire.WithPipes(nil, pipes, nil), func(wire.Event) {})
	<-ended
	return account
}

// offering sends entries as they are, each file with the content "planted".
func offering(ctx context.Context, entries []wire.CopyEntry) func(*wire.Pipe) {
	var items []transfer.Item
	for _, entry := range entries {
		items = append(items, transfer.Item{CopyEntry: entry, Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("planted")), nil }})
	}
	return func(pipe *wire.Pipe) { _ = (&transfer.Sender{Pipe: pipe}).Send(ctx, slices.Values(items)) }
}

func TestHostWritesNothingOutsideItsFolder(t *testing.T) {
	file := func(depth int, name string) wire.CopyEntry {
		return wire.CopyEntry{Depth: depth, Name: name, Mode: 0o644}
	}
	folder := func(depth int, name string) wire.CopyEntry {
		return wire.CopyEntry{Depth: depth, Name: name, Kind: wire.CopyFolder, Mode: 0o755}
	}
	link := func(depth int, name, target string) wire.CopyEntry {
		return wire.CopyEntry{Depth: depth, Name: name, Kind: wire.CopyLink, Text: target}
	}
	var deep []wire.CopyEntry
	for depth := range 30 {
		deep = append(deep, folder(depth, strings.Repeat("d", 200)))
	}
	for name, entries := range map[string][]wire.CopyEntry{
		"a path":                  {file(0, "../other/x")},
		"an absolute path":        {file(0, "/x")},
		"a folder named ..":       {folder(0, ".."), file(1, "x")},
		"a folder named .":        {folder(0, "."), link(1, "l", "../other")},
		"no name":                 {folder(0, ""), link(1, "l", "../other")},
		"a depth without folder":  {link(1, "l", "../other")},
		"a negative depth":        {file(-1, "x")},
		"an unknown kind":         {{Name: "x", Kind: 99}},
		"through a link":          {link(0, "l", "../other"), folder(0, "l"), file(1, "x"), folder(0, "l"), link(1, "m", "../../other")},
		"through a link within":   {link(0, "l", "."), folder(0, "l"), link(1, "m", "../other")},
		"below a link":            {link(0, "l", "."), link(1, "m", "../other")},
		"a link over its folder":  {folder(0, "d"), file(1, "x"), link(0, "d", "."), folder(0, "d"), link(1, "m", "../../other")},
		"a link undone by a link": {link(0, "l", "."), link(0, "m", "l/../other")},
		"too deep":                deep,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			own, other := filepath.Join(dir, "h"), filepath.Join(dir, "other")
			if err := os.Mkdir(other, 0o755); err != nil {
				t.Fatal(err)
			}
			account := against(t, &Copy{function: wire.CopyFromHost, dest: dir}, "h", offering(t.Context(), entries))
			if account.brokenOff == nil && account.kinds[wire.CopyFailed].count()+account.kinds[wire.CopyLeftOut].count() == 0 {
				t.Error("nothing was refused")
			}
			_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
				reached, err := filepath.EvalSymlinks(path)
				if path != dir && path != other && err == nil && !strings.HasPrefix(reached+"/", own+"/") {
					t.Errorf("%s leads to %s", path, reached)
				}
				return nil
			})
		})
	}
}

func TestIDThatIsNoFolderNameIsRefused(t *testing.T) {
	for _, id := range []string{"..", ".", "a/b", "/a", "a/"} {
		dir := t.TempDir()
		account := against(t, &Copy{function: wire.CopyFromHost, dest: filepath.Join(dir, "got")}, id, offering(t.Context(), []wire.CopyEntry{{Name: "x"}}))
		if made, _ := os.ReadDir(dir); account.brokenOff == nil || len(made) > 0 {
			t.Errorf("%q: got %v, and made %v", id, account.brokenOff, made)
		}
	}
}

func TestContentThatIsCutLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	c := &Copy{function: wire.CopyFromHost, dest: dir}
	against(t, c, "h", offering(t.Context(), []wire.CopyEntry{{Name: "x", Mode: 0o644}}))
	for _, size := range []int{10, 1 << 20} {
		account := against(t, c, "h", func(pipe *wire.Pipe) {
			_ = pipe.Send([]wire.CopyEntry{{Name: "x", Size: 2 << 20}})
			_ = pipe.Send([]wire.CopyEntry{})
			_ = pipe.Queue([]bool{})
			_ = pipe.QueueContent(io.MultiReader(strings.NewReader(strings.Repeat("x", size)), hangingUp{pipe}))
		})
		left, _ := os.ReadDir(filepath.Join(dir, "h"))
		content, _ := os.ReadFile(filepath.Join(dir, "h", "x"))
		if account.whole || len(left) != 1 || string(content) != "planted" {
			t.Errorf("after %d bytes: whole is %t, with %v, and x holds %.20q", size, account.whole, left, content)
		}
	}
}

type hangingUp struct{ pipe *wire.Pipe }

func (h hangingUp) Read([]byte) (int, error) {
	_ = h.pipe.Flush()
	h.pipe.HangUp()
	return 0, io.EOF
}

func TestHostCannotAskForWhatALinkLeadsTo(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/etc/passwd", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	c := &Copy{function: wire.CopyToHost, dest: "/srv"}
	if err := c.findSources(t.Context(), []string{dir + "/."}); err != nil {
		t.Fatal(err)
	}
	var sent []byte
	account := against(t, c, "h", func(pipe *wire.Pipe) {
		_ = pipe.Receive(new([]wire.CopyEntry))
		_ = pipe.Send(wire.CopyAnswer{Needs: []wire.CopyNeed{wire.NeedContent}})
		_ = pipe.Send([]string{})
		_ = pipe.Receive(new([]wire.CopyEntry))
		_ = pipe.Receive(new([]bool))
		sent, _ = io.ReadAll(pipe.Content())
	})
	if account.brokenOff == nil || len(sent) > 0 {
		t.Errorf("got %v, and sent %q", account.brokenOff, sent)
	}
}
