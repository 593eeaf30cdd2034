package packager

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/excerpt"
)

const (
	// MaxLockWait is how long a lock that another program holds is waited for.
	MaxLockWait = 10 * time.Minute
	lockPoll    = 500 * time.Millisecond
	// maxQuotedBytes bounds each of a failed command's streams in an error. Both ends
	// are kept: a solver gives its reason first, and a transaction last.
	maxQuotedBytes = 6 << 10
)

// lockMessages are what apt, dpkg, debconf, dnf, yum, zypper, pacman and apk say of a held lock.
var lockMessages = []string{
	"Could not get lock", "locked by another process", "already locked by", "Can't create lock file", "Existing lock",
	"Failed to obtain rpm transaction lock", "System management is locked", "unable to lock database", "Unable to lock database",
}

// noninteractiveEnv keeps maintainer scripts and apt's hooks from asking.
var noninteractiveEnv = []string{
	"DEBIAN_FRONTEND=noninteractive", "APT_LISTBUGS_FRONTEND=none", "APT_LISTCHANGES_FRONTEND=none", "UCF_FORCE_CONFFOLD=1",
}

// Tool runs a package manager's programs.
type Tool struct{ Host *host.Host }

// Run runs a command, again and again while another program holds its lock. A
// status that is neither 0 nor among okStatuses is an error.
func (t Tool) Run(ctx context.Context, c proc.Command, stdin string, okStatuses ...int) (proc.Result, error) {
	c.Env = slices.Concat(noninteractiveEnv, c.Env)
	for start, warned := time.Now(), false; ; warned = true {
		if stdin != "" {
			c.Stdin = strings.NewReader(stdin)
		}
		r, err := c.Run(ctx)
		accepted := r.Retcode == 0 || (slices.Contains(okStatuses, r.Retcode) && !isLocked(r))
		if err != nil || accepted {
			return r, err
		}
		output := strings.TrimSpace(excerpt.Of(strings.TrimSpace(r.Stdout), maxQuotedBytes) + "\n" + excerpt.Of(r.Stderr, maxQuotedBytes))
		failure := fmt.Errorf("%s exited with status %d:\n%s", c.Argv[0], r.Retcode, cmp.Or(output, "`"+strings.Join(c.Argv, " ")+"` printed nothing"))
		if !isLocked(r) {
			return r, failure
		} else if time.Since(start) > MaxLockWait {
			return r, fmt.Errorf("the lock was not released within %v: %w", MaxLockWait, failure)
		} else if !warned {
			t.Host.Logf(slog.LevelWarn, "%s waits up to %v for a lock: %s", c.Argv[0], MaxLockWait, strings.TrimSpace(r.Stderr))
		}
		if err := t.Host.Sleep(ctx, lockPoll); err != nil {
			return r, err
		}
	}
}

// isLocked tells a held lock from one that we may not take, and from a package
// whose own script met a lock after the transaction had begun.
func isLocked(r proc.Result) bool {
	output := r.Stderr + r.Stdout
	has := func(text string) bool { return strings.Contains(output, text) }
	return slices.ContainsFunc(lockMessages, has) && !has("Permission denied") && !has("Errors were encountered while processing")
}

// lines returns the lines of text that are not empty.
func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// query returns the output of a command that changes no package.
func (t Tool) query(ctx context.Context, argv []string, okStatuses ...int) (string, error) {
	r, err := t.Run(ctx, proc.Command{Argv: argv}, "", okStatuses...)
	return r.Stdout, err
}

// change runs a transaction, which an interrupt does not cut short.
func (t Tool) change(ctx context.Context, o Options, argv []string, okStatuses ...int) error {
	_, err := t.Run(ctx, proc.Command{Argv: argv, Env: o.Env, Dir: "/", Transaction: true}, "", okStatuses...)
	return err
}

// arguments writes items for a command line, with separator before a version.
func arguments(items []Item, separator string) []string {
	var args []string
	for _, item := range items {
		switch {
		case item.File != "":
			args = append(args, item.File)
		case item.Version != "":
			args = append(args, item.Name+separator+item.Version)
		default:
			args = append(args, item.Name)
		}
	}
	return args
}

// withSuffix runs use with items whose files end in suffix, by which apt, dnf and
// zypper tell a file from a name.
func (t Tool) withSuffix(items []Item, suffix string, use func([]Item) error) error {
	items = slices.Clone(items)
	for i, item := range items {
		if item.File == "" || strings.HasSuffix(item.File, suffix) {
			continue
		}
		dir, err := os.MkdirTemp(t.Host.WorkDir, "package-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		items[i].File = filepath.Join(dir, "package"+suffix)
		if err := place.Copy(item.File, items[i].File, place.Perms{}); err != nil {
			return err
		}
	}
	return use(items)
}

// Names returns the names of the items.
func Names(items []Item) []string {
	var names []string
	for _, item := range items {
		names = append(names, item.Name)
	}
	return names
}
