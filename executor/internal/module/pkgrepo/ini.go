package pkgrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/packager"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

const pacmanConf = "/etc/pacman.conf"

// iniStore is the repositories of dnf, yum, zypper and pacman, which are sections of INI files.
type iniStore struct {
	host    *host.Host
	manager string
}

// overrideDir holds what dnf 5 reads on top of the repositories, such as the settings of `dnf config-manager`.
const overrideDir = "/etc/dnf/repos.override.d"

// dirs returns the folders of .repo files, the one for new files first.
func (s iniStore) dirs(d definition) []string {
	switch {
	case s.manager == "zypper":
		return []string{"/etc/zypp/repos.d"}
	case len(d.BaseDir) > 0:
		return splitList(d.BaseDir)
	}
	return []string{"/etc/yum.repos.d", "/etc/yum/repos.d", "/etc/distro.repos.d"}
}

// files returns the files that the package manager reads, in its order.
func (s iniStore) files(d definition) ([]*iniFile, error) {
	if s.manager == "pacman" {
		return pacmanFiles()
	}
	dirs := s.dirs(d)
	if s.manager == "dnf" {
		dirs = append(dirs, overrideDir)
	}
	var files []*iniFile
	for _, dir := range dirs {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.repo")) // A folder that is no pattern has none.
		for _, path := range paths {
			f, err := readINI(path, s.manager)
			if err != nil {
				return nil, err
			}
			files = append(files, f)
		}
	}
	return files, nil
}

// pacmanFiles returns pacman.conf and what it includes, which may have sections too.
func pacmanFiles() ([]*iniFile, error) {
	var files []*iniFile
	for paths := []string{pacmanConf}; len(files) < len(paths); {
		f, err := readINI(paths[len(files)], "pacman")
		if err != nil {
			return nil, err
		}
		files = append(files, f)
		for _, line := range f.lines {
			if name, glob, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "Include" {
				included, _ := filepath.Glob(strings.TrimSpace(glob)) // pacman complains of a bad one itself.
				paths = append(paths, slices.DeleteFunc(included, func(path string) bool { return slices.Contains(paths, path) })...)
			}
		}
	}
	return files, nil
}

// repository returns the sections that count for an ID: those of the first file that has it, and the overrides.
// It has no files if the host lacks it.
func repository(files []*iniFile, id string) iniRepo {
	r := iniRepo{id: id}
	for _, f := range files {
		isOverride := filepath.Dir(f.path) == overrideDir
		if isOverride == (len(r.files) > 0) && slices.ContainsFunc(f.sections(), func(c section) bool { return c.id == id }) {
			r.files = append(r.files, f)
		}
	}
	return r
}

func (s iniStore) list() (*value.Dict, error) { return s.listIn(definition{}) }

func (s iniStore) listIn(d definition) (*value.Dict, error) {
	files, err := s.files(d)
	repos := value.NewDict()
	for _, f := range files {
		for _, c := range f.sections() {
			r := repository(files, c.id)
			if len(r.files) > 0 && (s.manager != "pacman" || c.id != "options") {
				repos.Set(c.id, r.describe())
			}
		}
	}
	return repos, err
}

func (s iniStore) get(_ context.Context, d definition) (*value.Dict, error) {
	repos, err := s.listIn(d)
	return repos.DictAt(d.name).Copy(), err
}

func isTrue(text string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(text))
}

func settingText(v value.Value) string {
	if items, isList := value.Items(v); isList {
		return strings.Join(value.Strings(items), "\n")
	}
	switch v {
	case nil:
		return ""
	case true:
		return "1"
	case false:
		return "0"
	}
	return strings.TrimSpace(value.Str(v))
}

// wanted returns the settings under the package manager's own names.
func (s iniStore) wanted(d definition) (*value.Dict, error) {
	names := map[string]map[string]string{
		"zypper": {"url": "baseurl", "cache": "keeppackages"},
		"pacman": {"baseurl": "Server", "url": "Server", "server": "Server", "mirrorlist": "Include", "include": "Include", "siglevel": "SigLevel", "usage": "Usage"},
	}[s.manager]
	wanted := value.NewDict()
	for key, v := range d.Options.All() {
		name := cmp.Or(names[value.Str(key)], value.Str(key))
		isBadName := name == "" || strings.ContainsAny(name, "=[\n")
		isBadValue := s.manager == "pacman" && strings.Contains(settingText(v), "\n")
		if isBadName || isBadValue {
			return nil, fmt.Errorf("%s cannot be written as a setting", value.Repr(key))
		} else if s.manager == "pacman" && !slices.Contains([]string{"Server", "CacheServer", "Include", "SigLevel", "Usage"}, name) {
			return nil, fmt.Errorf("argument '%s' is not supported with pacman", name)
		}
		wanted.Set(name, v)
	}
	if s.manager == "pacman" {
		return wanted, nil
	}
	wanted.Delete("gpgautoimport")
	if d.HumanName != "" {
		wanted.Set("name", d.HumanName)
	}
	if s.manager == "zypper" && d.Refresh.Set {
		wanted.Set("autorefresh", d.Refresh.Value)
	}
	return wanted, nil
}

