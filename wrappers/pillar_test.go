package wrappers

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/render"
	"pinch/internal/salt/secret"
)

func pillarOf(t *testing.T, files map[string]string) (*Pillar, string) {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	opts := value.DictOf("pillar_roots", value.DictOf("base", root), "state_top", "top.sls", "pillar_source_merging_strategy", "smart")
	return NewPillar(opts, t.TempDir(), new(secret.Set), slog.New(slog.DiscardHandler)), root
}

func renderFor(t *testing.T, p *Pillar, override *value.Dict) (string, error) {
	t.Helper()
	renderer := &render.Renderer{Grains: value.DictOf("id", "web1")}
	pillar, err := p.Render(t.Context(), PillarRequest{Renderer: renderer, Override: override})
	return value.Repr(pillar), err
}

func TestSourcesAreMergedInOrderUnderTheOverride(t *testing.T) {
	p, _ := pillarOf(t, map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "k: {roots: 1, last: roots, over: roots}"})
	for _, name := range []string{"first", "second"} {
		p.AddSource(PillarSource{Name: name, Read: func(_ context.Context, request PillarRequest, soFar *value.Dict) (*value.Dict, error) {
			saw := request.Renderer.Grains.StringAt("id") + " after " + soFar.DictAt("k").StringAt("last")
			soFar.DictAt("k").Set("roots", "spoilt")
			return value.DictOf("k", value.DictOf("last", name, "over", name, name, saw)), nil
		}})
	}
	got, err := renderFor(t, p, value.DictOf("k", value.DictOf("over", "override")))
	want := "{'k': {'roots': 1, 'last': 'second', 'over': 'override', 'first': 'web1 after roots', 'second': 'web1 after first'}}"
	if got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestHostIsToldOnlyTheNameOfASourceThatFails(t *testing.T) {
	p, _ := pillarOf(t, nil)
	p.AddSource(PillarSource{Name: "vault", Read: func(context.Context, PillarRequest, *value.Dict) (*value.Dict, error) {
		return nil, errors.New("the token s3cret has expired")
	}})
	_, err := renderFor(t, p, nil)
	broken, ok := errors.AsType[*PillarFault](err)
	if !ok || broken.Summary != "The pillar source 'vault' failed." || !strings.Contains(broken.Error(), "has expired") {
		t.Errorf("got %v", err)
	}
}

func TestFilesAreReadAgainUnlessTheyAreKept(t *testing.T) {
	for keep, want := range map[bool]string{false: "{'k': 2}", true: "{'k': 1}"} {
		p, root := pillarOf(t, map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "k: 1"})
		if keep {
			p.KeepFiles()
		}
		_, err := renderFor(t, p, nil)
		if err = errors.Join(err, os.WriteFile(filepath.Join(root, "a.sls"), []byte("k: 2"), 0o666)); err != nil {
			t.Fatal(err)
		}
		if got, err := renderFor(t, p, nil); got != want {
			t.Errorf("kept %t: got %s, %v", keep, got, err)
		}
	}
}

func TestGlobFollowsLinksAndFailsForABrokenOne(t *testing.T) {
	_, elsewhere := pillarOf(t, map[string]string{"init.sls": "b: 2"})
	p, root := pillarOf(t, map[string]string{"top.sls": "base: {'*': ['app.*']}", "app/a.sls": "a: 1", "app/a.old.sls": "a: 0"})
	if err := os.Symlink(elsewhere, filepath.Join(root, "app/b")); err != nil {
		t.Fatal(err)
	}
	if got, err := renderFor(t, p, nil); got != "{'a': 1, 'b': 2}" {
		t.Errorf("got %s, %v", got, err)
	}
	if err := os.Symlink("gone", filepath.Join(root, "app/c.sls")); err != nil {
		t.Fatal(err)
	}
	if _, err := renderFor(t, p, nil); !errors.Is(err, fault.NoSLS) {
		t.Errorf("got %v", err)
	}
}

func TestLastEnvironmentOfEnvOrderWins(t *testing.T) {
	files := map[string]string{
		"top.sls": "{base: {'*': [a]}, dev: {'*': [b]}, prod: {'*': [c]}}",
		"a.sls":   "k: base", "b.sls": "k: dev", "c.sls": "k: prod",
	}
	for want, order := range map[string][]string{"prod": nil, "base": {"dev", "base"}, "dev": {"base", "prod", "dev"}} {
		p, root := pillarOf(t, files)
		p.options.Roots, p.options.EnvOrder = value.DictOf("base", root, "dev", root, "prod", root), order
		if got, err := renderFor(t, p, nil); err != nil || got != "{'k': '"+want+"'}" {
			t.Errorf("env_order %v gives %s, %v; want %s", order, got, err, want)
		}
	}
}
