// Package pkgrepo manages package repositories and their keys.
// It edits the package manager's sources and keyrings, fetches keys from URLs, key servers and Launchpad, and
// has the package manager refresh its index.
package pkgrepo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/packager"
	"pinch/executor/internal/manage/place"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/bind/blank"
)

// Functions are the pkg functions on repositories.
var Functions = host.Functions{
	"pkg.list_repos": listRepos{},
	"pkg.get_repo":   getRepo{},
	"pkg.mod_repo":   modRepo{},
	"pkg.del_repo":   delRepo{},
}

// States are the pkgrepo states.
var States = host.States{
	"pkgrepo.managed": managedState{},
	"pkgrepo.absent":  absentState{},
}

// A store is where one package manager keeps its repositories.
type store interface {
	list() (*value.Dict, error)
	// get describes a repository, and is empty for one that is not there.
	get(ctx context.Context, d definition) (*value.Dict, error)
	set(ctx context.Context, d definition) (edit, error)
	remove(ctx context.Context, d definition) (edit, error)
}

// An edit is what brings a repository to its definition. Without changes there is nothing to do.
type edit struct {
	changes  *value.Dict
	warnings []string
	// write changes the host, and activate has the package manager take notice.
	write, activate func(ctx context.Context) error
}

// run returns the changes once they are written, even if they do not work.
func (e edit) run(ctx context.Context) (*value.Dict, error) {
	if e.changes.Len() == 0 {
		return nil, nil
	}
	if err := e.write(ctx); err != nil {
		return nil, err
	} else if e.activate == nil {
		return e.changes, nil
	}
	return e.changes, e.activate(ctx)
}

func open(h *host.Host) (store, error) {
	m, err := packager.Of(h)
	switch {
	case err != nil:
		return nil, err
	case m.Name == "apt":
		return aptStore{h, m}, nil
	case m.Name == "apk":
		return apkStore{h, "/etc/apk"}, nil
	}
	if m.Name == "dnf" || m.Name == "yum" {
		return coprStore{iniStore{h, m.Name}, m}, nil
	}
	return iniStore{h, m.Name}, nil
}

// identity is what, beside its name, tells a repository from others.
type identity struct {
	PPA      string       `arg:"ppa"`       // Ubuntu: a Launchpad archive, as owner/name.
	PPAAuth  string       `arg:"ppa_auth"`  // user:password for a private one.
	File     string       `arg:"file"`      // The file for the entry. One that ends in .sources is written as deb822.
	KeyID    value.Value  `arg:"keyid"`     // apt: the ID or fingerprint of the signing key, or a list of them.
	KeyIDPPA bool         `arg:"keyid_ppa"` // With ppa, when removing: also remove the key that was installed for the archive.
	Copr     string       `arg:"copr"`      // dnf and yum: a project of Fedora's Copr, as owner/name. Adding one needs the plugin copr.
	BaseDir  blank.List   `arg:"basedir"`   // dnf and yum: the folders of the .repo files, instead of the usual ones.
	_        bind.Lacking `arg:"root"`
	_        bind.Inert   `arg:"strict_config"`
}

// definition is a repository as the user wants it.
type definition struct {
	name, saltenv string
	identity
	HumanName     string              `arg:"humanname"`                         // dnf, yum and zypper: the name that is shown.
	Enabled       bind.Optional[bool] `arg:"enabled"`                           // False keeps the entry, but switches it off.
	Disabled      bind.Optional[bool] `arg:"disabled"`                          // The opposite of enabled.
	Comments      []string            `arg:"comments"`                          // Text to write beside the entry.
	Refresh       bind.Optional[bool] `arg:"refresh,alias=refresh_db"`          // apt: False skips the refresh after a change. zypper: autorefresh.
	CleanFile     bool                `arg:"clean_file"`                        // apt: remove other entries from the file. If other states of the run use it, only when this entry has to be written.
	Consolidate   bool                `arg:"consolidate"`                       // Gives a warning: entries are not gathered in sources.list.
	Dist          string              `arg:"dist"`                              // apt: replaces the suite in the entry.
	URI           string              `arg:"uri"`                               // apt: replaces its URI.
	Comps         blank.List          `arg:"comps"`                             // apt: replaces its components.
	Architectures blank.List          `arg:"architectures"`                     // apt: replaces its architectures.
	SignedBy      string              `arg:"signedby"`                          // apt: replaces its signed-by.
	KeyURL        string              `arg:"key_url"`                           // apt and apk: where to get the signing key.
	KeyText       string              `arg:"key_text"`                          // apt: the key itself.
	KeyServer     string              `arg:"keyserver"`                         // apt: the server to ask for keyid.
	InsecureKey   bool                `arg:"allow_insecure_key" default:"true"` // Accept a key_url over plain HTTP.
	// AptKey lets a key be trusted for every repository, in /etc/apt/trusted.gpg.d,
	// when the entry has no signed-by to say where the key belongs.
	AptKey bool `arg:"aptkey" default:"true"`
	// Options are written to the repository's section for dnf, yum, zypper and
	// pacman: baseurl, mirrorlist, metalink, gpgcheck, gpgkey, priority and so on. An empty one is deleted.
	Options *value.Dict `arg:"**kwargs"`
}

