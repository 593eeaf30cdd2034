package wrappers

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"pinch/fileserver"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/proto/wire"
	"pinch/wrappers/internal/sops"
)

// pillarRoots finds SLS files by their names.
type pillarRoots struct {
	*fileserver.Private
	sops   *sops.Files
	listed map[string]*slsNames // By environment.
}

// slsNames are those of one environment.
type slsNames struct {
	globs *fnmatch.Index
	hints *suggest.Index
}

// names returns the environments whose top files count, base first.
func (p pillarRoots) names() []string {
	others := slices.DeleteFunc(p.Saltenvs(), func(name string) bool { return name == "base" || name == "__env__" })
	return append([]string{"base"}, others...)
}

// ReadTemplate implements render.Files.
func (p pillarRoots) ReadTemplate(ctx context.Context, env, path string) (string, error) {
	_, text, err := p.ReadFile(env, strings.TrimLeft(path, "/"))
	if err != nil {
		return "", err
	}
	data, encrypted, err := p.sops.Decrypt(ctx, path, text, false)
	if encrypted && err == nil {
		text = sops.AsTemplate(data)
	}
	return text, err
}

func (p pillarRoots) hasFile(env, path string) bool {
	_, _, err := p.ReadFile(env, path)
	return !errors.Is(err, fs.ErrNotExist)
}

// locate returns the path of an SLS: a/b.sls if there is one, or else a/b/init.sls.
func (p pillarRoots) locate(env, sls string) string {
	base := strings.ReplaceAll(sls, ".", "/")
	if p.hasFile(env, base+".sls") {
		return base + ".sls"
	}
	return base + "/init.sls"
}

func (p pillarRoots) has(env, sls string) bool { return p.hasFile(env, p.locate(env, sls)) }

// expand returns the SLS names that a glob matches; a name that is no glob, or matches nothing, is returned itself.
func (p pillarRoots) expand(ctx context.Context, env, pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	if names := p.slsNames(ctx, env).globs.Filter(pattern); len(names) > 0 {
		return names
	}
	return []string{pattern}
}

func (p pillarRoots) slsNames(ctx context.Context, env string) *slsNames {
	if names := p.listed[env]; names != nil {
		return names
	}
	listed, _ := p.For("").List(ctx, env) // Without a listing a pattern is reported as not found.
	entries := slices.Clone(listed)
	for i, e := range entries {
		if e.Kind == wire.Dangling {
			entries[i].Kind = wire.File // A broken link to a pillar file must fail, and not be passed over.
		}
	}
	names := wire.SLSNames(entries)
	p.listed[env] = &slsNames{fnmatch.NewIndex(names), suggest.NewIndex(names)}
	return p.listed[env]
}
