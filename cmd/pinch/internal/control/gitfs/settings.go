package gitfs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/gitfs/gitcache"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
)

type options struct {
	Backends   []string                      `setting:"fileserver_backend"`
	Remotes    config.Setting[[]value.Value] `setting:"gitfs_remotes"`
	Saltenvs   config.Setting[value.Value]   `setting:"gitfs_saltenv"`
	Timeout    time.Duration                 `setting:"git_timeout"`
	AllowStale bool                          `setting:"git_allow_stale"`

	PillarBranch   string `setting:"git_pillar_branch"`
	PillarIncludes bool   `setting:"git_pillar_includes"`
}

// anyRemote is what may stand under a remote of either kind. The setting of the same name with the prefix gitfs_ or git_pillar_ is its default.
type anyRemote struct {
	Base        string   `arg:"base" default:"master"`
	Fallback    string   `arg:"fallback"`
	AllSaltenvs string   `arg:"all_saltenvs"`
	Root        string   `arg:"root"`
	Mountpoint  string   `arg:"mountpoint"`
	Refspecs    []string `arg:"refspecs"`

	User         string `arg:"user"`
	Password     string `arg:"password"`
	InsecureAuth bool   `arg:"insecure_auth"`
	PrivateKey   string `arg:"privkey"`
	Passphrase   string `arg:"passphrase"`
	SSLVerify    bool   `arg:"ssl_verify" default:"true"`

	// ssh needs no public key, the cache is named by URL, and every job fetches.
	_ bind.Inert `arg:"pubkey,name,update_interval"`
}

// entryOf reads one item of a list of remotes: a text, or a mapping from that to its own settings.
func entryOf(item value.Value) (text string, own *value.Dict, line int, err error) {
	dict, _ := item.(*value.Dict)
	if dict.Len() == 0 {
		text, isText := item.(string)
		if !isText || strings.TrimSpace(text) == "" {
			return "", nil, 0, errors.New("each remote must be a URL, or a URL with a list of settings under it")
		}
		return strings.TrimSpace(text), nil, 0, nil
	}
	key := dict.Keys()[0]
	if dict.Len() > 1 {
		return "", nil, dict.Line(key), errors.New("a remote's settings must be indented under its URL, each with a dash")
	}
	own, err = merged(dict.At(key))
	return strings.TrimSpace(value.Str(key)), own, dict.Line(key), err
}

// merged reads Salt's list of mappings with one key each, or a plain mapping.
func merged(v value.Value) (*value.Dict, error) {
	all := value.NewDict()
	for _, item := range value.OneOrMany(v) {
		pairs, isDict := item.(*value.Dict)
		if !isDict {
			return nil, errors.New(`each setting must be written "- name: value"`)
		}
		all.Update(pairs)
	}
	return all, nil
}

// fill binds a remote's own settings over the general ones, whose names have a prefix.
func fill[T any](opts *value.Dict, prefix string, own *value.Dict) (T, error) {
	var declaration T
	keywords := value.NewDict()
	for name := range bind.Of(declaration).Names() {
		if general := opts.At(prefix + name); general != nil && name != "saltenv" {
			keywords.Set(name, general)
		}
	}
	keywords.Update(own)
	return bind.Strict(declaration, value.Args{Keywords: keywords})
}

// open checks the settings, brings the paths into one form, and returns the remote's copy.
func (s *anyRemote) open(cache *gitcache.Cache, url string) (repository *gitcache.Repository, err error) {
	if s.Root, err = innerPath("root", s.Root); err != nil {
		return nil, err
	}
	if s.Mountpoint, err = innerPath("mountpoint", s.Mountpoint); err != nil {
		return nil, err
	}
	overHTTP := strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://")
	switch {
	case overHTTP && (s.User == "") != (s.Password == ""):
		return nil, errors.New("user and password go together")
	case s.Password != "" && strings.HasPrefix(url, "http://") && !s.InsecureAuth:
		return nil, errors.New("the password would go over plain HTTP; use https, or set insecure_auth: True")
	case slices.ContainsFunc(s.Refspecs, func(refspec string) bool { return !strings.Contains(refspec, ":refs/") }):
		return nil, errors.New("each of refspecs must have the form +refs/FROM:refs/TO")
	}
	login := gitcache.Login{User: s.User, Password: s.Password, SkipTLSCheck: !s.SSLVerify}
	if !overHTTP {
		login = gitcache.Login{PrivateKey: homedir.ExpandLikeSSH(s.PrivateKey), Passphrase: s.Passphrase}
	}
	return cache.Open(gitcache.Remote{URL: url, Refspecs: s.Refspecs, Login: login}), nil
}

// innerPath returns a folder within a tree, or "" for its top.
func innerPath(setting, written string) (string, error) {
	cleaned := path.Clean(cmp.Or(strings.Trim(strings.TrimPrefix(written, "salt://"), "/"), "."))
	if !filepath.IsLocal(cleaned) {
		return "", fmt.Errorf("%s: %s leads out of the tree", setting, written)
	}
	if cleaned == "." {
		return "", nil
	}
	return cleaned, nil
}

// envSettings are what may stand under a saltenv in gitfs_saltenv, and in a remote's saltenv.
type envSettings struct {
	Ref        string                `arg:"ref"`
	Root       bind.Optional[string] `arg:"root"`
	Mountpoint bind.Optional[string] `arg:"mountpoint"`
}

// envsOf reads the settings of each saltenv, over those that it has already.
func envsOf(written value.Value, general map[string]envSettings) (map[string]envSettings, error) {
	byName, err := merged(written)
	if err != nil {
		return nil, err
	}
	envs := map[string]envSettings{}
	maps.Copy(envs, general)
	for key, item := range byName.All() {
		name := value.Str(key)
		own, err := envOf(item)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		envs[name] = envSettings{cmp.Or(own.Ref, envs[name].Ref), cmp.Or(own.Root, envs[name].Root), cmp.Or(own.Mountpoint, envs[name].Mountpoint)}
	}
	return envs, nil
}

func envOf(written value.Value) (env envSettings, err error) {
	keywords, err := merged(written)
	if err != nil {
		return env, err
	}
	if env, err = bind.Strict(env, value.Args{Keywords: keywords}); err != nil {
		return env, err
	}
	if env.Root.Value, err = innerPath("root", env.Root.Value); err != nil {
		return env, err
	}
	env.Mountpoint.Value, err = innerPath("mountpoint", env.Mountpoint.Value)
	return env, err
}

func (t *Trees) readRemotes() error {
	general, err := envsOf(t.options.Saltenvs.Value, nil)
	if err != nil {
		return t.options.Saltenvs.Origin.Errorf("gitfs_saltenv: %w", err)
	}
	for _, item := range t.options.Remotes.Value {
		url, own, line, err := entryOf(item)
		var r *remote
		if err == nil {
			r, err = t.newRemote(url, own, general)
		}
		if err != nil {
			return inEntry(t.options.Remotes.Origin.OnLine(line), "gitfs_remotes", url, err)
		}
		t.remotes = append(t.remotes, r)
	}
	return nil
}

func inEntry(where fault.Place, setting, url string, err error) error {
	if url != "" {
		setting += ": " + gitcache.Redact(url)
	}
	return where.Errorf("%s: %w", setting, err)
}
