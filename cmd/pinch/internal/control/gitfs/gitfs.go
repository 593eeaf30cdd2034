// Package gitfs gives one job its state trees and pillars from git: it reads Salt's settings for gitfs and
// git_pillar, and says which commits they mean. It touches remotes and cachedir through gitcache.
package gitfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/gitfs/gitcache"
	"pinch/cmd/pinch/internal/control/sdb"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/salt/sdburi"
)

// Trees are the remotes of one job. It is safe for concurrent use.
type Trees struct {
	options options
	opts    *value.Dict
	cache   *gitcache.Cache
	remotes []*remote
	pillars sync.Map // Of *fileserver.Private, by its environment and roots.
	// Current fetches the remotes when it is first asked. Cached goes by what the last job fetched, and contacts nothing.
	Current, Cached *View

	mu       sync.Mutex
	askedFor string
	used     []Commit
}

// New checks the settings of gitfs. It reads nothing yet. In a check nothing is ever fetched or written.
func New(cfg *config.Config, store *sdb.Store, log *slog.Logger) (*Trees, error) {
	t := &Trees{options: config.Read[options](cfg), opts: cfg.Opts}
	t.cache = &gitcache.Cache{
		Dir: filepath.Join(cfg.CacheDir(), "git"), Silence: t.options.Timeout, AllowStale: t.options.AllowStale,
		ReadOnly: store.Role() == role.Check, Log: log,
		Resolve: func(ctx context.Context, written string) (string, error) {
			uri, isURI := sdburi.Parse(written)
			if !isURI {
				return written, nil
			}
			v, err := store.Get(ctx, uri, nil)
			if v == nil {
				return "", fmt.Errorf("%s: %w", uri, cmp.Or(err, errors.New("it has no value")))
			}
			return value.Str(v), nil
		},
	}
	t.Current, t.Cached = &View{trees: t}, &View{trees: t, cached: true}
	if slices.ContainsFunc(t.options.Backends, isGit) {
		return t, t.readRemotes()
	}
	return t, nil
}

func isGit(backend string) bool { return backend == "gitfs" || backend == "git" }

// Serves reports whether any file comes from git.
func (t *Trees) Serves() bool { return len(t.remotes) > 0 }

// IsCached reports whether every remote has been fetched before.
func (t *Trees) IsCached() bool {
	return !slices.ContainsFunc(t.remotes, func(r *remote) bool { return r.CachedRefs() == nil })
}

// Order says whether file_roots are served and, if so, whether a file from git wins over theirs.
func (t *Trees) Order() (withRoots, gitFirst bool) {
	backends := t.options.Backends
	return len(backends) == 0 || slices.Contains(backends, "roots"), len(backends) > 0 && isGit(backends[0])
}

// Named returns the saltenvs that the settings name outright, as opposed to those that anyone can make by pushing a branch.
func (t *Trees) Named() (saltenvs []string) {
	for _, r := range t.remotes {
		saltenvs = append(saltenvs, r.named()...)
	}
	slices.Sort(saltenvs)
	return slices.Compact(saltenvs)
}

// Expect takes the saltenv of the operator's command or settings. Even a pinned remote is asked whether it has that.
func (t *Trees) Expect(saltenv string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.askedFor = saltenv
}

func (t *Trees) asked() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.askedFor
}

// Commit is one that a job has used.
type Commit struct {
	// Use is "gitfs" or "git_pillar", and Env the saltenv or pillarenv.
	Use, Env        string
	Remote, Ref, ID string
}

// Used returns the commits that the job has used so far, as the history has them.
func (t *Trees) Used() *value.List {
	t.mu.Lock()
	defer t.mu.Unlock()
	list := value.NewList()
	for _, c := range t.used {
		list.Append(value.DictOf("use", c.Use, "env", c.Env, "remote", c.Remote, "ref", c.Ref, "commit", c.ID))
	}
	return list
}

// Note adds to what Used returns.
func (t *Trees) Note(commits ...Commit) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, commit := range commits {
		if !slices.Contains(t.used, commit) {
			t.used = append(t.used, commit)
		}
	}
}

// sideBySide does work for all remotes at once, and returns what it gave in their order.
func sideBySide[R, T any](ctx context.Context, remotes []R, work func(R) ([]T, error)) ([]T, error) {
	parts, problems := make([][]T, len(remotes)), make([]error, len(remotes))
	var running sync.WaitGroup
	for i, r := range remotes {
		running.Go(func() { parts[i], problems[i] = work(r) })
	}
	running.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// Two entries of one repository fail alike.
	problems = slices.CompactFunc(slices.DeleteFunc(problems, func(err error) bool { return err == nil }), errors.Is)
	return slices.Concat(parts...), errors.Join(problems...)
}
