package nested

import (
	"cmp"
	"strings"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

// Comparison tells whether text, which is in lower case, fits pattern.
type Comparison func(pattern, text string) bool

// Glob compares with a shell pattern, whatever the case.
func Glob(pattern, text string) bool { return fnmatch.Match(strings.ToLower(pattern), text) }

// Exact compares whole texts, whatever the case.
func Exact(pattern, text string) bool { return strings.ToLower(pattern) == text }

// SubdictMatch is Salt's subdict_match: whether some split of expression into
// path and pattern, as in "os:Deb*", fits data. A nil compare means Glob.
func SubdictMatch(data *value.Dict, expression, delimiter string, compare Comparison) bool {
	if compare == nil {
		compare = Glob
	}
	m := subdictMatcher{compare, map[attempt]bool{}}
	return m.path(data, expression, cmp.Or(delimiter, DefaultDelimiter), 0)
}

type attempt struct {
	dict    *value.Dict
	pattern string
}

type subdictMatcher struct {
	compare Comparison
	tried   map[attempt]bool // A repeat has failed already, and wildcards bring very many.
}

func (m subdictMatcher) scalar(v value.Value, pattern string) bool {
	return m.compare(pattern, strings.ToLower(value.Str(v)))
}

func (m subdictMatcher) path(data *value.Dict, expression, delimiter string, depth int) bool {
	for key := expression; strings.Contains(key, delimiter); {
		key = key[:strings.LastIndex(key, delimiter)]
		if key == "*" {
			return m.dict(data, expression, depth+1)
		}
		found, ok := Traverse(data, key, delimiter)
		if ok && m.found(found, expression[len(key)+len(delimiter):], depth+1) {
			return true
		}
	}
	return false
}

func (m subdictMatcher) found(v value.Value, pattern string, depth int) bool {
	if d, ok := v.(*value.Dict); ok {
		return d.Len() > 0 && m.dict(d, pattern, depth)
	}
	items, ok := value.Items(v)
	if !ok {
		return m.scalar(v, pattern)
	}
	for _, item := range items {
		if d, ok := item.(*value.Dict); ok && m.dict(d, pattern, depth) || m.scalar(item, pattern) {
			return true
		}
	}
	return false
}

// dict matches a key, or a path below d. Salt uses the default delimiter from here on.
func (m subdictMatcher) dict(d *value.Dict, pattern string, depth int) bool {
	if depth > value.MaxDepth || m.tried[attempt{d, pattern}] {
		return false
	}
	m.tried[attempt{d, pattern}] = true
	pattern, anyKey := strings.CutPrefix(pattern, "*:")
	if pattern == "*" || d.Has(pattern) || m.path(d, pattern, DefaultDelimiter, depth) {
		return true
	}
	// Since Salt 3008.3 a pattern is tried on the keys too. A key that is spelled out keeps its case.
	for key := range d.All() {
		if !strings.EqualFold(value.Str(key), pattern) && m.scalar(key, pattern) {
			return true
		}
	}
	if !anyKey {
		return false
	}
	for _, v := range d.All() {
		if sub, ok := v.(*value.Dict); ok {
			if m.dict(sub, pattern, depth+1) {
				return true
			}
			continue
		}
		items, ok := value.Items(v)
		if !ok {
			items = []value.Value{v}
		}
		for _, item := range items {
			if m.scalar(item, pattern) {
				return true
			}
		}
	}
	return false
}