func (d definition) check() error {
	switch {
	case d.Enabled.Set && d.Disabled.Set:
		return errors.New("Only one of enabled/disabled is allowed")
	case d.KeyURL != "" && d.KeyText != "":
		return errors.New(`You may not use both "key_url" and "key_text" argument.`)
	case d.Options.Has("repo"):
		return errors.New("'repo' is not a supported argument for this state. The 'name' argument is probably what was intended.")
	case !d.InsecureKey && strings.HasPrefix(strings.TrimSpace(d.KeyURL), "http:"):
		return errors.New("key_url uses plain HTTP, and allow_insecure_key is False")
	case d.File != "" && !filepath.IsAbs(d.File):
		return fmt.Errorf("file %s is not an absolute path", d.File)
	}
	return nil
}

func (d definition) hasKey() bool { return d.KeyURL != "" || d.KeyText != "" || value.Truth(d.KeyID) }

func (d definition) enabled() bool { return d.Enabled.Or(!d.Disabled.Value) }

// noEffect warns of the given arguments, which are another package manager's.
// They are no error, since trees pass them to hosts of every kind.
func noEffect(manager string, given map[string]bool) []string {
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if given[name] {
			warnings = append(warnings, fmt.Sprintf("'%s' has no effect with %s", name, manager))
		}
	}
	return warnings
}

func (d definition) aptArguments() map[string]bool {
	return map[string]bool{
		"ppa": d.PPA != "", "keyid": value.Truth(d.KeyID), "keyserver": d.KeyServer != "", "key_url": d.KeyURL != "", "key_text": d.KeyText != "",
		"dist": d.Dist != "", "uri": d.URI != "", "comps": len(d.Comps) > 0, "architectures": len(d.Architectures) > 0,
		"signedby": d.SignedBy != "", "clean_file": d.CleanFile, "consolidate": d.Consolidate,
	}
}

func (d definition) withOptions(given map[string]bool) map[string]bool {
	for name, v := range d.Options.All() {
		given[value.Str(name)] = v != nil
	}
	return given
}

// writeFile writes through a symlink. A new file is readable by all, since apt reads keys as another user.
func writeFile(path, content string) error {
	path, info, err := place.Follow(path)
	if err != nil {
		return err
	}
	var perms place.Perms
	if info == nil {
		perms = perms.WithMode(0o644)
		if err := place.MakeDirs(filepath.Dir(path), perms.WithMode(0o755)); err != nil {
			return err
		}
	}
	return place.Write(path, strings.NewReader(content), perms)
}

// readFile takes a file that is not there for empty.
func readFile(path string) (string, error) {
	text, err := os.ReadFile(path)
	if os.IsNotExist(err) {
		err = nil
	}
	return string(text), err
}

func fetch(ctx context.Context, h *host.Host, source, saltenv string) (string, error) {
	file, err := h.Files.Locate(ctx, fileclient.Source{URL: strings.TrimSpace(source), Saltenv: saltenv})
	if err != nil {
		return "", err
	}
	return file.Text(ctx)
}

func plan(e edit, would, did, failed string) state.Plan {
	return state.Plan{Warnings: e.warnings, Steps: []state.Step{{
		Predicted: state.Outcome{Changes: e.changes, Comment: would},
		Run: func(ctx context.Context) (state.Outcome, error) {
			changes, err := e.run(ctx)
			if err != nil {
				return state.Outcome{Changes: changes}, fmt.Errorf("%s: %w", failed, err)
			}
			return state.Outcome{Changes: changes, Comment: did}, nil
		},
	}}}
}

func (d definition) edit(ctx context.Context, h *host.Host) (store, edit, error) {
	s, err := open(h)
	if err = errors.Join(err, d.check()); err != nil {
		return nil, edit{}, err
	}
	e, err := s.set(ctx, d)
	return s, e, err
}

