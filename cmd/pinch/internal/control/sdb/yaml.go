package sdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/nested"
	"pinch/internal/salt/sdburi"
	"pinch/internal/salt/secret"
	"pinch/internal/salt/yaml"
	"pinch/wrappers"
)

type yamlProfile struct {
	_     bind.Inert  `arg:"driver"`
	Files []string    `arg:"files"`
	Merge *value.Dict `arg:"merge"`
	GPG   bool        `arg:"gpg"`
}

type yamlMerge struct {
	Strategy string `arg:"strategy"`
	Lists    bool   `arg:"merge_lists,alias=merge_list"`
	// Renderer only tells the strategy `smart` whether the files are yamlex.
	Renderer string `arg:"renderer"`
}

func (s *Store) fromYAML(ctx context.Context, uri sdburi.URI, given *value.Dict) (value.Value, error) {
	profile, unknown, _, err := bind.Tolerant(yamlProfile{}, value.Args{Keywords: given})
	if err != nil {
		return nil, err
	}
	s.warnOfKeys(uri, unknown)
	merge, err := bind.Strict(yamlMerge{}, value.Args{Keywords: profile.Merge})
	if err != nil {
		return nil, fmt.Errorf("merge: %w", err)
	}
	all, err := s.files.Get(ctx, value.Repr(given), func() (*value.Dict, error) {
		all := value.NewDict()
		for _, path := range profile.Files {
			data, err := s.readYAML(path)
			if err != nil {
				return nil, err
			}
			if all, err = nested.Merge(all, data, nested.Strategy(cmp.Or(merge.Strategy, "smart"), merge.Renderer), merge.Lists); err != nil {
				return nil, err
			}
		}
		return all, nil
	})
	if err != nil {
		return nil, err
	}
	found, _ := nested.Traverse(all, uri.Query, nested.DefaultDelimiter)
	found = value.DeepCopy(found)
	if profile.GPG {
		return s.decrypt(ctx, found)
	}
	return found, nil
}

// readYAML looks for a relative path in the current folder, as Salt does, and failing that in the configuration folder.
func (s *Store) readYAML(path string) (*value.Dict, error) {
	path = homedir.ExpandLikeSSH(path)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && !filepath.IsAbs(path) {
		path = filepath.Join(s.options.Dir, path)
		text, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	v, err := yaml.Load(string(text))
	if err != nil {
		return nil, fault.WithoutExcerpts(fault.InFile(path, err))
	}
	data, isDict := v.(*value.Dict)
	if !isDict && v != nil {
		return nil, fmt.Errorf("%s must be a mapping, but is of type %s", path, value.TypeName(v))
	}
	if secret.IsSopsFile(data) {
		return nil, fmt.Errorf("%s is encrypted by sops, which the sdb driver yaml does not decrypt; make it a pillar file", path)
	}
	return data.Copy(), nil
}

type decrypter func(context.Context, value.Value) (value.Value, error)

type keySettings struct {
	Dir string `setting:"gpg_keydir"`
}

// openKeys has the pillar's keys, but never leaves a message as it is: it would be taken for the password.
func (s *Store) openKeys() decrypter {
	dir := cmp.Or(homedir.ExpandLikeSSH(bind.Settings[keySettings](s.options.Opts).Dir), filepath.Join(s.options.Dir, "gpgkeys"))
	return wrappers.NewPillar(value.NewDict(), dir, new(secret.Set), slog.New(slog.DiscardHandler)).Decrypt
}

func (s *Store) decrypt(ctx context.Context, v value.Value) (value.Value, error) {
	if !strings.Contains(value.Repr(v), "-----BEGIN PGP MESSAGE-----") {
		return v, nil
	}
	if err := s.options.Role.Reach("gpg"); err != nil {
		return nil, err
	}
	plain, err := s.gpg()(ctx, value.DeepCopy(v))
	if err != nil {
		return nil, err
	}
	s.hideChanged(v, plain)
	return plain, nil
}

// hideChanged masks the values that decrypting has changed. Both have the same shape.
func (s *Store) hideChanged(before, after value.Value) {
	switch before := before.(type) {
	case *value.Dict:
		for key, item := range before.All() {
			s.hideChanged(item, after.(*value.Dict).At(key))
		}
	case *value.List:
		for i, item := range before.Items {
			s.hideChanged(item, after.(*value.List).Items[i])
		}
	default:
		if !value.Equal(before, after) {
			s.Hide(after)
		}
	}
}

func (s *Store) warnOfKeys(uri sdburi.URI, unknown []string) {
	for _, key := range unknown {
		s.Warn(s.options.Origins[uri.Profile].Errorf("%s: %s has no effect in this sdb profile", uri.Profile, key))
	}
}
