package wrappers

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

const anyEnv = "__env__"

// pillarRoots reads pillar files. No host is served them, so symlinks are
// followed wherever they lead; but a name may be built from a host's grains, so
// it cannot leave the roots by itself.
type pillarRoots struct {
	dirs *value.Dict
	// kept, if set, has the text of each file that has been read, by its path.
	kept *sync.Map
}

// readFile gives a later host what the first one got.
func (p *pillarRoots) readFile(path string) (string, error) {
	if text, found := p.keptText(path); found {
		return text, nil
	}
	content, err := os.ReadFile(path)
	if err != nil || p.kept == nil {
		return string(content), err
	}
	text, _ := p.kept.LoadOrStore(path, string(content))
	return text.(string), nil
}

func (p *pillarRoots) keptText(path string) (string, bool) {
	if p.kept == nil {
		return "", false
	}
	stored, _ := p.kept.Load(path)
	text, found := stored.(string)
	return text, found
}

func (p *pillarRoots) names() []string {
	names := []string{"base"}
	for _, name := range value.Strings(p.dirs.Keys()) {
		if name != "base" && name != anyEnv {
			names = append(names, name)
		}
	}
	return names
}

func (p *pillarRoots) of(env string) []string {
	if p.dirs.Has(env) {
		return value.Strings(value.OneOrMany(p.dirs.At(env)))
	}
	var dirs []string
	for _, dir := range value.Strings(value.OneOrMany(p.dirs.At(anyEnv))) {
		if filepath.IsLocal(env) && !strings.Contains(env, "/") {
			dirs = append(dirs, strings.ReplaceAll(dir, anyEnv, env))
		}
	}
	return dirs
}

func (p *pillarRoots) read(env, path string) (local, text string, err error) {
	for _, dir := range p.of(env) {
		if !filepath.IsLocal(path) {
			break
		}
		local = filepath.Join(dir, path)
		content, err := p.readFile(local)
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.EISDIR) {
			return local, content, err
		}
	}
	return "", "", &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
}

// ReadTemplate implements render.Files.
func (p *pillarRoots) ReadTemplate(_ context.Context, env, path string) (string, error) {
	_, text, err := p.read(env, strings.TrimLeft(path, "/"))
	return text, err
}

// locate returns the path of an SLS: a/b.sls if there is one, or else a/b/init.sls.
func (p *pillarRoots) locate(env, sls string) string {
	base := strings.ReplaceAll(sls, ".", "/")
	for _, dir := range p.of(env) {
		file := filepath.Join(dir, base+".sls")
		_, kept := p.keptText(file)
		if _, err := os.Stat(file); err == nil || kept {
			return base + ".sls"
		}
	}
	return base + "/init.sls"
}

func (p *pillarRoots) has(env, sls string) bool {
	_, _, err := p.read(env, p.locate(env, sls))
	return !errors.Is(err, fs.ErrNotExist)
}

// expand returns the SLS names that a glob matches; a name that is no glob, or matches nothing, is returned itself.
func (p *pillarRoots) expand(env, pattern string) []string {
	var names []string
	if strings.ContainsAny(pattern, "*?[") {
		for _, dir := range p.of(env) {
			names = appendStates(names, dir, "")
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !fnmatch.Match(pattern, name) })
	if len(names) == 0 {
		return []string{pattern}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func appendStates(names []string, dir, prefix string) []string {
	// A symlink that loops ends in an error from the system after some forty rounds.
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		name, isSLS := strings.CutSuffix(e.Name(), ".sls")
		switch {
		case strings.Contains(name, "."):
		case isSLS:
			names = append(names, strings.TrimSuffix(prefix+name, ".init"))
		case !e.Type().IsRegular():
			names = appendStates(names, filepath.Join(dir, name), prefix+name+".")
		}
	}
	return names
}
