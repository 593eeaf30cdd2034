package selinux

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"pinch/internal/lang/pyre"
)

// A policy is the files that selabel_file(5) describes. They are read here because
// asking matchpathcon would cost a process for each file that is written.
type policy struct {
	stamp string
	// rules are in the order in which they are tried.
	rules []*rule
	// aliases are the administrator's and then the distribution's: pairs of a folder and the one that it stands for.
	aliases [2][][]string
	// customizable are the types that people set by hand, and that relabelling leaves.
	customizable map[string]bool
}

type rule struct {
	pattern, kind, label string
	// prefix starts every name that matches, so that few patterns are ever compiled.
	prefix   string
	compiled func(path string) (bool, error)
}

const (
	configDir = "/etc/selinux"
	contexts  = "/contexts/files/file_contexts"
	special   = `.^$?*+|[({`
)

var kinds = map[fs.FileMode]string{
	0: "--", fs.ModeDir: "-d", fs.ModeSymlink: "-l", fs.ModeNamedPipe: "-p", fs.ModeSocket: "-s",
	fs.ModeDevice: "-b", fs.ModeDevice | fs.ModeCharDevice: "-c",
}

var (
	lock   sync.Mutex
	loaded *policy
)

// currentPolicy reads the policy again when it has changed, as semanage and packages change it during a run.
func currentPolicy() (*policy, error) {
	lock.Lock()
	defer lock.Unlock()
	dir, stamp := policyDir(), ""
	for _, suffix := range []string{"", ".homedirs", ".local", ".subs", ".subs_dist"} {
		if info, err := os.Stat(dir + contexts + suffix); err == nil {
			stamp += fmt.Sprint(dir, suffix, info.Size(), info.ModTime().UnixNano())
		}
	}
	if loaded == nil || loaded.stamp != stamp {
		p, err := readPolicy(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot read the SELinux policy: %w", err)
		}
		p.stamp, loaded = stamp, p
	}
	return loaded, nil
}

func policyDir() string {
	name := "targeted"
	text, _ := os.ReadFile(configDir + "/config") // Without it, the default holds.
	for line := range strings.Lines(string(text)) {
		if setting, found := strings.CutPrefix(strings.TrimSpace(line), "SELINUXTYPE="); found {
			name = strings.TrimSpace(setting)
		}
	}
	return configDir + "/" + name
}

func readPolicy(dir string) (*policy, error) {
	var failures error
	// rows returns the words of each line, the last line first, since that one wins.
	rows := func(name string) (rows [][]string) {
		text, err := os.ReadFile(dir + name)
		closedToUser := errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0
		if !errors.Is(err, fs.ErrNotExist) && !closedToUser {
			failures = errors.Join(failures, err)
		}
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
				rows = append(rows, words)
			}
		}
		slices.Reverse(rows)
		return rows
	}
	p := &policy{aliases: [2][][]string{rows(contexts + ".subs"), rows(contexts + ".subs_dist")}, customizable: map[string]bool{}}
	for _, words := range rows("/contexts/customizable_types") {
		p.customizable[words[0]] = true
	}
	var plain, patterns []*rule
	for _, words := range slices.Concat(rows(contexts+".local"), rows(contexts+".homedirs"), rows(contexts)) {
		r := &rule{pattern: words[0], label: words[len(words)-1], prefix: prefixOf(words[0])}
		if len(words) > 2 {
			r.kind = words[1]
		}
		if isPlain(r.pattern) {
			plain = append(plain, r)
		} else {
			patterns = append(patterns, r)
		}
	}
	p.rules = append(plain, patterns...)
	return p, failures
}

func isPlain(pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' {
			i++
		} else if strings.IndexByte(special, pattern[i]) >= 0 {
			return false
		}
	}
	return true
}

func prefixOf(pattern string) string {
	end := strings.IndexAny(pattern, special+`\`)
	switch {
	case end < 0:
		return pattern
	case end > 0 && strings.IndexByte("?*{", pattern[end]) >= 0:
		return pattern[:end-1]
	}
	return pattern[:end]
}

// typeOf returns "" for a name to which the policy gives no label.
func (p *policy) typeOf(path string, kind fs.FileMode) (string, error) {
	for _, aliases := range p.aliases {
		for _, pair := range aliases {
			if len(pair) == 2 && strings.HasPrefix(path+"/", pair[0]+"/") {
				path = strings.Replace(pair[1]+path[len(pair[0]):], "//", "/", 1)
				break
			}
		}
	}
	wantedKind := kinds[kind.Type()]
	for _, r := range p.rules {
		fitsKind := r.kind == "" || r.kind == wantedKind
		if !fitsKind || !strings.HasPrefix(path, r.prefix) {
			continue
		}
		matches, err := r.matches(path)
		if err != nil {
			return "", fmt.Errorf("the SELinux rule for %s: %w", r.pattern, err)
		}
		if !matches {
			continue
		}
		if parts := strings.Split(r.label, ":"); len(parts) > 2 {
			return parts[2], nil
		}
		break // It is <<none>>.
	}
	return "", nil
}

func (r *rule) matches(path string) (_ bool, err error) {
	lock.Lock()
	defer lock.Unlock()
	if r.compiled == nil {
		if r.compiled, err = compile("(?s)^(?:" + r.pattern + ")$"); err != nil {
			return false, err
		}
	}
	return r.compiled(path)
}

// compile prefers Go's engine, which knows PCRE's [[:alpha:]]. The other has its look-ahead.
func compile(pattern string) (func(string) (bool, error), error) {
	if re, err := regexp.Compile(pattern); err == nil {
		return func(path string) (bool, error) { return re.MatchString(path), nil }, nil
	}
	re, err := pyre.Compile(pattern, 0)
	return func(path string) (bool, error) {
		match, err := re.Search(path)
		return match != nil, err
	}, err
}
