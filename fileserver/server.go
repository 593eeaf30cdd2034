// Package fileserver is the one reader of roots. It serves file_roots to hosts, receives the
// files that they push, and reads pillar_roots for the controller. It writes only in its CacheDir.
//
// A host can read only what the listing of a saltenv names, and a listed file is
// opened through an os.Root, so no request leads out of the roots.
package fileserver

import (
	"context"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/pyre"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

const (
	// anySaltenv is the key of file_roots that serves every saltenv not named there.
	anySaltenv = "__env__"
	// maxTrees bounds how many saltenvs hosts can conjure from anySaltenv.
	maxTrees = 256
)

// Env is one saltenv. Of two files with one name, that in the earlier folder wins.
type Env struct {
	Name string
	Dirs []string
}

// EnvsOf reads a setting such as file_roots, which maps each saltenv to a folder or a list of them.
func EnvsOf(roots *value.Dict) []Env {
	var envs []Env
	for name, dirs := range roots.All() {
		envs = append(envs, Env{Name: value.Str(name), Dirs: value.Strings(value.OneOrMany(dirs))})
	}
	return envs
}

// Config is what a Server serves and accepts.
type Config struct {
	Envs []Env
	// Backend, if set, adds its roots after those of Envs or, with BackendFirst, before them.
	Backend      Backend
	BackendFirst bool
	// IgnoreGlobs and IgnoreRegexes hide files from every host.
	IgnoreGlobs, IgnoreRegexes []string
	// IgnoreSymlinks hides symlinks. StopAtSymlinks lists one to a folder, but nothing in it.
	IgnoreSymlinks, StopAtSymlinks bool
	// FollowOutside also serves what a symlink leads to outside the roots.
	FollowOutside bool
	// ACL maps path globs to the globs of the host IDs that may see those paths.
	// The longest glob that matches a path, or a folder above it, decides. A path
	// that none matches is open to all.
	ACL map[string][]string
	// CacheDir holds the hashes of large files, and pushed files.
	CacheDir string
	// Receive allows pushes, each of at most ReceiveMaxBytes.
	Receive         bool
	ReceiveMaxBytes int64
}

// Server is a file server. It lists a saltenv once, when it is first asked
// for, and serves only the contents that it listed, so make a new Server for each job.
// It is safe for concurrent use.
type Server struct {
	config  Config
	ignored []*pyre.Regexp
	// listsOnly spares a listing the hashes, which only hosts need.
	listsOnly bool
	// only, if set, are the folders at the top that are listed.
	only []string
	// pinned gives the saltenvs with their roots as they were at the first listing.
	pinned func() []Env

	mu    sync.Mutex
	trees map[string]func() *tree
}

// New checks config and returns a Server. It reads no files yet.
func New(config Config) (*Server, error) {
	s := &Server{config: config, trees: map[string]func() *tree{}}
	s.pinned = sync.OnceValue(func() []Env { return pin(config.Envs) })
	var problems *multierror.Error
	for _, pattern := range config.IgnoreRegexes {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			problems = multierror.Append(problems, fmt.Errorf("file_ignore_regex %q: %w", pattern, err))
		}
		s.ignored = append(s.ignored, re)
	}
	return s, problems.ErrorOrNil()
}

// Saltenvs returns the names of the saltenvs, in the order of the Config.
func (s *Server) Saltenvs() []string {
	names := make([]string, len(s.config.Envs))
	for i, env := range s.config.Envs {
		names[i] = env.Name
	}
	return names
}

// ListAhead starts to list a saltenv, and does not wait for that.
func (s *Server) ListAhead(saltenv string) {
	go func() { _, _ = s.tree(context.Background(), saltenv) }() // Whoever asks for the listing gets the error.
}

// For returns the server as the host with this ID sees it.
func (s *Server) For(id string) *View { return &View{server: s, id: id} }

// ForController returns the server without the ACL, which is for hosts.
func (s *Server) ForController() *View { return &View{server: s, unrestricted: true} }

