package pkgrepo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
)

// A keySource is the key_url or key_text of one repository.
//
// What an HTTP(S) URL gave is kept in the cache. A run with nothing to do compares the
// host's keys with that and needs no network, and a URL that is new has no such record.
type keySource struct {
	host *host.Host
	definition
	repository string
}

func (k keySource) isRemote() bool { return fileclient.IsRemote(strings.TrimSpace(k.KeyURL)) }

func (k keySource) record() string {
	// Either may hold a password.
	name := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	return filepath.Join(k.host.Files.CacheDir(), "repository-keys", name(k.repository), name(strings.TrimSpace(k.KeyURL)))
}

// text reads the key from where it is published.
func (k keySource) text(ctx context.Context) (string, error) {
	if k.KeyURL == "" {
		return k.KeyText, nil
	}
	text, err := fetch(ctx, k.host, k.KeyURL, k.saltenv)
	if err == nil && k.isRemote() {
		_ = k.host.Files.Store(k.record(), strings.NewReader(text)) // At worst it is fetched again.
	}
	return text, err
}

// check reports whether a host that has some key for the repository has this one.
func (k keySource) check(ctx context.Context, isInstalled func(text string) (bool, error)) (installed bool, warnings []string, err error) {
	if recorded, err := os.ReadFile(k.record()); err == nil {
		if installed, _ := isInstalled(string(recorded)); installed {
			return true, nil, nil
		}
	}
	_, unrecorded := os.Stat(filepath.Dir(k.record()))
	text, err := k.text(ctx)
	isFirstFetch := k.isRemote() && unrecorded != nil
	if err != nil && isFirstFetch && ctx.Err() == nil {
		// Nothing says that the URL has changed, and Salt leaves such a host alone.
		return true, []string{"the host's key was not compared with key_url: " + err.Error()}, nil
	} else if err != nil {
		return false, nil, err
	}
	installed, err = isInstalled(text)
	return installed, nil, err
}
