// Package gitcache keeps copies of git remotes, and checkouts of their commits, in a folder that jobs
// which overlap can share. It starts the system's git, which reaches the remotes.
//
// Each remote has a bare repository, which only the holder of its lock changes. A checkout is
// named after its commit, appears whole, and is never changed, so reading needs no lock.
package gitcache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"pinch/internal/base/memo"
)

// Cache is the folder as one job sees it: each remote is asked once. It is safe for concurrent use.
type Cache struct {
	Dir string
	// Silence, if set, is how long a remote may say nothing.
	Silence time.Duration
	// AllowStale makes do with what is cached of a remote that cannot be fetched.
	AllowStale bool
	// ReadOnly keeps git from being run, and anything from being written. Only what is checked out already is there.
	ReadOnly bool
	// Resolve returns what a user, password or passphrase stands for. It is not called until a remote is contacted.
	Resolve func(ctx context.Context, written string) (string, error)
	Log     *slog.Logger

	repositories sync.Map // Of *Repository, by its folder and Login.
}

// Remote says where a repository is, and how to log in there.
type Remote struct {
	URL string
	// Refspecs put branches under refs/remotes/origin, as in Salt. Without any, all branches and tags are fetched.
	Refspecs []string
	Login
}

// Repository is the copy of one remote. It is safe for concurrent use.
type Repository struct {
	cache  *Cache
	remote Remote
	dir    string

	cachedRefs func() Refs
	refs       memo.Map[struct{}, Refs]
	commits    memo.Map[string, string]
	checkouts  memo.Map[checkout, string]
}

// Open returns the copy of a remote. It reads nothing yet.
func (c *Cache) Open(remote Remote) *Repository {
	// A password in a URL would show in the list of processes.
	if u, err := url.Parse(remote.URL); err == nil && strings.HasPrefix(u.Scheme, "http") {
		if password, has := u.User.Password(); has {
			remote.User, remote.Password, u.User = u.User.Username(), password, nil
			remote.URL = u.String()
		}
	}
	if len(remote.Refspecs) == 0 {
		remote.Refspecs = usualRefspecs
	}
	r := &Repository{cache: c, remote: remote}
	r.dir = filepath.Join(c.Dir, shortHash(append([]string{Redact(remote.URL)}, remote.Refspecs...)...))
	r.cachedRefs = sync.OnceValue(r.readRefs)
	type key struct {
		dir string
		Login
	}
	known, _ := c.repositories.LoadOrStore(key{r.dir, remote.Login}, r)
	return known.(*Repository)
}

// Name is the remote's URL, as messages and records may show it.
func (r *Repository) Name() string { return Redact(r.remote.URL) }

// Redact returns a URL without the user and password of HTTP, either of which may be a token.
func Redact(remote string) string {
	scheme, rest, _ := strings.Cut(remote, "://")
	authority, _, _ := strings.Cut(rest, "/")
	at := strings.LastIndex(authority, "@")
	if at < 0 || !strings.HasPrefix(scheme, "http") {
		return remote
	}
	return scheme + "://" + rest[at+1:]
}

func (r *Repository) gitDir() string { return filepath.Join(r.dir, "git") }

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:8])
}
