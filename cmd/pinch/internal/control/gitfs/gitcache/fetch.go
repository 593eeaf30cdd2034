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
		if err := r.fetch(ctx, r.remote.Refspecs...); err != nil {
			return err
		}
		listing, err := r.local(ctx, "", "ls-remote", "--", r.gitDir())
		if err != nil {
			return err
		}
		refs = parseRefs(listing, nil)
		return atomicfile.Write(filepath.Join(r.gitDir(), refsFile), strings.NewReader(listing), 0o600)
	})
	return refs, err
}

// fetch needs the lock.
func (r *Repository) fetch(ctx context.Context, refspecs ...string) error {
	if _, err := r.local(ctx, "", "init", "--quiet", "--bare", "--template="); err != nil {
		return err
	}
	if err := r.removeGitsLocks(); err != nil {
		return err
	}
	// git flushes a pack to the disk but not loose objects, and its housekeeping must end while the lock is held.
	options := []string{"-c", "fetch.unpackLimit=1", "-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false"}
	fetch := []string{"fetch", "--progress", "--quiet", "--force", "--prune", "--update-shallow", "--no-tags", "--no-recurse-submodules", "--", r.remote.URL}
	_, err := r.contact(ctx, slices.Concat(options, fetch, refspecs)...)
	return err
}

// removeGitsLocks clears what a git that was killed has left, which would fail every later fetch.
func (r *Repository) removeGitsLocks() error {
	return filepath.WalkDir(r.gitDir(), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".lock") {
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

// CachedCommit returns the full ID of a commit that the copy has, or "". It contacts nothing, and
// starts no program for a commit that has been pinned before.
func (r *Repository) CachedCommit(ctx context.Context, id string) string {
	id = strings.ToLower(id)
	if full, err := os.ReadFile(r.pinFile(id)); err == nil && len(full) == fullID {
		return string(full)
	}
	if r.cache.ReadOnly || r.CachedRefs() == nil && r.readRefs() == nil {
		return ""
	}
	full, _ := r.local(ctx, "", "rev-parse", "--verify", "--quiet", id+"^{commit}") // It fails for one that is not there.
	return strings.TrimSpace(full)
}

func (r *Repository) pinFile(id string) string { return filepath.Join(r.gitDir(), "pinch-pinned-"+id) }

// Pin returns the full ID of a commit that a setting names, or "" if the remote has none. Only for one that is not cached is the remote contacted.
func (r *Repository) Pin(ctx context.Context, id string) (string, error) {
	id = strings.ToLower(id)
	return r.commits.Get(ctx, id, func() (string, error) {
		full := r.CachedCommit(ctx, id)
		if _, err := os.Stat(r.pinFile(id)); err == nil && full != "" || r.cache.ReadOnly {
			return full, nil
		}
		if full == "" {
			if _, err := r.Refs(ctx); err != nil {
				return "", err
			}
		}
		err := r.locked(ctx, func() error {
			if full = r.CachedCommit(ctx, id); full == "" && len(id) == fullID {
				// No branch or tag leads to it, but many servers hand it out all the same.
				if err := r.fetch(ctx, id); err != nil {
					return err
				}
				full = r.CachedCommit(ctx, id)
			}
			if full == "" {
				return nil
			}
			if _, err := r.local(ctx, "", "update-ref", pinnedPrefix+full, full); err != nil {
				return err
			}
			return atomicfile.Write(r.pinFile(id), strings.NewReader(full), 0o600)
		})
		if err != nil {
			return "", fmt.Errorf("the commit %s could not be fetched from the git remote %s: %w", id, r.Name(), err)
		}
		return full, nil
	})
}

// Lacking returns which of these files, each written COMMIT:PATH, do not exist. It needs no checkout.
func (r *Repository) Lacking(ctx context.Context, files []string) (map[string]bool, error) {
	// A commit never changes, so the last answer holds for as long as the question is the same.
	question, record := strings.Join(files, "\n")+"\n", filepath.Join(r.gitDir(), "pinch-lacking")
	kept, _ := os.ReadFile(record)
	answer, known := strings.CutPrefix(string(kept), shortHash(question)+"\n")
	if !known && !r.cache.ReadOnly {
		var err error
		if answer, err = r.local(ctx, question, "cat-file", "--batch-check", "--follow-symlinks"); err != nil {
			return nil, fmt.Errorf("the git remote %s: %w", r.Name(), err)
		}
		_ = atomicfile.Write(record, strings.NewReader(shortHash(question)+"\n"+answer), 0o600) // Without it, the next job asks again.
	}
	lacking := map[string]bool{}
	for line := range strings.Lines(answer) {
		if file, missing := strings.CutSuffix(line, " missing\n"); missing {
			lacking[file] = true
		}
	}
	return lacking, nil
}
