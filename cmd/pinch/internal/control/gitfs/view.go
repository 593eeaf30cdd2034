package gitfs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"pinch/cmd/pinch/internal/control/gitfs/gitcache"
	"pinch/fileserver"
	"pinch/internal/base/fault"
	"pinch/internal/base/memo"
)

// View is gitfs_remotes at one set of commits. It is a fileserver.Backend.
type View struct {
	trees  *Trees
	cached bool

	names memo.Map[string, []string] // By the saltenv that was asked for.
	parts memo.Map[string, []part]
	// lacksCheckout says that a saltenv was asked for, and was given without one of its commits.
	lacksCheckout atomic.Bool
}

// A part is what one remote gives a saltenv.
type part struct {
	fileserver.Root
	Commit
}

// maxSaltenvs bounds what hosts can have the controller look up and check out by naming saltenvs.
const maxSaltenvs = 256

// isLive reports whether the view knows what the remotes have now, so that what it does not find is not there.
func (v *View) isLive() bool { return !v.cached && !v.trees.cache.ReadOnly }

// Saltenvs returns the sorted names of the saltenvs that the remotes have.
func (v *View) Saltenvs(ctx context.Context) ([]string, error) {
	asked := v.trees.asked()
	return v.names.Get(ctx, asked, func() ([]string, error) {
		names, err := sideBySide(ctx, v.trees.remotes, func(r *remote) (_ []string, err error) {
			refs := r.CachedRefs()
			if !v.cached && (refs == nil || !r.isPinned()) {
				refs, err = r.Refs(ctx)
			}
			names := r.saltenvs(refs)
			if asked != "" && err == nil && !slices.Contains(names, asked) {
				// It may be a commit, a fallback, or a branch that a pinned remote has gained.
				var commit string
				if commit, _, err = v.commitOf(ctx, r, asked); commit != "" && !r.renames(asked) {
					names = append(names, asked)
				}
			}
			return names, err
		})
		slices.Sort(names)
		return slices.Compact(names), err
	})
}

// Roots implements fileserver.Backend.
func (v *View) Roots(ctx context.Context, saltenv string) (roots []fileserver.Root, err error) {
	parts, err := v.partsOf(ctx, saltenv)
	for _, p := range parts {
		roots = append(roots, p.Root)
		if !v.cached {
			v.trees.Note(p.Commit)
		}
	}
	return roots, err
}

// Has reports whether any remote has a saltenv. It checks nothing out.
func (v *View) Has(ctx context.Context, saltenv string) (bool, error) {
	commits, err := sideBySide(ctx, v.trees.remotes, func(r *remote) ([]string, error) {
		commit, _, err := v.commitOf(ctx, r, saltenv)
		return []string{commit}, err
	})
	return strings.Join(commits, "") != "", err
}

// Commits returns those that the saltenvs stand for.
func (v *View) Commits(ctx context.Context, saltenvs []string) (commits []Commit, err error) {
	for _, saltenv := range saltenvs {
		parts, err := v.partsOf(ctx, saltenv)
		if err != nil {
			return nil, err
		}
		for _, p := range parts {
			commits = append(commits, p.Commit)
		}
	}
	return commits, nil
}

func (v *View) partsOf(ctx context.Context, saltenv string) ([]part, error) {
	if v.parts.Len() >= maxSaltenvs && !v.parts.Has(saltenv) {
		return nil, fmt.Errorf("more than the limit of %d saltenvs in one job", maxSaltenvs)
	}
	return v.parts.Get(ctx, saltenv, func() ([]part, error) {
		return sideBySide(ctx, v.trees.remotes, func(r *remote) ([]part, error) { return v.partOf(ctx, r, saltenv) })
	})
}

func (v *View) partOf(ctx context.Context, r *remote, saltenv string) ([]part, error) {
	// As in Salt, the branch behind base is no saltenv of its own, unless another remote makes it one.
	if r.renames(saltenv) {
		if names, err := v.Saltenvs(ctx); !slices.Contains(names, saltenv) {
			return nil, err
		}
	}
	commit, ref, err := v.commitOf(ctx, r, saltenv)
	// Salt says nothing of either slip, and then finds no state of this remote.
	warns := saltenv == "base" && v.isLive() && err == nil && r.exposes(saltenv)
	if commit == "" {
		if warns {
			v.trees.cache.Log.Warn(fmt.Sprintf("the git remote %s gives nothing to the saltenv 'base': %v", r.Name(), noSuchRef(ctx, r.Repository, ref)))
		}
		return nil, err
	}
	root := r.rootOf(saltenv)
	if root.Checkout, err = r.Checkout(ctx, commit, root.Dir, !v.cached); root.Checkout == "" {
		v.lacksCheckout.Store(true)
		return nil, err
	}
	if warns && !hasFolder(root) {
		v.trees.cache.Log.Warn(fmt.Sprintf("the git remote %s gives nothing to the saltenv 'base': %s has no folder %s", r.Name(), ref, root.Dir))
	}
	return []part{{root, Commit{Use: "gitfs", Env: saltenv, Remote: r.Name(), Ref: ref, ID: commit}}}, nil
}

func hasFolder(root fileserver.Root) bool {
	info, err := os.Stat(filepath.Join(root.Checkout, root.Dir))
	return err == nil && info.IsDir()
}

// noSuchRef is for a remote that has been fetched.
func noSuchRef(ctx context.Context, repository *gitcache.Repository, ref string) *fault.Fault {
	missing := fault.Other.Errorf("it has no branch or tag '%s'", ref)
	if refs, _ := repository.Refs(ctx); ref == "master" && refs.Find("main", allRefTypes) != "" {
		missing.Hint = "it has 'main', which the setting base can name"
	}
	return missing
}

// WithFile returns those of the saltenvs in which a remote may have a file. It checks nothing out, so
// that a highstate costs nothing for the many branches and tags that have no top file.
func (v *View) WithFile(ctx context.Context, saltenvs []string, file string) ([]string, error) {
	return sideBySide(ctx, v.trees.remotes, func(r *remote) (with []string, _ error) {
		var candidates, files []string
		pinned := r.isPinned()
		for _, saltenv := range saltenvs {
			path, mounted := r.rootOf(saltenv).Path(file)
			// The branches of a pinned remote would make every highstate contact it.
			if _, configured := r.refOf(saltenv); !mounted || pinned && !configured {
				continue
			}
			commit, _, err := v.commitOf(ctx, r, saltenv)
			if err != nil {
				return nil, err
			} else if commit != "" {
				candidates, files = append(candidates, saltenv), append(files, commit+":"+path)
			}
		}
		if len(files) == 0 {
			return nil, nil
		}
		lacking, err := r.Lacking(ctx, files)
		for i, saltenv := range candidates {
			if !lacking[files[i]] {
				with = append(with, saltenv)
			}
		}
		return with, err
	})
}
