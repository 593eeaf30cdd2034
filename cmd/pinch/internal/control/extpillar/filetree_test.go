package extpillar

import (
	"os"
	"strconv"
	"syscall"
	"testing"

	"pinch/internal/lang/value"
)

func TestFileTreeTakesAnIDAsOneName(t *testing.T) {
	f := newFixture(t, "hosts/db/secret", "1", "hosts/a b/own", "1")
	root := value.ArgsOf(f.dir)
	for _, id := range []string{"../hosts/db", "db/", ".", "..", ""} {
		wantPrefix(t, id, f.read("file_tree", id, root), "error: the host's ID "+strconv.Quote(id)+" is refused")
	}
	wantPrefix(t, "*", f.read("file_tree", "*", root), "{}")
	wantPrefix(t, "a b", f.read("file_tree", "a b", root), "{'own': '1'}")
}

func TestFileTreeFailsForWhatItCannotRead(t *testing.T) {
	f := newFixture(t, "hosts/file", "", "hosts/pipe/a", "", "hosts/broken/a", "", "hosts/loop/a", "", "hosts/binary/a", "\xff\n")
	f.check(syscall.Mkfifo(f.path("hosts/pipe/p"), 0o600))
	f.check(os.Symlink("absent", f.path("hosts/broken/link")))
	f.check(os.Symlink(".", f.path("hosts/loop/link")))
	root := value.ArgsOf(f.dir)
	for _, c := range []struct {
		id   string
		args value.Args
		want string
	}{
		{"file", root, "error: $/hosts/file: it is not a folder"},
		{"pipe", root, "error: $/hosts/pipe/p: it is not a regular file"},
		{"broken", root, "error: $/hosts/broken/link: it is a link to nothing"},
		{"loop", root.With("follow_dir_links", true), "error: $/hosts/loop/link: it is a link to a folder that holds it"},
		{"binary", root, `{'a': b'\xff'}`},
		{"binary", root.With("template", true), "error: $/hosts/binary/a: it is not text in UTF-8"},
		{"web", value.ArgsOf(f.path("absent")), "error: root_dir does not exist: $/absent"},
		{"web", root.With("keep_newline", "*.pem"), "error: argument 'keep_newline' must be true, false or a list of globs"},
		{"web", value.Args{}, "error: missing required argument 'root_dir'"},
	} {
		wantPrefix(t, c.id, f.read("file_tree", c.id, c.args), c.want)
	}
}

func TestABrokenNodegroupIsAnError(t *testing.T) {
	f := newFixture(t, "nodegroups/webs/a", "1")
	f.opts.Set("nodegroups", value.DictOf("webs", "N@absent"))
	wantPrefix(t, "nodegroups", f.read("nodegroups", "web", value.Args{}), "error: nodegroup 'webs': ")
	wantPrefix(t, "file_tree", f.read("file_tree", "web", value.ArgsOf(f.dir)), "error: nodegroup 'webs': ")
}
