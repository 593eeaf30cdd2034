package gitfs

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"pinch/cmd/pinch/internal/control/gitfs/gitcache"
	"pinch/fileserver"
	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
)

// anyEnv is the branch of a remote that follows the job's pillarenv.
const anyEnv = "__env__"

// pillarSettings are what may stand under one remote of the ext_pillar git.
type pillarSettings struct {
	anyRemote
	Env string `arg:"env"`
}

// A pillarRemote is one of those, as it is for one host.
type pillarRemote struct {
	pillarSettings
	*gitcache.Repository
	ref string
	// follows says that the ref is the environment that was asked for.
	follows bool
}

// Environments are what a pillar is asked for. Either may be empty.
type Environments struct {
	Saltenv, Pillarenv string
	// Trusts reports whether the operator's command or settings name an environment.
	Trusts func(name string) bool
}

// PillarTree is the roots of one entry's top file.
type PillarTree struct {
	Remote, Env string
	Files       *fileserver.Private
}

// PillarRoots returns, in order, the roots of each top file that the entries of an ext_pillar git give a host.
// Its own remote comes first in each, and the others are there to be included from.
func (t *Trees) PillarRoots(ctx context.Context, entries []value.Value, asked Environments) (all []PillarTree, err error) {
	parts, err := t.pillarParts(ctx, entries, asked)
	if err != nil {
		return nil, err
	}
	for i, own := range parts {
		t.Note(own.Commit)
		roots := []fileserver.Root{own.Root}
		for j, other := range parts {
			if t.options.PillarIncludes && j != i && other.Env == own.Env {
				roots = append(roots, other.Root)
			}
		}
		if own.Mountpoint == "" { // One that is mounted has no top file of its own.
			shared, _ := t.pillars.LoadOrStore(fmt.Sprintf("%q", []any{own.Env, roots}), fileserver.NewPrivateOf(own.Env, roots))
			all = append(all, PillarTree{own.Remote, own.Env, shared.(*fileserver.Private)})
		}
	}
	return all, nil
}

// FetchPillars does the slow part of PillarRoots, which then reports what has failed.
func (t *Trees) FetchPillars(ctx context.Context, entries []value.Value, asked Environments) {
	_, _ = t.pillarParts(ctx, entries, asked)
}

func (t *Trees) pillarParts(ctx context.Context, entries []value.Value, asked Environments) ([]part, error) {
	var remotes []*pillarRemote
	for _, entry := range entries {
		r, err := t.newPillarRemote(entry, asked)
		if err != nil {
			return nil, err
		}
		if asked.Pillarenv == "" || asked.Pillarenv == r.Env {
			remotes = append(remotes, r)
		}
	}
	if t.cache.ReadOnly && len(remotes) > 0 {
		return nil, role.Check.Reach("ext_pillar git")
	}
	return sideBySide(ctx, remotes, func(r *pillarRemote) ([]part, error) { return r.checkOut(ctx) })
}

func (t *Trees) newPillarRemote(entry value.Value, asked Environments) (*pillarRemote, error) {
	text, own, _, err := entryOf(entry)
	r, url := &pillarRemote{ref: t.options.PillarBranch}, text
	if words := strings.Fields(text); len(words) > 1 {
		r.ref, url = words[0], strings.TrimSpace(strings.TrimPrefix(text, words[0]))
	}
	if err == nil {
		r.pillarSettings, err = fill[pillarSettings](t.opts, "git_pillar_", own)
	}
	if err == nil {
		r.Repository, err = r.open(t.cache, url)
	}
	if err != nil {
		return nil, inEntry(fault.Place{}, "remote", url, err)
	}
	wanted := cmp.Or(asked.Pillarenv, asked.Saltenv, "base")
	if (r.ref == anyEnv || r.Env == anyEnv) && !asked.Trusts(wanted) {
		refusal := fault.Other.Errorf("%s is not rendered for '%s', since neither the command nor the settings name that environment", r.Name(), wanted)
		return nil, refusal.WithHint("if it is meant, give the job pillarenv=" + wanted)
	}
	switch {
	case r.ref != anyEnv:
	case r.AllSaltenvs != "":
		r.ref, r.Env = r.AllSaltenvs, wanted
	case wanted == "base":
		r.ref, r.follows = r.Base, true
	default:
		r.ref, r.follows = wanted, true
	}
	switch {
	case r.Env == anyEnv:
		r.Env = cmp.Or(asked.Pillarenv, asked.Saltenv, r.Base)
	case r.Env == "" && r.ref == r.Base:
		r.Env = "base"
	case r.Env == "":
		r.Env = r.ref
	}
	return r, nil
}

// checkOut fails for a branch or a root that is not there, where Salt goes on without that part of the pillar.
func (r *pillarRemote) checkOut(ctx context.Context) ([]part, error) {
	ref := r.ref
	commit, err := r.resolve(ctx, ref)
	if commit == "" && err == nil && r.Fallback != "" {
		ref = r.Fallback
		commit, err = r.resolve(ctx, ref)
	}
	if err != nil {
		return nil, err
	} else if commit == "" {
		missing := noSuchRef(ctx, r.Repository, ref)
		if r.follows && missing.Hint == "" {
			missing.Hint = "the setting fallback names a branch for such environments"
		}
		return nil, fmt.Errorf("the git remote %s: %w", r.Name(), missing)
	}
	root := fileserver.Root{Dir: r.Root, Mountpoint: r.Mountpoint}
	if root.Checkout, err = r.Checkout(ctx, commit, r.Root, true); err != nil {
		return nil, err
	}
	if !hasFolder(root) {
		return nil, fmt.Errorf("the git remote %s: %s has no folder %s", r.Name(), ref, r.Root)
	}
	return []part{{root, Commit{Use: "git_pillar", Env: r.Env, Remote: r.Name(), Ref: ref, ID: commit}}}, nil
}

func (r *pillarRemote) resolve(ctx context.Context, ref string) (string, error) {
	if gitcache.IsCommitID(ref) {
		if commit, err := r.Pin(ctx, ref); commit != "" || err != nil {
			return commit, err
		}
	}
	refs, err := r.Refs(ctx)
	return refs.Find(ref, allRefTypes), err
}
