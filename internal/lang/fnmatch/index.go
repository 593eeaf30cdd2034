package fnmatch

import (
	"slices"
	"sort"
	"strings"

	"pinch/internal/base/sorting"
)

// Index matches many patterns against the same names. It tries only those that start or end as a pattern does.
// It is not safe for concurrent use.
type Index struct {
	names []string
	// forward and backward are sorted, and made when they are first needed.
	forward, backward []indexed
}

type indexed struct {
	key      string
	position int
}

// NewIndex keeps names, which must not change.
func NewIndex(names []string) *Index { return &Index{names: names} }

// Filter returns the names that match, in their order.
func (x *Index) Filter(pattern string) []string {
	var names []string
	for _, i := range x.Positions(pattern) {
		names = append(names, x.names[i])
	}
	return names
}

// Positions returns where the names that match are, in order.
func (x *Index) Positions(pattern string) []int {
	const few = 8
	start := pattern
	if i := strings.IndexAny(pattern, "*?["); i >= 0 {
		start = pattern[:i]
	}
	candidates := x.startingWith(&x.forward, start, strings.Clone)
	if end := pattern[strings.LastIndexAny(pattern, "*?[]")+1:]; end != "" && len(candidates) > few {
		if others := x.startingWith(&x.backward, end, reversed); len(others) < len(candidates) {
			candidates = others
		}
	}
	var found []int
	for _, c := range candidates {
		if Match(pattern, x.names[c.position]) {
			found = append(found, c.position)
		}
	}
	sorting.Stable(found, func(a, b int) int { return a - b })
	return found
}

func (x *Index) startingWith(table *[]indexed, part string, keyOf func(string) string) []indexed {
	if *table == nil {
		for i, name := range x.names {
			*table = append(*table, indexed{keyOf(name), i})
		}
		sorting.Stable(*table, func(a, b indexed) int { return strings.Compare(a.key, b.key) })
	}
	all, prefix := *table, keyOf(part)
	all = all[sort.Search(len(all), func(i int) bool { return all[i].key >= prefix }):]
	return all[:sort.Search(len(all), func(i int) bool { return !strings.HasPrefix(all[i].key, prefix) })]
}

func reversed(text string) string {
	bytes := []byte(text)
	slices.Reverse(bytes)
	return string(bytes)
}