// Only returns a server for these folders at the top of each saltenv. Its listings cost nothing for the rest of the tree, and have no hashes.
func (s *Server) Only(folders ...string) *Server {
	return &Server{config: s.config, ignored: s.ignored, pinned: s.pinned, listsOnly: true, only: folders, trees: map[string]func() *tree{}}
}

// Locate walks the file at path, or the files below that folder, in order: each
// with its path in the saltenv and its path on this machine.
func (s *Server) Locate(saltenv, path string) (iter.Seq2[string, string], error) {
	t, err := s.tree(context.Background(), saltenv)
	if err != nil {
		return nil, err
	}
	if t.places[path] == nil {
		return nil, fmt.Errorf("salt://%s not found in saltenv '%s'", path, saltenv)
	}
	return func(yield func(string, string) bool) {
		start, _ := slices.BinarySearchFunc(t.entries, path, func(e wire.Entry, path string) int { return strings.Compare(e.Path, path) })
		for _, e := range t.entries[start:] {
			if e.Path >= path+"0" { // That is the character after the slash.
				return
			}
			within := e.Path == path || strings.HasPrefix(e.Path, path+"/")
			if within && e.Kind == wire.File && !yield(e.Path, t.places[e.Path].full()) {
				return
			}
		}
	}, nil
}

// rootsOf returns the roots of a saltenv; an unknown one has none.
func rootsOf(envs []Env, saltenv string) []string {
	named := func(name string) int {
		return slices.IndexFunc(envs, func(env Env) bool { return env.Name == name })
	}
	if i := named(saltenv); i >= 0 {
		return envs[i].Dirs
	}
	i := named(anySaltenv)
	if i < 0 || !isPlainName(saltenv) {
		return nil
	}
	var dirs []string
	for _, dir := range envs[i].Dirs {
		dirs = append(dirs, strings.ReplaceAll(dir, anySaltenv, saltenv))
	}
	return dirs
}

// pin resolves the symlinks in all roots at once. A release that swaps one
// later must not reach the job through a saltenv that it has yet to list.
func pin(envs []Env) []Env {
	pinned := make([]Env, len(envs))
	for i, env := range envs {
		pinned[i].Name = env.Name
		for _, dir := range env.Dirs {
			fixed := dir
			for env.Name == anySaltenv && strings.Contains(fixed, anySaltenv) {
				fixed = filepath.Dir(fixed)
			}
			rest, _ := filepath.Rel(fixed, dir) // The one is within the other.
			for _, resolved := range realDirs([]string{fixed}) {
				pinned[i].Dirs = append(pinned[i].Dirs, filepath.Join(resolved, rest))
			}
		}
	}
	return pinned
}

func isPlainName(name string) bool {
	return filepath.IsLocal(name) && name != "." && len(name) < 256 && !strings.ContainsAny(name, "/\x00")
}

// lists reports whether a name at the top of a saltenv is listed.
func (s *Server) lists(name string) bool { return s.only == nil || slices.Contains(s.only, name) }

func (s *Server) tree(ctx context.Context, saltenv string) (_ *tree, err error) {
	dirs := rootsOf(s.pinned(), saltenv)
	var more []Root
	if s.config.Backend != nil {
		if more, err = s.config.Backend.Roots(ctx, saltenv); err != nil {
			return nil, err
		}
	}
	if len(dirs)+len(more) == 0 {
		return &tree{}, nil
	}
	s.mu.Lock()
	load, ok := s.trees[saltenv]
	if !ok && len(s.trees) < maxTrees {
		load = sync.OnceValue(func() *tree { return s.walk(dirs, more) })
		s.trees[saltenv] = load
	}
	s.mu.Unlock()
	if load == nil {
		return nil, fmt.Errorf("more than the limit of %d saltenvs in one job", maxTrees)
	}
	return load(), nil
}

func (s *Server) isIgnored(path string) bool {
	for _, glob := range s.config.IgnoreGlobs {
		if fnmatch.Match(glob, path) {
			return true
		}
	}
	for _, re := range s.ignored {
		// A pattern that runs out of time hides the file: that is the safe side.
		if match, err := re.Search(path); match != nil || err != nil {
			return true
		}
	}
	return false
}
