package fileclient

import (
	"strings"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/pyre"
)

// Selected applies Salt's include_pat and exclude_pat to a path. A pattern is a
// glob or, after E@, a regular expression. An exclusion wins.
func Selected(path string, include, exclude []string) (bool, error) {
	included, err := matchesAny(path, include)
	if err != nil || !included && len(include) > 0 {
		return false, err
	}
	excluded, err := matchesAny(path, exclude)
	return !excluded, err
}

func matchesAny(path string, patterns []string) (bool, error) {
	for _, pattern := range patterns {
		expression, isRegex := strings.CutPrefix(pattern, "E@")
		if !isRegex {
			if fnmatch.Match(pattern, path) {
				return true, nil
			}
			continue
		}
		re, err := pyre.Compile(expression, 0)
		if err != nil {
			return false, err
		}
		if match, err := re.Search(path); match != nil || err != nil {
			return match != nil, err
		}
	}
	return false, nil
}