// managedState makes sure that a repository is configured, and that its key is trusted.
//
// Unlike Salt, it reads and edits deb822 files, needs neither gpg nor apt-key, and also serves pacman and apk.
//
// Unlike Salt, it installs the key of an entry that is there already, if the host's key is missing, another or
// an older copy.
//
//	nginx repository:
//	  pkgrepo.managed:
//	    - name: deb [signed-by=/etc/apt/keyrings/nginx.gpg] https://nginx.org/packages/debian bookworm nginx
//	    - file: /etc/apt/sources.list.d/nginx.list
//	    - key_url: https://nginx.org/keys/nginx_signing.key
//
//	nginx-stable:
//	  pkgrepo.managed:
//	    - humanname: nginx stable
//	    - baseurl: https://nginx.org/packages/centos/$releasever/$basearch/
//	    - gpgcheck: 1
//	    - gpgkey: https://nginx.org/keys/nginx_signing.key
type managedState struct {
	// Name is, for apt, the whole entry as in sources.list; for apk, the URL; and
	// for the others, the ID of the repository.
	Name string `arg:"name,required"`
	definition
}

func (s managedState) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	s.name, s.saltenv = s.Name, state.Current(ctx).Saltenv
	_, e, err := s.edit(ctx, h)
	if err != nil {
		return state.Plan{}, fmt.Errorf("Failed to configure repo '%s': %w", s.Name, err)
	} else if e.changes.Len() == 0 {
		return state.Plan{Comment: "Package repo '" + s.Name + "' already configured", Warnings: e.warnings}, nil
	}
	return plan(e, "Package repo '"+s.Name+"' would be configured", "Configured package repo '"+s.Name+"'", "Failed to configure repo '"+s.Name+"'"), nil
}

// absentState makes sure that a repository is not configured, and with keyid that its key is not trusted.
//
// Unlike Salt, with keyid_ppa it removes the key that pinch installed for the archive, and does not ask
// Launchpad.
//
//	old repository:
//	  pkgrepo.absent:
//	    - name: deb https://nginx.org/packages/debian bullseye nginx
type absentState struct {
	Name string `arg:"name,required"` // As for pkgrepo.managed.
	identity
	Refresh bind.Optional[bool] `arg:"refresh,alias=refresh_db"` // apt: False skips the refresh after a change.
}

func (s absentState) edit(ctx context.Context, h *host.Host) (edit, error) {
	repos, err := open(h)
	if err != nil {
		return edit{}, err
	}
	return repos.remove(ctx, definition{name: s.Name, identity: s.identity, Refresh: s.Refresh})
}

func (s absentState) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	e, err := s.edit(ctx, h)
	if err != nil || e.changes.Len() == 0 {
		return state.Plan{Comment: "Package repo " + s.Name + " is absent", Warnings: e.warnings}, err
	}
	return plan(e, "Package repo '"+s.Name+"' will be removed", "Removed repo "+s.Name, "Failed to remove repo "+s.Name), nil
}

// listRepos describes the configured repositories.
type listRepos struct{}

func (listRepos) Run(_ context.Context, h *host.Host) (value.Value, error) {
	s, err := open(h)
	if err != nil {
		return nil, err
	}
	return s.list()
}

// getRepo describes one repository, or returns an empty dict.
type getRepo struct {
	Repo string `arg:"repo,required"` // As the name of pkgrepo.managed.
	identity
}

func (f getRepo) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	s, err := open(h)
	if err != nil {
		return nil, err
	}
	return s.get(ctx, definition{name: f.Repo, identity: f.identity})
}

// modRepo adds or changes a repository as pkgrepo.managed does, and describes it.
type modRepo struct {
	Repo    string       `arg:"repo,required"`
	Saltenv string       `arg:"saltenv"`
	_       bind.Lacking `arg:"*args"`
	definition
}

func (f modRepo) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	f.name, f.saltenv = f.Repo, h.Saltenv(f.Saltenv)
	s, err := open(h)
	if err != nil {
		return nil, err
	}
	// Unlike the state, the function leaves a repository switched off unless it is told otherwise.
	isTold := f.Enabled.Set || f.Disabled.Set
	if now, err := s.get(ctx, f.definition); err == nil && !isTold && now.Has("enabled") {
		f.Enabled = bind.Some(isTrue(now.StringAt("enabled")))
	}
	_, e, err := f.edit(ctx, h)
	for _, warning := range e.warnings {
		h.Logf(slog.LevelWarn, "%s", warning)
	}
	if err == nil {
		_, err = e.run(ctx)
	}
	if err != nil {
		return nil, err
	}
	described, err := s.get(ctx, f.definition)
	return value.DictOf(f.Repo, described), err
}

// delRepo removes a repository.
type delRepo struct {
	Repo string `arg:"repo,required"` // As the name of pkgrepo.managed.
	identity
	Refresh bind.Optional[bool] `arg:"refresh,alias=refresh_db"` // apt: False skips the refresh.
}

func (f delRepo) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	e, err := absentState{f.Repo, f.identity, f.Refresh}.edit(ctx, h)
	if err != nil {
		return nil, err
	} else if e.changes.Len() == 0 {
		return nil, fmt.Errorf("Repo %s doesn't exist", f.Repo)
	}
	_, err = e.run(ctx)
	return "Repo '" + f.Repo + "' has been removed.", err
}
