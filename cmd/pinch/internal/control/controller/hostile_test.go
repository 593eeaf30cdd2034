package controller

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// misbehave gives act an executor's end of the protocol, to use as it likes.
func misbehave(t *testing.T, c *Controller, act func(ctx context.Context, link *wire.Link)) result.Result {
	t.Helper()
	return against(t, c, Request{Function: "test.ping"}, func(conn io.ReadWriteCloser) {
		ctx, link, err := wire.Accept(context.Background(), conn)
		if err != nil {
			t.Error(err)
			return
		}
		act(ctx, link)
	})
}

// obtain returns all that a host can learn of a file.
func obtain(ctx context.Context, link *wire.Link, saltenv, path string) string {
	hashes, _ := link.Hashes(ctx, saltenv, []string{path})
	contents, err := link.Read(ctx, saltenv, []string{path})
	if err != nil {
		return strings.Join(hashes, "")
	}
	defer contents.Close()
	text, _ := io.ReadAll(contents.Next())
	return string(text) + strings.Join(hashes, "")
}

func TestHostCannotReadOutsideTheRoots(t *testing.T) {
	c, dir := newController(t, map[string]string{
		"master": "file_roots: {base: [$D/salt], __env__: [$D/envs/__env__]}\n",
		"secret": "secret", "salt/open": "open", "salt/swapped": "", "salt/d/x": "", "salt-other/secret": "secret", "envs/dev/open": "open",
	})
	for link, target := range map[string]string{"out": "../secret", "absolute": dir + "/secret", "up": "..", "sibling": "../salt-other", "in": dir + "/salt/open"} {
		if err := os.Symlink(target, filepath.Join(dir, "salt", link)); err != nil {
			t.Fatal(err)
		}
	}
	misbehave(t, c, func(ctx context.Context, link *wire.Link) {
		for _, allowed := range [][2]string{{"base", "open"}, {"base", "in"}, {"dev", "open"}} {
			if !strings.HasPrefix(obtain(ctx, link, allowed[0], allowed[1]), "open") {
				t.Errorf("%v is not served", allowed)
			}
		}
		// A file that turns into a symlink after it was listed leads nowhere either.
		if os.Remove(dir+"/salt/swapped") != nil || os.Symlink("../secret", dir+"/salt/swapped") != nil {
			t.Error("cannot swap the file")
		}
		for _, saltenv := range []string{"base", "..", "../salt-other", dir, "dev/../..", "", ".", "\x00"} {
			for _, path := range []string{"secret", "../secret", "d/../../secret", dir + "/secret", "/" + dir + "//secret", "./../secret",
				"out", "absolute", "up/secret", "sibling/secret", "swapped", "dev/open", "open\x00"} {
				if got := obtain(ctx, link, saltenv, path); got != "" {
					t.Errorf("saltenv %q, path %q gave %q", saltenv, path, got)
				}
			}
		}
	})
}

func TestHostOfACopyIsServedNothingElse(t *testing.T) {
	c, _ := newController(t, map[string]string{"salt/open": "open"})
	r := against(t, c, Request{Function: wire.CopyFromHost}, func(conn io.ReadWriteCloser) {
		ctx, link, err := wire.Accept(context.Background(), conn)
		if err != nil {
			t.Error(err)
			return
		}
		_, err = link.Call(ctx, wire.CallPillar, value.Args{})
		_ = link.Finish(wire.Result{Return: fmt.Sprint(obtain(ctx, link, "base", "open"), err)})
	})
	if r.Return != "this job is served nothing" {
		t.Errorf("got %v", r.Return)
	}
}

