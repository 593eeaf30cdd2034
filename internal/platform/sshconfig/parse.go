// Package sshconfig reads OpenSSH's client configuration, with Include and
// Match, and works out the settings for a host as ssh does.
//
// It writes nothing. Where the files ask for it, it looks names up, and runs `ssh -V` and
// the commands of `Match exec`.
package sshconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"pinch/internal/platform/homedir"
)

const (
	systemFile = "/etc/ssh/ssh_config"
	// maxIncludeDepth is OpenSSH's own limit.
	maxIncludeDepth = 16
)

// Given is the Origin of an option that is from no file.
const Given = "ssh_options"

// Option is one line of configuration.
type Option struct {
	// Key is in lower case; Name is as it was written.
	Key, Name string
	Args      []string
	// Text is all that follows the name, for the options that take a command.
	Text string
	// Origin is the file and line, or Given.
	Origin string

	// An Include is read for each host, since its names may hold tokens.
	includeBase string
}

// Config is the parsed files. It is safe for concurrent use.
type Config struct {
	files    [][]Option
	included sync.Map // What each pattern gave, by includeKey.
	blocks   sync.Map // Those of each long file, by its first option.
}

type includeKey struct{ base, pattern string }

// ParseOption reads "Name=value" or "Name value".
func ParseOption(line string) (Option, error) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line, " \t=")
	if end <= 0 {
		return Option{}, fmt.Errorf("the SSH option %q has no value", line)
	}
	name := strings.Trim(line[:end], `"`)
	o := Option{Key: strings.ToLower(name), Name: name, Origin: Given}
	o.Text = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line[end:]), "="))
	var err error
	o.Args, err = Fields(o.Text)
	if err == nil && len(o.Args) == 0 {
		err = errors.New("it has no value")
	}
	if err != nil {
		return o, fmt.Errorf("the SSH option %s: %w", o.Name, err)
	}
	return o, nil
}

// Load reads the named file alone, as `ssh -F` does. With no name it reads the
// user's file and then the system's, where they exist. "none" reads nothing.
func Load(path string) (*Config, error) {
	c := &Config{}
	own := homedir.ExpandLikeSSH("~/.ssh/config")
	paths, optional := []string{path}, path == "" || path == own
	if path == "none" {
		return c, nil
	} else if optional {
		paths = []string{own, systemFile}
	}
	for _, path := range paths {
		base := filepath.Dir(own)
		if path == systemFile {
			base = filepath.Dir(systemFile)
		}
		// As in ssh, a usual file that cannot be opened is passed over: in a container, HOME may be another user's.
		if optional && unix.Access(path, unix.R_OK) != nil {
			continue
		}
		options, err := parseFile(path, base)
		if err != nil {
			return nil, err
		}
		c.files = append(c.files, options)
	}
	return c, nil
}

func parseFile(path, base string) ([]Option, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("ssh_config: %w", err)
	}
	// The file can name commands to run.
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o002 != 0 {
		return nil, fmt.Errorf("%s: any user can write to it; run `chmod o-w %s`", path, path)
	}
	return parse(path, string(data), base)
}

func parse(path, text, includeBase string) ([]Option, error) {
	var options []Option
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		o, err := ParseOption(line)
		o.Origin = fmt.Sprintf("%s:%d", path, i+1)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", o.Origin, err)
		}
		if o.Key == "include" {
			o.includeBase = includeBase
		}
		options = append(options, o)
	}
	return options, nil
}

// include returns the files that an Include names for the host of s.
func (c *Config) include(o Option, s *Settings, depth int) ([][]Option, error) {
	if depth >= maxIncludeDepth {
		return nil, fmt.Errorf("%s: Include is nested more than %d deep", o.Origin, maxIncludeDepth)
	}
	var files [][]Option
	for _, arg := range o.Args {
		pattern, err := s.Expand(arg)
		if err != nil { // ssh also goes on.
			s.Warnings = append(s.Warnings, fmt.Sprintf("%s: Include %s is left out: %v", o.Origin, arg, err))
			continue
		}
		read, _ := c.included.LoadOrStore(includeKey{o.includeBase, pattern}, sync.OnceValues(func() ([][]Option, error) {
			return parseMatches(o, pattern)
		}))
		more, err := read.(func() ([][]Option, error))()
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return files, nil
}

func parseMatches(include Option, pattern string) ([][]Option, error) {
	pattern = homedir.ExpandLikeSSH(pattern)
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(include.includeBase, pattern)
	}
	paths, err := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	if err != nil {
		return nil, fmt.Errorf("%s: Include: %w", include.Origin, err)
	}
	var files [][]Option
	for _, path := range paths {
		hidden := filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
		if info, err := os.Stat(path); err != nil || info.IsDir() || hidden {
			continue
		}
		options, err := parseFile(path, include.includeBase)
		if err != nil {
			return nil, err
		}
		files = append(files, options)
	}
	return files, nil
}

// Aliases lists the names on Host lines that are not patterns. A file that is
// included by a host's own name cannot add any.
func (c *Config) Aliases() ([]string, error) {
	var aliases []string
	var walk func(files [][]Option, depth int) error
	walk = func(files [][]Option, depth int) error {
		for _, o := range slices.Concat(files...) {
			switch o.Key {
			case "host":
				aliases = append(aliases, o.Args...)
			case "include":
				included, err := c.include(o, &Settings{Alias: "\x00"}, depth)
				if err == nil {
					err = walk(included, depth+1)
				}
				if err != nil {
					return err
				}
			}
		}
		return nil
	}
	err := walk(c.files, 0)
	aliases = slices.DeleteFunc(aliases, func(name string) bool { return name == "" || strings.ContainsAny(name, "*?!") })
	slices.Sort(aliases)
	return slices.Compact(aliases), err
}
