package gitfs

import (
	"context"

	"pinch/internal/base/fault"
)

// Unused returns a warning if there are gitfs_remotes that fileserver_backend leaves out.
func (t *Trees) Unused() error {
	if t.Serves() || len(t.options.Remotes.Value) == 0 {
		return nil
	}
	return t.options.Remotes.Origin.Errorf("gitfs_remotes has no effect, since fileserver_backend does not list gitfs")
}

// Unfetched says, for a check, what it goes by for each remote. One whose pinned commit is cached needs no word.
func (t *Trees) Unfetched(ctx context.Context) (notes []error) {
	for _, r := range t.remotes {
		parts, _ := t.Current.partOf(ctx, r, "base") // Nothing that a check does here can fail.
		what := "so its files were not judged"
		if len(parts) > 0 {
			what = "so it was judged as the last job fetched it, at " + parts[0].ID
		}
		if len(parts) == 0 || !r.isPinned() {
			notes = append(notes, fault.NeedsHost.Errorf("the git remote %s is not fetched by a check, %s", r.Name(), what).At(t.options.Remotes.Origin))
		}
	}
	return notes
}

// WasWhole reports whether the cache had all that a check has asked for so far.
func (t *Trees) WasWhole() bool { return t.IsCached() && !t.Current.lacksCheckout.Load() }
