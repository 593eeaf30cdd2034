package executor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pinch/fileserver"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// A counter is a controller that counts what it is asked. An executor waits for
// each answer, so the requests are an upper bound on the round trips.
type counter struct {
	*fileserver.View
	mu       sync.Mutex
	requests int
	sent     []string
}

func (c *counter) count(paths ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	c.sent = append(c.sent, paths...)
}

func (c *counter) List(ctx context.Context, saltenv string) ([]wire.Entry, error) {
	c.count()
	return c.View.List(ctx, saltenv)
}

func (c *counter) Hashes(ctx context.Context, saltenv string, paths []string) ([]string, error) {
	c.count()
	return c.View.Hashes(ctx, saltenv, paths)
}

func (c *counter) Read(ctx context.Context, saltenv string, paths []string) (wire.Contents, error) {
	c.count(paths...)
	return c.View.Read(ctx, saltenv, paths)
}

func (c *counter) Call(context.Context, string, value.Args) (value.Value, error) {
	c.count()
	return value.NewDict(), nil
}

// A rig is a state tree, a work folder and a folder for the states to manage, which SLS files call OUT.
type rig struct {
	*testing.T
	tree, work, out string
}

func newRig(t *testing.T) rig { return rig{t, t.TempDir(), t.TempDir(), t.TempDir()} }

func (r rig) write(name, text string) {
	path := filepath.Join(r.tree, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(strings.ReplaceAll(text, "OUT", r.out)), 0o666)); err != nil {
		r.Fatal(err)
	}
}

func (r rig) job(function string, args ...value.Value) (wire.Job, *counter) {
	server, err := fileserver.New(fileserver.Config{Envs: []fileserver.Env{{Name: "base", Dirs: []string{r.tree}}}})
	if err != nil {
		r.Fatal(err)
	}
	opts := value.DictOf("renderer", "jinja|yaml", "state_auto_order", true, "hash_type", "sha256")
	return wire.Job{ID: "h", Function: function, Args: value.ArgsOf(args...), Opts: opts, Saltenvs: []string{"base"}}, &counter{View: server.For("h")}
}

// run runs a job that must succeed, through the real protocol.
func (r rig) run(function string, args ...value.Value) *counter {
	r.Helper()
	job, c := r.job(function, args...)
	ours, theirs := net.Pipe()
	go func() { _ = Serve(context.Background(), theirs, r.work) }()
	result, err := wire.RunJob(context.Background(), ours, job, c, func(wire.Event) {})
	if err != nil || result.Retcode != 0 {
		r.Fatalf("%v %.2000s", err, value.Repr(result.Return))
	}
	return c
}

// grow writes a tree with n of everything: SLS files, imports, misses, templates, static files, scripts and files to recurse.
func (r rig) grow(n int) {
	site := "OUT/tree: {file.recurse: [source: salt://tree]}\ninclude:\n"
	for i := range n {
		site += fmt.Sprintf("  - f%d\n", i)
		for name, text := range map[string]string{
			"f#/init.sls": `{% from "f#/map.jinja" import port %}{% include "f#/absent.jinja" ignore missing %}
OUT/conf#: {file.managed: [source: [salt://f#/own.conf, salt://f#/conf.tmpl], template: jinja, context: {port: {{ port }} }]}
OUT/static#: {file.managed: [source: salt://f#/static]}
OUT/medium#: {file.managed: [source: salt://f#/medium]}
salt://f#/s.sh: {cmd.script: [creates: OUT/script#]}`,
			"f#/map.jinja":     `{% import_yaml "f#/defaults.yaml" as d %}{% set port = d.port %}`,
			"f#/defaults.yaml": "port: #",
			"f#/conf.tmpl":     "port {{ port }}",
			"f#/static":        "static #",
			"f#/medium":        strings.Repeat("#", 70000/len(fmt.Sprint(i))),
			"f#/s.sh":          "touch OUT/script#",
			"tree/d#/file":     "#",
		} {
			number := strings.NewReplacer("#", fmt.Sprint(i))
			r.write(number.Replace(name), number.Replace(text))
		}
	}
	r.write("site.sls", site)
}

func TestRoundTripsDoNotGrowAndNothingIsSentTwice(t *testing.T) {
	var first, second []int
	for _, n := range []int{3, 60} {
		r := newRig(t)
		r.grow(n)
		r.write("unused/key.yaml", "secret")
		first = append(first, r.run("state.apply", "site").requests)
		again := r.run("state.apply", "site")
		second = append(second, again.requests)
		if len(again.sent) > 0 {
			t.Errorf("a second run was sent %v", again.sent)
		}
		for _, absent := range []string{"unused/key.yaml", "f0/static", "tree/d0/file"} {
			if _, err := os.Stat(filepath.Join(r.work, "files/base", absent)); err == nil {
				t.Errorf("%s is in the cache", absent)
			}
		}
		r.write("f1/defaults.yaml", "port: 9")
		r.write("f2/defaults.yaml", "port: 9")
		r.write("f1/static", "STATIC 1")
		if sent := fmt.Sprint(r.run("state.apply", "site").sent); sent != "[f1/defaults.yaml f2/defaults.yaml f1/static]" {
			t.Errorf("after three edits it was sent %s", sent)
		}
	}
	if first[0] != first[1] || first[0] > 5 || second[0] != second[1] || second[0] > 3 {
		t.Errorf("requests of first runs: %v, of second runs: %v", first, second)
	}
}

func TestPingAsksForNothing(t *testing.T) {
	if c := newRig(t).run("test.ping"); c.requests != 0 {
		t.Errorf("%d requests", c.requests)
	}
}

func TestEditThatKeepsSizeAndTimeIsNoticed(t *testing.T) {
	r := newRig(t)
	r.write("site.sls", "OUT/f: {file.managed: [source: salt://f]}")
	placed := filepath.Join(r.out, "f")
	for _, size := range []int{10, 3 << 20} {
		r.write("f", strings.Repeat("a", size))
		r.run("state.apply", "site")
		for letter, path := range map[string]string{"b": placed, "c": filepath.Join(r.tree, "f")} {
			info, err := os.Stat(path)
			if err = errors.Join(err, os.WriteFile(path, []byte(strings.Repeat(letter, size)), 0o666)); err != nil || os.Chtimes(path, info.ModTime(), info.ModTime()) != nil {
				t.Fatal(err)
			}
			if sent := r.run("state.apply", "site").sent; len(sent) != 1 {
				t.Errorf("after an edit of %s it was sent %v", path, sent)
			}
		}
	}
}

func TestUnusedFilesArePruned(t *testing.T) {
	r := newRig(t)
	r.write("used", "x")
	r.write("unused", "x")
	r.run("cp.cache_master")
	old := time.Now().AddDate(0, -2, 0)
	for _, name := range []string{"pruned", "files/base/used", "files/base/unused"} {
		if err := os.Chtimes(filepath.Join(r.work, name), old, old); err != nil {
			t.Fatal(err)
		}
	}
	r.run("cp.cache_file", "salt://used")
	if left, _ := os.ReadDir(filepath.Join(r.work, "files/base")); len(left) != 1 || left[0].Name() != "used" {
		t.Errorf("left: %v", left)
	}
}
