package cp

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/manage/place"
	"pinch/internal/platform/homedir"
	"pinch/internal/proto/transfer"
)

const wildcards = "*?["

// fromHome takes a relative path as scp does.
func fromHome(written string) (string, error) {
	path := homedir.Expand(written)
	if user, _, isBelow := strings.Cut(path, "/"); isBelow && strings.HasPrefix(user, "~") {
		return "", fmt.Errorf("%s: there is no user %s", written, user[1:])
	} else if !filepath.IsAbs(path) {
		path = homedir.Expand("~/") + path
	}
	return filepath.Clean(path), nil
}

// isBracketedName reports whether path is there under a name such as [x], which as a pattern would not match itself.
func isBracketedName(path, pattern string) bool {
	_, err := os.Lstat(path)
	matchesItself, _ := filepath.Match(pattern, pattern) // A faulty pattern matches nothing.
	return err == nil && !matchesItself
}

// expand is a shell's globbing, but for a bracketed name, and it tells of a folder that cannot be read.
// A match is offered under its path from the first wildcard on, so that /srv/*/log gives a/log and b/log.
func expand(written string) []transfer.Source {
	pattern, err := fromHome(written)
	if err != nil {
		return []transfer.Source{{Err: err}}
	}
	wildcard := strings.IndexAny(pattern, wildcards)
	if wildcard < 0 || isBracketedName(pattern, pattern) {
		source := transfer.Source{Path: pattern, Names: transfer.NameOf(written)}
		if strings.HasPrefix(written, "~") && !strings.Contains(strings.TrimRight(written, "/"), "/") {
			source.Names = transfer.NameOf(pattern)
		}
		return []transfer.Source{source}
	}
	fixed := pattern[:strings.LastIndex(pattern[:wildcard], "/")+1]
	sources := matches(fixed, nil, strings.Split(pattern[len(fixed):], "/"))
	if strings.HasSuffix(written, "/") {
		sources = slices.DeleteFunc(sources, func(s transfer.Source) bool { return s.Err == nil && !place.IsDir(s.Path) })
	}
	switch {
	case slices.ContainsFunc(sources, func(s transfer.Source) bool { return s.Err == nil }):
		return sources
	case len(sources) > 0:
		return []transfer.Source{{Err: fmt.Errorf("nothing matches %s: %w", pattern, sources[0].Err)}}
	}
	return []transfer.Source{{Err: fmt.Errorf("nothing matches %s", pattern)}}
}

// matches returns what the patterns, one for each level, find in dir. names lead from the first wildcard to dir.
func matches(dir string, names, patterns []string) (sources []transfer.Source) {
	if len(patterns) == 0 {
		return []transfer.Source{{Path: dir, Names: names}}
	}
	found, err := matchNames(dir, patterns[0])
	if errors.Is(err, fs.ErrPermission) {
		return []transfer.Source{{Names: names, Err: fmt.Errorf("cannot read %s: %w", dir, fs.ErrPermission)}}
	}
	for _, name := range found {
		sources = append(sources, matches(filepath.Join(dir, name), append(slices.Clip(names), name), patterns[1:])...)
	}
	return sources
}

func matchNames(dir, pattern string) (names []string, err error) {
	if path := filepath.Join(dir, pattern); !strings.ContainsAny(pattern, wildcards) || isBracketedName(path, pattern) {
		if _, err := os.Lstat(path); err != nil {
			return nil, err
		}
		return []string{pattern}, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		isHidden := strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(pattern, ".")
		// A faulty pattern matches nothing.
		if isMatch, _ := filepath.Match(strings.ReplaceAll(pattern, "[!", "[^"), entry.Name()); isMatch && !isHidden {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