// create adds a section at the end of its file.
func (s iniStore) create(d definition, files []*iniFile) (iniRepo, error) {
	path := filepath.Join(s.dirs(d)[0], d.name+".repo")
	if s.manager == "pacman" {
		path = pacmanConf
	} else if slices.Contains(s.dirs(d), filepath.Dir(d.File)) && filepath.Ext(d.File) == ".repo" {
		path = d.File
	}
	f, err := readINI(path, s.manager)
	f.replace(len(f.lines), len(f.lines), "["+d.name+"]", "")
	return repository(append([]*iniFile{f}, files...), d.name), err
}

func (s iniStore) check(d definition) error {
	if s.manager == "pacman" && d.name == "options" {
		return errors.New("that is not the ID of a pacman repository")
	}
	return nil
}

func (s iniStore) ignored(d definition) map[string]bool {
	ignored := d.aptArguments()
	ignored["copr"] = d.Copr != ""
	ignored["basedir"] = len(d.BaseDir) > 0 && s.manager != "dnf" && s.manager != "yum"
	return ignored
}

// exclusive are the settings that take each other's place when one is written, as in Salt.
var exclusive = []string{"baseurl", "mirrorlist", "metalink"}

// apply writes the settings that are not as wanted, and returns Salt's changes.
func (r iniRepo) apply(wanted *value.Dict) (*value.Dict, error) {
	changes, before := value.NewDict(), r.describe()
	for key, v := range wanted.All() {
		name, text := value.Str(key), settingText(v)
		if r.has(name, v) {
			continue
		}
		r.put(name, text)
		changes.Set(name, state.Change(before.At(name), nil))
		if text == "" {
			continue
		}
		changes.DictAt(name).Set("new", text)
		if !slices.Contains(exclusive, name) {
			continue
		}
		if value.Truth(wanted.At("baseurl")) && value.Truth(wanted.At("mirrorlist")) {
			return nil, errors.New("Only one of 'mirrorlist' and 'baseurl' can be specified")
		}
		for _, other := range exclusive {
			if !value.Truth(wanted.At(other)) && !r.has(other, nil) {
				r.put(other, "")
				changes.Set(other, state.Change(before.At(other), nil))
			}
		}
	}
	return changes, nil
}

func (s iniStore) set(_ context.Context, d definition) (edit, error) {
	if d.name == "" || strings.ContainsAny(d.name, "/[]\n") {
		return edit{}, fmt.Errorf("that is not the ID of a %s repository", s.manager)
	} else if s.manager == "pacman" && !d.enabled() {
		return s.editEverywhere(d, iniRepo.commentOut) // pacman has no other way to switch one off.
	}
	wanted, badSetting := s.wanted(d)
	files, err := s.files(d)
	if err = errors.Join(s.check(d), badSetting, err); err != nil {
		return edit{}, err
	}
	r := repository(files, d.name)
	isNew := len(r.files) == 0
	if isNew {
		if r, err = s.create(d, files); err != nil {
			return edit{}, err
		}
	}
	if s.manager != "pacman" && isNew && !wanted.Has("name") {
		wanted.Set("name", d.name)
	}
	// A section that does not say is enabled, and gets no line for that.
	writesEnabled := isNew || !r.has("enabled", nil) || !d.enabled()
	if s.manager != "pacman" && writesEnabled {
		wanted.Set("enabled", d.enabled())
	}
	ignored := s.ignored(d)
	ignored["file"] = d.File != "" && d.File != r.files[0].path
	ignored["gpgautoimport"] = s.manager != "zypper" && d.Options.Has("gpgautoimport")
	e := edit{warnings: noEffect(s.manager, ignored), write: func(context.Context) error { return r.save() }}
	if e.changes, err = r.apply(wanted); err != nil {
		return edit{}, err
	}
	if r.comment(d.Comments) {
		e.changes.Set("comments", state.Change(nil, d.Comments))
	}
	if !slices.ContainsFunc([]value.Value{"baseurl", "mirrorlist", "metalink", "Server", "Include"}, r.describe().Has) {
		return edit{}, errors.New("either a baseurl or a mirrorlist needs to be given")
	} else if isNew {
		e.changes = value.DictOf("repo", d.name)
	}
	if s.manager == "zypper" && d.enabled() && isTrue(d.Options.StringAt("gpgautoimport")) {
		e.activate = func(ctx context.Context) error {
			_, err := packager.Tool{Host: s.host}.Run(ctx, proc.Command{Argv: []string{"zypper", "--non-interactive", "--gpg-auto-import-keys", "refresh", "--repo", d.name}}, "")
			return err
		}
	}
	return e, nil
}

func (s iniStore) remove(_ context.Context, d definition) (edit, error) {
	return s.editEverywhere(d, iniRepo.remove)
}

// editEverywhere acts on every file that has the ID, since a second one would take the place of the first.
func (s iniStore) editEverywhere(d definition, act func(iniRepo)) (edit, error) {
	files, err := s.files(d)
	if err = errors.Join(s.check(d), err); err != nil || len(repository(files, d.name).files) == 0 {
		return edit{}, err
	}
	everywhere := iniRepo{d.name, files}
	act(everywhere)
	return edit{
		changes: value.DictOf("repo", d.name), warnings: noEffect(s.manager, s.ignored(d)),
		write: func(context.Context) error { return everywhere.save() },
	}, nil
}
