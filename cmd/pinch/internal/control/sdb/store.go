// Package sdb looks up sdb:// values on the controller, with the drivers env, yaml and vault, and holds a job's way to Vault.
// It reads the environment and the files that profiles name, may start gpg, and writes nothing. In a check it contacts and starts nothing.
package sdb

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"pinch/cmd/pinch/internal/control/vault"
	"pinch/internal/base/fault"
	"pinch/internal/base/memo"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/salt/sdburi"
)

// maxProfileDepth bounds profiles whose own settings are sdb:// values.
const maxProfileDepth = 8

// Options are what a Store needs of the configuration.
type Options struct {
	// Opts are the settings as they were written, and Origins where. Neither may change afterwards.
	Opts    *value.Dict
	Origins map[string]fault.Place
	// Dir is the configuration folder.
	Dir  string
	Role role.Role
}

// Store serves one job, and reads each file and each secret once. It is safe for concurrent use.
type Store struct {
	options Options
	client  memo.Map[struct{}, *vault.Client]
	files   memo.Map[string, *value.Dict]
	gpg     func() decrypter

	listeners
}

// New reads nothing yet.
func New(options Options) *Store {
	s := &Store{options: options}
	s.gpg = sync.OnceValue(s.openKeys)
	return s
}

// Role is that of the work which the store serves.
func (s *Store) Role() role.Role { return s.options.Role }

// Fresh returns a store for another job. It reads everything anew, and masks what this one has given too.
func (s *Store) Fresh(as role.Role) *Store {
	options := s.options
	options.Role = as
	fresh := New(options)
	s.mu.Lock()
	defer s.mu.Unlock()
	for text := range s.hidden {
		fresh.Hide(text)
	}
	return fresh
}

// Defines reports whether the configuration has the profile of a URI.
func (s *Store) Defines(uri sdburi.URI) bool { return uri.ProfileIn(s.options.Opts) != nil }

// Get returns a copy of the value of a URI, or nil if its driver has none. The profile is the configuration's
// or else one of more, which the caller must trust as far. Without any, the error is sdburi.ErrNoProfile.
func (s *Store) Get(ctx context.Context, uri sdburi.URI, more *value.Dict) (value.Value, error) {
	return lookup{Store: s, more: more}.get(ctx, uri)
}

// Resolve returns a copy of a setting, or of a part of it, with its sdb:// values looked up. As in Salt, a URI without
// a profile stays, and one without a value becomes None; each gets a warning. On an error the others are still resolved.
func (s *Store) Resolve(ctx context.Context, name string, v value.Value) (value.Value, error) {
	return lookup{Store: s}.setting(ctx, name, v)
}

// A lookup is one question, and what led to it.
type lookup struct {
	*Store
	more  *value.Dict
	depth int
	// forVault says that the answer is needed to reach Vault.
	forVault bool
}

func (l lookup) get(ctx context.Context, uri sdburi.URI) (value.Value, error) {
	profile := uri.ProfileIn(l.options.Opts, l.more)
	if profile == nil {
		return nil, sdburi.ErrNoProfile
	}
	l.depth++
	if l.depth > maxProfileDepth {
		return nil, errors.New("the sdb profiles refer to each other in a loop")
	}
	resolved, err := l.setting(ctx, uri.Profile, profile)
	if err != nil {
		return nil, err
	}
	profile = resolved.(*value.Dict)
	switch driver := value.Str(profile.At("driver")); driver {
	case "env":
		return fromEnvironment(uri.Query), nil
	case "yaml":
		return l.fromYAML(ctx, uri, profile)
	case "vault":
		return l.fromVault(ctx, uri, profile)
	default:
		return nil, fmt.Errorf("the sdb driver %q is not supported; there are env, yaml and vault", driver)
	}
}

func (l lookup) setting(ctx context.Context, name string, v value.Value) (value.Value, error) {
	where := l.options.Origins[name]
	resolved, err := sdburi.Replace(v, func(uri sdburi.URI) (value.Value, error) {
		found, err := l.get(ctx, uri)
		if uri.ProfileIn(l.options.Opts, l.more) == nil {
			// A profile beside the URI, as in ssh_minion_opts, is for the target.
			if siblings, _ := v.(*value.Dict); uri.ProfileIn(siblings) == nil {
				l.Warn(where.Errorf("%s: %s is taken as text: %w", name, uri, err))
			}
			return uri.String(), nil
		}
		if found == nil && err == nil {
			l.Warn(where.Errorf("%s: %s has no value", name, uri))
		}
		return found, err
	})
	var faults []error
	for _, err := range fault.List(err) {
		faults = append(faults, where.Errorf("%s: %w", name, err))
	}
	return resolved, errors.Join(faults...)
}
