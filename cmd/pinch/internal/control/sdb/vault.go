package sdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/vault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/sdburi"
)

type vaultLimits struct {
	Timeout time.Duration `setting:"ext_pillar_timeout" default:"60"`
}

// Vault returns the job's client, which has contacted nothing yet. A check judges the settings, and gets a fault of the kind NeedsHost.
func (s *Store) Vault(ctx context.Context) (*vault.Client, error) {
	return s.client.Get(ctx, struct{}{}, func() (*vault.Client, error) {
		opts := value.NewDict()
		for key, v := range s.options.Opts.All() {
			if !vault.IsSetting(value.Str(key)) {
				continue
			}
			resolved, err := lookup{Store: s, forVault: true}.setting(ctx, value.Str(key), v)
			if err != nil {
				return nil, err
			}
			opts.Set(key, resolved)
		}
		settings, err := vault.ReadSettings(opts)
		if err != nil {
			return nil, err
		}
		for _, name := range settings.Unknown {
			// The profile may be called vault, and share its mapping with the settings.
			if !vault.IsProfileKey(name) {
				s.Warn(s.options.Origins["vault"].Errorf("vault: unknown setting %s has no effect", name))
			}
		}
		if err := s.options.Role.Reach("a request to Vault"); err != nil {
			return nil, err
		}
		return vault.New(settings, bind.Settings[vaultLimits](s.options.Opts).Timeout, s.Hide)
	})
}

// fromVault reads PATH?KEY or PATH/KEY. If there is no secret at that PATH, the latter is the path of a whole secret.
func (l lookup) fromVault(ctx context.Context, uri sdburi.URI, profile *value.Dict) (value.Value, error) {
	if l.forVault {
		return nil, errors.New("Vault's own settings cannot come from Vault")
	}
	if !vault.IsSetting(uri.Profile) {
		l.warnOfKeys(uri, slices.DeleteFunc(value.Strings(profile.Keys()), vault.IsProfileKey))
	}
	path, key, hasMark := strings.Cut(uri.Query, "?")
	if slash := strings.LastIndex(path, "/"); !hasMark && slash >= 0 {
		path, key = path[:slash], path[slash+1:]
	}
	if key == "" || strings.Contains(key, "?") {
		return nil, fmt.Errorf("must be sdb://%[1]s/PATH/KEY or sdb://%[1]s/PATH?KEY", uri.Profile)
	}
	client, err := l.Vault(ctx)
	if err != nil {
		return nil, err
	}
	secret, err := client.Read(ctx, path)
	found := secret.Data.At(key)
	if errors.Is(err, vault.ErrMissing) && !hasMark {
		secret, err = client.Read(ctx, uri.Query)
		found = secret.Data
	}
	if errors.Is(err, vault.ErrMissing) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}
