package suggest

import (
	"slices"
	"sort"
	"strings"

	"pinch/internal/base/sorting"
)

// Index finds what was meant by many names among the same candidates, without trying each.
// It is not safe for concurrent use.
type Index struct {
	names []string
	// sorted has the winner of a tie first. It is made when it is first needed, and so are the others.
	sorted []candidate
	has    map[string]bool
	// longer has, for what follows a sep in any candidate, the candidates that end so.
	longer map[string][]string
	sep    string
}

type candidate struct{ lower, name string }

// NewIndex keeps candidates, which must not change.
func NewIndex(candidates []string) *Index { return &Index{names: candidates} }

// Closest is the function Closest.
func (x *Index) Closest(name string) string {
	if x.sorted == nil {
		for _, name := range x.names {
			x.sorted = append(x.sorted, candidate{strings.ToLower(name), name})
		}
		sorting.Stable(x.sorted, func(a, b candidate) int {
			if a.lower == b.lower {
				return strings.Compare(b.name, a.name)
			}
			return strings.Compare(a.lower, b.lower)
		})
	}
	for limit := range slipsIn(name) + 1 {
		if found := x.firstWithin(name, limit); found != "" {
			return found
		}
	}
	return ""
}

// firstWithin passes over all candidates that start with something which is too far from name already.
func (x *Index) firstWithin(name string, limit int) string {
	table, previous := newTable(strings.ToLower(name)), ""
	for rest := x.sorted; len(rest) > 0; {
		c := rest[0]
		done := 0
		for done < min(len(previous), len(c.lower)) && previous[done] == c.lower[done] {
			done++
		}
		near := true
		for ; near && done < len(c.lower); done++ {
			near = table.fill(c.lower, done+1) <= limit
		}
		previous = c.lower[:done]
		switch {
		case !near:
			rest = rest[sort.Search(len(rest), func(i int) bool { return !strings.HasPrefix(rest[i].lower, previous) }):]
		case c.name != name && table.distance(done) <= limit:
			return c.name
		default:
			rest = rest[1:]
		}
	}
	return ""
}

// Question is the function Question.
func (x *Index) Question(name string) string { return ask(x.Closest(name)) }

// Nested is Closest for names whose parts are joined by sep, such as paths. Failing a slip in the spelling,
// it finds the only candidate that is name with more parts in front, or with fewer.
func (x *Index) Nested(name, sep string) string {
	if closest := x.Closest(name); closest != "" {
		return closest
	}
	x.split(sep)
	shorter := slices.DeleteFunc(endings(name, sep), func(ending string) bool { return !x.has[ending] })
	switch longer := x.longer[name]; {
	case len(longer) == 1:
		return longer[0]
	case len(shorter) == 1:
		return shorter[0]
	}
	return ""
}

// SLS returns "did you mean X?" or "" for the name of an SLS, which may have been written as its file or its URL.
func (x *Index) SLS(name string) string {
	for _, ending := range []string{".sls", ".yml", ".yaml", "/init", "/"} {
		name = strings.TrimSuffix(name, ending)
	}
	name = strings.ReplaceAll(name, "/", ".")
	x.split(".")
	if !x.has[name] {
		name = x.Nested(name, ".")
	}
	return ask(name)
}

func (x *Index) split(sep string) {
	if x.sep == sep {
		return
	}
	x.sep, x.has, x.longer = sep, map[string]bool{}, map[string][]string{}
	for _, name := range x.names {
		x.has[name] = true
		for _, ending := range endings(name, sep) {
			x.longer[ending] = append(x.longer[ending], name)
		}
	}
}

// endings returns what follows each sep in name.
func endings(name, sep string) (all []string) {
	for _, rest, found := strings.Cut(name, sep); found; _, rest, found = strings.Cut(rest, sep) {
		all = append(all, rest)
	}
	return all
}
