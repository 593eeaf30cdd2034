package gitcache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/internal/platform/atomicfile"
)

// Pinned returns the full ID of a commit that Pin has found for an earlier job, or "". It starts no program.
func (r *Repository) Pinned(id string) string {
	full, _ := os.ReadFile(r.pinFile(id)) // Most names have none.
	if !IsFullID(string(full)) {
		return ""
	}
	return string(full)
}

func (r *Repository) pinFile(id string) string {
	return filepath.Join(r.gitDir(), "pinch-pinned-"+shortHash(strings.ToLower(id)))
}

// Commit returns the full ID of the one commit in the copy whose ID starts so, or "". It contacts nothing.
func (r *Repository) Commit(ctx context.Context, id string) (string, error) {
	if full := r.Pinned(id); full != "" || r.cache.ReadOnly || r.readRefs() == nil {
		return full, nil
	}
	// Unlike git's usual way to read a name, this does not take a tag that is named so.
	objects, err := r.local(ctx, "", "rev-parse", "--disambiguate="+strings.ToLower(id))
	if objects == "" || err != nil {
		return "", err
	}
	found, err := r.local(ctx, strings.ReplaceAll(objects, "\n", "^{commit}\n"), "cat-file", "--batch-check=%(objectname)")
	commits := slices.DeleteFunc(strings.Split(found, "\n"), func(line string) bool { return !IsFullID(line) })
	if len(commits) > 1 {
		return "", fmt.Errorf("%d commits of the git remote %s start with %s; write the whole ID", len(commits), r.Name(), id)
	}
	return strings.Join(commits, ""), err
}

// Pin returns the full ID of a commit that a setting names, or "" if the remote has none. Only for one that is not cached is the remote contacted.
func (r *Repository) Pin(ctx context.Context, id string) (string, error) {
	return r.commits.Get(ctx, id, func() (string, error) {
		if full := r.Pinned(id); full != "" || r.cache.ReadOnly {
			return full, nil
		}
		full, err := r.find(ctx, id)
		if full == "" || err != nil {
			return "", err
		}
		if r.readRefs().Find(id, []string{Branch, Tag}) != "" {
			return "", fmt.Errorf("%s is both a commit of the git remote %s and a branch or tag; write the whole ID of the commit that is meant", id, r.Name())
		}
		return full, r.locked(ctx, func() error {
			if _, err := r.local(ctx, "", "update-ref", pinnedPrefix+full, full); err != nil {
				return err
			}
			return atomicfile.Write(r.pinFile(id), strings.NewReader(full), 0o600)
		})
	})
}

// find looks for a commit in the copy, then among the remote's branches and tags, and then asks for it by its ID.
func (r *Repository) find(ctx context.Context, id string) (string, error) {
	if full, _ := r.Commit(ctx, id); full != "" { // If the copy is damaged, the fetch may mend it.
		return full, nil
	}
	if _, err := r.Refs(ctx); err != nil {
		return "", err
	}
	if full, err := r.Commit(ctx, id); full != "" || err != nil || !IsFullID(id) {
		return full, err
	}
	if err := r.locked(ctx, func() error { return r.fetch(ctx, id) }); err != nil {
		return "", fmt.Errorf("the commit %s could not be fetched from the git remote %s: %w", id, r.Name(), err)
	}
	return r.Commit(ctx, id)
}

// Lacking returns which of these files, each written COMMIT:PATH, do not exist. It needs no checkout.
func (r *Repository) Lacking(ctx context.Context, files []string) (map[string]bool, error) {
	// A commit never changes, so the last answer holds for as long as the question is the same.
	question, record := shortHash(files...)+"\n", filepath.Join(r.gitDir(), "pinch-lacking")
	kept, _ := os.ReadFile(record)
	answer, known := strings.CutPrefix(string(kept), question)
	if !known && !r.cache.ReadOnly {
		ask := func() (err error) {
			answer, err = r.lacking(ctx, files)
			return err
		}
		if ask() != nil {
			if err := r.locked(ctx, func() error { return r.healing(ctx, ask) }); err != nil {
				return nil, fmt.Errorf("the git remote %s: %w", r.Name(), err)
			}
		}
		_ = atomicfile.Write(record, strings.NewReader(question+answer), 0o600) // Without it, the next job asks again.
	}
	lacking := map[string]bool{}
	for file := range strings.SplitSeq(answer, "\n") {
		lacking[file] = true
	}
	return lacking, nil
}

// lacking returns those files, one on a line. It also asks for each commit, since git says the same of a file in one that it has lost.
func (r *Repository) lacking(ctx context.Context, files []string) (string, error) {
	var question strings.Builder
	for _, file := range files {
		question.WriteString(file[:fullID] + "\n" + file + "\n")
	}
	answer, err := r.local(ctx, question.String(), "cat-file", "--batch-check", "--follow-symlinks")
	var lacking []string
	for line := range strings.Lines(answer) {
		if file, missing := strings.CutSuffix(line, " missing\n"); missing {
			lacking = append(lacking, file)
		}
	}
	if slices.ContainsFunc(lacking, IsFullID) {
		return "", errors.New("its cached copy lacks a commit")
	}
	return strings.Join(lacking, "\n"), err
}
