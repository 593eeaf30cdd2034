// Package fnmatch matches shell patterns as Python's fnmatch.fnmatchcase does: "*" and "?" also match "/" and
// a leading dot, and a backslash escapes nothing. It touches nothing.
package fnmatch

import (
	"strings"
	"unicode/utf8"
)

// HasMagic reports whether pattern can match anything but itself.
func HasMagic(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// Match reports whether all of name matches pattern.
func Match(pattern, name string) bool {
	// Only the last star is ever tried again, so the time is not exponential.
	var afterStar, starName string
	starred := false
	for name != "" {
		if rest, ok := strings.CutPrefix(pattern, "*"); ok {
			pattern, afterStar, starName, starred = rest, rest, name, true
			continue
		}
		_, size := utf8.DecodeRuneInString(name)
		if rest, ok := matchOne(pattern, name[:size]); ok {
			pattern, name = rest, name[size:]
			continue
		}
		if !starred {
			return false
		}
		_, size = utf8.DecodeRuneInString(starName)
		starName = starName[size:]
		pattern, name = afterStar, starName
	}
	return strings.Trim(pattern, "*") == ""
}

// matchOne matches a character against the start of pattern and returns the rest.
func matchOne(pattern, char string) (string, bool) {
	if rest, ok := strings.CutPrefix(pattern, "?"); ok {
		return rest, true
	}
	if set, ok := strings.CutPrefix(pattern, "["); ok {
		set, negated := strings.CutPrefix(set, "!")
		// A "]" that comes first is a member, and a set that never closes is plain text.
		if end := strings.IndexByte(set[min(1, len(set)):], ']') + 1; end > 0 {
			r, _ := utf8.DecodeRuneInString(char)
			return set[end+1:], inSet([]rune(set[:end]), r) != negated
		}
	}
	return strings.CutPrefix(pattern, char)
}

func inSet(set []rune, r rune) bool {
	for len(set) > 0 {
		low, high, width := set[0], set[0], 1
		if len(set) > 2 && set[1] == '-' {
			high, width = set[2], 3
		}
		if low <= r && r <= high {
			return true
		}
		set = set[width:]
	}
	return false
}
