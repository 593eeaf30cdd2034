package gitcache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"pinch/internal/platform/atomicfile"
	"pinch/internal/platform/program"
)

// refsFile has what the last fetch left, so that a job which finds nothing new needs no second git.
const refsFile = "pinch-refs"

// CachedRefs returns the refs as they were when this job first looked. It starts no program.
func (r *Repository) CachedRefs() Refs { return r.cachedRefs() }

func (r *Repository) readRefs() Refs {
	listing, err := os.ReadFile(filepath.Join(r.gitDir(), refsFile))
	if err != nil {
		return nil // The next fetch writes it, or says what is wrong.
	}
	return parseRefs(string(listing), nil)
}

// Refs returns the remote's refs, whose commits are then in the copy. Every call gives the first one's answer.
func (r *Repository) Refs(ctx context.Context) (Refs, error) {
	if r.cache.ReadOnly {
		return r.CachedRefs(), nil
	}
	return r.refs.Get(ctx, struct{}{}, func() (Refs, error) {
		refs, err := r.update(ctx)
		if err == nil {
			return refs, nil
		}
		err = fmt.Errorf("the git remote %s could not be fetched: %w", r.Name(), err)
		if !r.cache.AllowStale || r.CachedRefs() == nil || ctx.Err() != nil {
			return nil, err
		}
		r.cache.Log.Warn(err.Error() + "; what is cached of it is used, as git_allow_stale says")
		return r.CachedRefs(), nil
	})
}

func (r *Repository) update(ctx context.Context) (refs Refs, err error) {
	var wanted Refs
	if cached := r.CachedRefs(); cached != nil {
		args := []string{"ls-remote"}
		if slices.Equal(r.remote.Refspecs, usualRefspecs) {
			args = append(args, "--heads", "--tags")
		}
		listing, err := r.contact(ctx, append(args, "--", r.remote.URL)...)
		if err != nil {
			return nil, err
		}
		if wanted = parseRefs(listing, r.remote.Refspecs); maps.Equal(wanted, cached) {
			return cached, nil
		}
	}
	err = r.locked(ctx, func() error {
		if refs = r.readRefs(); wanted != nil && refs != nil && maps.Equal(refs, wanted) {
			return nil // Another job has just fetched them.
		}
		return r.healing(ctx, func() (err error) {
			refs, err = r.fetchAll(ctx)
			return err
		})
	})
	return refs, err
}

// fetchAll needs the lock.
func (r *Repository) fetchAll(ctx context.Context) (Refs, error) {
	if err := r.fetch(ctx, r.remote.Refspecs...); err != nil {
		return nil, err
	}
	listing, err := r.local(ctx, "", "ls-remote", "--", r.gitDir())
	if err != nil {
		return nil, err
	}
	return parseRefs(listing, nil), atomicfile.Write(filepath.Join(r.gitDir(), refsFile), strings.NewReader(listing), 0o600)
}

// healing does work again on a new copy, if it fails and git finds the old one damaged. It needs the lock.
func (r *Repository) healing(ctx context.Context, work func() error) error {
	err := work()
	if err == nil || r.readRefs() == nil {
		return err
	}
	if _, damage := r.local(ctx, "", "fsck", "--connectivity-only", "--no-dangling"); !errors.As(damage, new(*program.Failure)) {
		return err
	}
	r.cache.Log.Warn("the cached copy of the git remote " + r.Name() + " is damaged, and is fetched anew")
	if err := os.RemoveAll(r.gitDir()); err != nil {
		return err
	}
	if _, err := r.fetchAll(ctx); err != nil {
		return err
	}
	return work()
}

// fetch needs the lock.
func (r *Repository) fetch(ctx context.Context, refspecs ...string) error {
	if _, err := r.local(ctx, "", "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	if err := r.removeLeftovers(); err != nil {
		return err
	}
	// git flushes a pack to the disk but not loose objects, and its housekeeping must end while the lock is held.
	options := []string{"-c", "fetch.unpackLimit=1", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"}
	fetch := []string{"fetch", "--progress", "--quiet", "--force", "--prune", "--update-shallow", "--no-tags", "--no-recurse-submodules", "--", r.remote.URL}
	_, err := r.contact(ctx, slices.Concat(options, fetch, refspecs)...)
	return err
}

// removeLeftovers clears what a git that was killed has left: its locks would fail every later fetch.
func (r *Repository) removeLeftovers() error {
	unfinishedPacks := filepath.Join(r.gitDir(), "objects", "pack", "tmp_")
	return filepath.WalkDir(r.gitDir(), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && (strings.HasSuffix(path, ".lock") || strings.HasPrefix(path, unfinishedPacks)) {
			return os.Remove(path)
		}
		return err
	})
}

// locked does work while no other job changes the copy. The kernel drops the lock of one that is killed.
func (r *Repository) locked(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(r.dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return work()
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("cannot lock %s: %w", lock.Name(), err)
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