func TestFileACLHoldsForListingsAndContent(t *testing.T) {
	c, dir := newController(t, map[string]string{
		"master":    "file_acl: {'*': ['*'], keys: [db*], keys/web: [web*], '*.key': [nobody]}\nextra_filerefs: salt://keys\n",
		"salt/open": "x", "salt/keys/db": "x", "salt/keys/web/a": "x", "salt/tls.key": "x",
	})
	if err := os.Symlink("keys/db", dir+"/salt/link"); err != nil {
		t.Fatal(err)
	}
	misbehave(t, c, func(ctx context.Context, link *wire.Link) {
		entries, err := link.List(ctx, "base")
		var listed []string
		for _, e := range entries {
			listed = append(listed, e.Path)
		}
		if want := []string{"keys/web", "keys/web/a", "open"}; err != nil || !slices.Equal(listed, want) {
			t.Errorf("listed %v, %v", listed, err)
		}
		for _, path := range []string{"keys/db", "link", "tls.key", "keys/web/../db", "keys//db"} {
			if got := obtain(ctx, link, "base", path); got != "" {
				t.Errorf("%s gave %q", path, got)
			}
		}
	})
	fleet, err := c.Fleet(nil)
	if err != nil {
		t.Fatal(err)
	}
	if sent := fleet.extraFor("web1"); len(sent) != 1 || sent[0].Name != "base/keys/web/a" {
		t.Errorf("sent ahead: %v", sent)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestHostCannotWriteOutsideItsFolder(t *testing.T) {
	c, dir := newController(t, map[string]string{"master": "file_recv: true\nfile_recv_max_size: 1\n"})
	own := dir + "/cache/minions/web1/files"
	if os.MkdirAll(own, 0o700) != nil || os.Symlink(dir, own+"/link") != nil {
		t.Fatal("cannot plant the symlink")
	}
	misbehave(t, c, func(ctx context.Context, link *wire.Link) {
		for _, path := range []string{"../x", "../../db1/files/x", "a/../../x", "link/x", "", ".", "/"} {
			if link.Push(ctx, path, strings.NewReader("x")) == nil {
				t.Errorf("%q was accepted", path)
			}
		}
		if err := link.Push(ctx, "endless", zeros{}); err == nil || !strings.Contains(err.Error(), "file_recv_max_size") {
			t.Errorf("an endless file: %v", err)
		}
		if err := link.Push(ctx, "//abs", strings.NewReader("x")); err != nil {
			t.Error(err)
		}
	})
	var files []string
	err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	})
	if want := []string{own + "/abs", dir + "/master"}; err != nil || !slices.Equal(files, want) {
		t.Errorf("files: %v, %v", files, err)
	}
}

func TestHostCannotLieItsWayToAPillar(t *testing.T) {
	c, dir := newController(t, map[string]string{
		"pillar/top.sls": "base: {'*': [all], db1: [db], 'G@role:db': [db], 'G@id:db1': [db]}",
		"pillar/all.sls": "id: {{ grains.id }} {{ opts.id }} {{ salt['grains.get']('id') }}\nos: {{ grains.os | json }}\n{% include grains.part ignore missing %}",
		"pillar/db.sls":  "password: secret",
		"outside":        "password: secret",
	})
	template := "{{ salt['cmd.run']('touch " + dir + "/ran') }}"
	misbehave(t, c, func(ctx context.Context, link *wire.Link) {
		for _, part := range []string{"none", "../outside", dir + "/outside"} {
			claimed := value.DictOf("id", "db1", "role", "db", "os", template, "part", part)
			pillar, err := link.Call(ctx, wire.CallPillar, value.ArgsOf(claimed, nil, "", value.DictOf("given", template)))
			if text := value.Repr(pillar); err != nil || strings.Contains(text, "secret") || part == "none" && !strings.Contains(text, "web1 web1 web1") {
				t.Errorf("pillar %s, %v", text, err)
			}
		}
		if _, err := link.Call(ctx, "cmd.run", value.ArgsOf("touch "+dir+"/ran")); err == nil {
			t.Error("the controller took a function that is not its own")
		}
	})
	if _, err := os.Stat(dir + "/ran"); err == nil {
		t.Error("the controller ran the host's command")
	}
}

func TestOnlyAResultIsASuccess(t *testing.T) {
	c, _ := newController(t, map[string]string{})
	silent := misbehave(t, c, func(context.Context, *wire.Link) {})
	if silent.Retcode == 0 || !strings.Contains(value.Str(silent.Return), "ended without a result: it said: boom") {
		t.Errorf("after silence: %+v", silent)
	}
	garbled := against(t, c, Request{}, func(conn io.ReadWriteCloser) { _, _ = io.WriteString(conn, strings.Repeat("garbage ", 10)) })
	if garbled.Retcode == 0 {
		t.Errorf("after garbage: %+v", garbled)
	}
	partial := misbehave(t, c, func(_ context.Context, link *wire.Link) {
		link.Report(wire.Event{Finished: &wire.StateResult{Tag: "a_|-b_|-c_|-d", Result: value.DictOf("result", true)}}, false)
		link.Report(wire.Event{Started: "next"}, true)
	})
	if states := partial.Return.(*value.Dict); partial.Retcode == 0 || states.Len() != 2 || states.Values()[1].(*value.Dict).At("result") != false {
		t.Errorf("after one state: %s", value.Repr(partial.Return))
	}
}

func TestEndlessEventsAreCutOff(t *testing.T) {
	c, _ := newController(t, map[string]string{})
	text := strings.Repeat("x", 8<<20)
	result := misbehave(t, c, func(_ context.Context, link *wire.Link) {
		for {
			select {
			case <-link.Lost():
				return
			default:
				link.Report(wire.Event{Started: text}, true)
			}
		}
	})
	if result.Retcode == 0 || !strings.Contains(value.Str(result.Return), "more than the limit") {
		t.Errorf("got %.200v", result.Return)
	}
}
