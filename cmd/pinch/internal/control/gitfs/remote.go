package gitfs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/gitfs/gitcache"
	"pinch/fileserver"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/pyre"
	"pinch/internal/lang/value"
)

// remoteSettings are what may stand under one of gitfs_remotes.
type remoteSettings struct {
	anyRemote
	Saltenvs  value.Value `arg:"saltenv"`
	Allowed   []string    `arg:"saltenv_whitelist,alias=env_whitelist"`
	Denied    []string    `arg:"saltenv_blacklist,alias=env_blacklist"`
	RefTypes  []string    `arg:"ref_types"`
	NoMapping bool        `arg:"disable_saltenv_mapping"`
}

// A remote is one of gitfs_remotes. It says which of its commits a saltenv is.
type remote struct {
	remoteSettings
	*gitcache.Repository
	envs           map[string]envSettings
	allows, denies func(saltenv string) bool
}

var allRefTypes = []string{gitcache.Branch, gitcache.Tag, gitcache.SHA}

func (t *Trees) newRemote(url string, own *value.Dict, general map[string]envSettings) (*remote, error) {
	settings, err := fill[remoteSettings](t.opts, "gitfs_", own)
	if err != nil {
		return nil, err
	}
	r := &remote{remoteSettings: settings, allows: anyOf(settings.Allowed), denies: anyOf(settings.Denied)}
	if r.envs, err = envsOf(r.Saltenvs, general); err != nil {
		return nil, fmt.Errorf("saltenv: %w", err)
	}
	// As in Salt, only a remote's own ref for base replaces its base.
	if own := r.envs["base"].Ref; own != general["base"].Ref {
		r.Base = own
	}
	if len(r.RefTypes) == 0 {
		r.RefTypes = slices.Clone(allRefTypes)
	}
	for i, kind := range r.RefTypes {
		if r.RefTypes[i] = strings.ToLower(kind); !slices.Contains(allRefTypes, r.RefTypes[i]) {
			return nil, fmt.Errorf("ref_types: %s is none of %s", kind, strings.Join(allRefTypes, ", "))
		}
	}
	r.Repository, err = r.open(t.cache, url)
	return r, err
}

// anyOf returns a test for a list, each of whose items is a glob or a regular expression for a whole name.
func anyOf(patterns []string) func(name string) bool {
	var expressions []*pyre.Regexp
	for _, pattern := range patterns {
		if re, err := pyre.Compile(`\A`+pattern+`\Z`, 0); err == nil { // Otherwise it is only a glob.
			expressions = append(expressions, re)
		}
	}
	return func(name string) bool {
		isFound := func(re *pyre.Regexp) bool {
			found, _ := re.Search(name)
			return found != nil
		}
		return slices.ContainsFunc(patterns, func(glob string) bool { return fnmatch.Match(glob, name) }) || slices.ContainsFunc(expressions, isFound)
	}
}

func (r *remote) exposes(saltenv string) bool {
	return !r.denies(saltenv) && (len(r.Allowed) == 0 || r.allows(saltenv))
}

// refOf returns the name of a saltenv's branch, tag or commit, or "". configured says that a setting gives it.
func (r *remote) refOf(saltenv string) (ref string, configured bool) {
	switch {
	case !r.exposes(saltenv):
		return "", false
	case r.AllSaltenvs != "":
		return r.AllSaltenvs, true
	case saltenv == "base":
		return r.Base, true
	case r.envs[saltenv].Ref != "" || r.NoMapping:
		return r.envs[saltenv].Ref, true
	}
	return saltenv, false
}

// rootOf returns a saltenv's root, which lacks its Checkout.
func (r *remote) rootOf(saltenv string) fileserver.Root {
	own := r.envs[saltenv]
	return fileserver.Root{Dir: own.Root.Or(r.Root), Mountpoint: own.Mountpoint.Or(r.Mountpoint)}
}

// mayBeCommit reports whether a ref could be a commit's ID.
func (r *remote) mayBeCommit(ref string) bool {
	return gitcache.IsCommitID(ref) && slices.Contains(r.RefTypes, gitcache.SHA)
}

// isPinned reports whether the remote's base is a commit, so that most jobs need not contact it.
func (r *remote) isPinned() bool {
	base := cmp.Or(r.AllSaltenvs, r.Base)
	return r.mayBeCommit(base) && (gitcache.IsFullID(base) || r.Pinned(base) != "")
}

// named returns the saltenvs that the remote's settings name outright.
func (r *remote) named() []string {
	names := slices.Sorted(maps.Keys(r.envs))
	for _, pattern := range r.Allowed {
		if !strings.ContainsAny(pattern, `*?[\|(^$+{`) {
			names = append(names, pattern)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !r.exposes(name) })
}

// renames reports whether a setting serves a ref as a saltenv of another name.
func (r *remote) renames(ref string) bool {
	if _, configured := r.refOf(ref); configured || gitcache.IsCommitID(ref) {
		return false
	}
	return ref == r.Base || slices.ContainsFunc(slices.Collect(maps.Values(r.envs)), func(env envSettings) bool { return env.Ref == ref })
}

// saltenvs returns the names under which these refs are served.
func (r *remote) saltenvs(refs gitcache.Refs) (names []string) {
	for name, env := range r.envs {
		if env.Ref != "" {
			names = append(names, name)
		}
	}
	if gitcache.IsCommitID(r.Base) || refs.Find(r.Base, r.RefTypes) != "" {
		names = append(names, "base")
	}
	for _, ref := range refs.Names(r.RefTypes) {
		if !r.NoMapping && ref != r.Base && !r.renames(ref) {
			names = append(names, ref)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !r.exposes(name) })
}

// commitOf returns a saltenv's commit and the ref that led to it, or two empty texts.
func (v *View) commitOf(ctx context.Context, r *remote, saltenv string) (commit, ref string, err error) {
	ref, configured := r.refOf(saltenv)
	if ref == "" {
		return "", "", nil
	}
	commit, err = v.resolve(ctx, r, ref, configured, configured || v.trees.asked() == saltenv)
	if commit == "" && err == nil && r.Fallback != "" {
		ref = r.Fallback
		commit, err = v.resolve(ctx, r, ref, true, true)
	}
	if commit == "" && err == nil && configured && r.mayBeCommit(ref) && v.isLive() {
		err = fmt.Errorf("the git remote %s has no commit %s", r.Name(), ref)
	}
	return commit, ref, err
}

// resolve contacts a pinned remote only for a ref that is wanted by name, or that it is known to have.
func (v *View) resolve(ctx context.Context, r *remote, ref string, configured, wanted bool) (commit string, err error) {
	if configured && r.mayBeCommit(ref) {
		if commit = r.Pinned(ref); !v.cached {
			commit, err = r.Pin(ctx, ref)
		}
		if commit != "" || err != nil {
			return commit, err
		}
	}
	refs := r.CachedRefs()
	if !v.cached && (wanted || !r.isPinned() || refs.Find(ref, r.RefTypes) != "") {
		if refs, err = r.Refs(ctx); err != nil {
			return "", err
		}
	}
	if commit = refs.Find(ref, r.RefTypes); commit == "" && !configured && r.mayBeCommit(ref) {
		return r.Commit(ctx, ref)
	}
	return commit, nil
}
