package pkgrepo

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/linefile"
	"pinch/internal/lang/value"
)

// apkStore is the lists of repositories in dir, and the keys beside them.
type apkStore struct {
	host *host.Host
	dir  string
}

// An apkLine is "[TYPE] [@TAG] URL [COMPONENT...]". Only apk 3 knows types and components.
type apkLine struct {
	head, components []string // The head ends with the URL.
	enabled          bool
}

func parseAPKLine(line string) (l apkLine, ok bool) {
	text, disabled := strings.CutPrefix(strings.TrimSpace(line), "#")
	words := strings.Fields(text)
	for i, word := range words {
		switch {
		case word[0] == '/' || strings.Contains(word, "://"):
			// Words after the URL of a comment are more likely prose than components.
			return apkLine{words[:i+1], words[i+1:], !disabled}, !disabled || i == len(words)-1
		case word[0] != '@' && !slices.Contains([]string{"v2", "v3", "ndx"}, word):
			return l, false
		}
	}
	return l, false
}

// repositories returns each repository of the line, in one spelling.
func (l apkLine) repositories() []string {
	base := strings.TrimRight(strings.TrimPrefix(strings.Join(l.head, " "), "v2 "), "/")
	if len(l.components) == 0 {
		return []string{base}
	}
	var all []string
	for _, component := range l.components {
		all = append(all, base+"/"+strings.Trim(component, "/"))
	}
	return all
}

// An apkList is a file of apkLines.
type apkList struct {
	path  string
	lines []string
}

// lists returns the main file, and those that apk 3 reads beside it.
func (s apkStore) lists() ([]apkList, error) {
	more, _ := filepath.Glob(s.dir + "/repositories.d/*.list") // The pattern is our own.
	var lists []apkList
	for _, path := range append([]string{s.dir + "/repositories"}, more...) {
		text, err := readFile(path)
		if err != nil {
			return nil, err
		}
		lists = append(lists, apkList{path, linefile.Split(text)})
	}
	return lists, nil
}

func (s apkStore) list() (*value.Dict, error) {
	lists, err := s.lists()
	repos := value.NewDict()
	for _, list := range lists {
		for _, line := range list.lines {
			l, ok := parseAPKLine(line)
			for _, repo := range l.repositories() {
				if ok && (l.enabled || !repos.Has(repo)) {
					repos.Set(repo, value.DictOf("uri", repo, "enabled", l.enabled, "file", list.path))
				}
			}
		}
	}
	return repos, err
}

// apkName returns the repository that a state names, or "".
func apkName(d definition) string {
	l, ok := parseAPKLine(d.name)
	if !ok || len(l.components) > 0 {
		return ""
	}
	return l.repositories()[0]
}

func (s apkStore) get(_ context.Context, d definition) (*value.Dict, error) {
	repos, err := s.list()
	return repos.DictAt(apkName(d)).Copy(), err
}

// without returns what is left of a line without a repository, and whether it had that.
func without(line, repo string) (rest []string, had bool) {
	l, ok := parseAPKLine(line)
	i := slices.Index(l.repositories(), repo)
	switch {
	case !ok || i < 0:
		return []string{line}, false
	case len(l.components) < 2:
		return nil, true
	}
	return []string{strings.Join(slices.Concat(l.head, l.components[:i], l.components[i+1:]), " ")}, true
}

// rewrite takes a repository out of every list, and puts lines where it first stood, or at the end of the main one.
func (s apkStore) rewrite(repo string, with ...string) error {
	lists, err := s.lists()
	if err != nil {
		return err
	}
	for _, list := range lists {
		var lines []string
		for _, line := range list.lines {
			rest, had := without(line, repo)
			lines = append(lines, rest...)
			if had {
				lines, with = append(lines, with...), nil
			}
		}
		if slices.Equal(lines, list.lines) {
			continue
		}
		if err := writeFile(list.path, strings.Join(append(lines, ""), "\n")); err != nil {
			return err
		}
	}
	if len(with) == 0 {
		return nil
	}
	return writeFile(lists[0].path, strings.Join(slices.Concat(lists[0].lines, with), "\n")+"\n")
}

func (s apkStore) set(ctx context.Context, d definition) (edit, error) {
	repo := apkName(d)
	if repo == "" {
		return edit{}, errors.New("with apk, the name is the repository's URL")
	}
	ignored := d.withOptions(d.aptArguments())
	ignored["key_url"], ignored["file"], ignored["comments"] = false, d.File != "", len(d.Comments) > 0
	ignored["copr"], ignored["basedir"] = d.Copr != "", len(d.BaseDir) > 0
	e := edit{changes: value.NewDict(), warnings: noEffect("apk", ignored)}
	now, err := s.get(ctx, d)
	if err != nil {
		return edit{}, err
	} else if now.Len() == 0 {
		e.changes.Set("repo", d.name)
	} else if now.At("enabled") != d.enabled() {
		e.changes.Set("enabled", state.Change(!d.enabled(), d.enabled()))
	}
	lineChanges := e.changes.Len() > 0
	installKey, err := s.keyToInstall(ctx, d, &e)
	e.write = func(ctx context.Context) error {
		if installKey != nil {
			if err := installKey(ctx); err != nil {
				return err
			}
		}
		switch {
		case !lineChanges:
			return nil
		case d.enabled():
			return s.rewrite(repo, repo)
		}
		return s.rewrite(repo, "#"+repo)
	}
	return e, err
}

// keyToInstall returns nil if the host has the key, and otherwise adds it to the changes.
func (s apkStore) keyToInstall(ctx context.Context, d definition, e *edit) (func(context.Context) error, error) {
	if d.KeyURL == "" {
		return nil, nil
	}
	// apk finds a key by the name that it was published under.
	address, _, _ := strings.Cut(strings.TrimSpace(d.KeyURL), "?")
	file, source := s.dir+"/keys/"+path.Base(address), keySource{s.host, d, apkName(d)}
	have, err := readFile(file)
	if err != nil {
		return nil, err
	}
	if have != "" {
		installed, warnings, err := source.check(ctx, func(text string) (bool, error) { return strings.TrimSpace(text) == strings.TrimSpace(have), nil })
		e.warnings = append(e.warnings, warnings...)
		if installed || err != nil {
			return nil, err
		}
	}
	e.changes.Set("key", file)
	return func(ctx context.Context) error {
		key, err := source.text(ctx)
		if err != nil {
			return err
		} else if !strings.Contains(key, "-----BEGIN PUBLIC KEY-----") {
			return errors.New("key_url is not a public key in PEM")
		}
		return writeFile(file, key)
	}, nil
}

func (s apkStore) remove(ctx context.Context, d definition) (edit, error) {
	if now, err := s.get(ctx, d); now.Len() == 0 {
		return edit{}, err
	}
	return edit{changes: value.DictOf("repo", d.name), write: func(context.Context) error { return s.rewrite(apkName(d)) }}, nil
}
