// Package suggest finds the name that a user probably meant. It touches nothing.
package suggest

import (
	"iter"
	"slices"
	"strings"
)

// Closest returns the candidate nearest to name, or "" when none is near enough
// to be a likely slip. Ties go to the candidate that sorts first.
func Closest(name string, candidates iter.Seq[string]) string {
	best, limit := "", min(1+len(name)/4, 3, max(len(name)-1, 0)) // Something of the name must be left.
	for candidate := range candidates {
		if gap := len(candidate) - len(name); gap > limit || -gap > limit || candidate == name {
			continue
		}
		d := distance(strings.ToLower(name), strings.ToLower(candidate))
		winsTie := d == limit && (best == "" || isPlainer(candidate, best))
		if d < limit || winsTie {
			best, limit = candidate, d
		}
	}
	return best
}

// isPlainer puts "test" before its alias "TEST", and otherwise goes by the alphabet.
func isPlainer(a, b string) bool {
	if strings.EqualFold(a, b) {
		return a > b
	}
	return strings.ToLower(a) < strings.ToLower(b)
}

// Nested is Closest for names whose parts are joined by sep, such as paths. Failing a slip in the spelling,
// it finds the only candidate that is name with more parts in front, or with fewer.
func Nested(name, sep string, candidates []string) string {
	var longer, shorter []string
	for _, candidate := range candidates {
		if strings.HasSuffix(candidate, sep+name) {
			longer = append(longer, candidate)
		} else if strings.HasSuffix(name, sep+candidate) {
			shorter = append(shorter, candidate)
		}
	}
	closest := Closest(name, slices.Values(candidates))
	switch {
	case closest != "":
		return closest
	case len(longer) == 1:
		return longer[0]
	case len(shorter) == 1:
		return shorter[0]
	}
	return ""
}

// SLS returns "did you mean X?" or "" for the name of an SLS, which may have been written as its file or its URL.
func SLS(name string, names []string) string {
	for _, ending := range []string{".sls", ".yml", ".yaml", "/init", "/"} {
		name = strings.TrimSuffix(name, ending)
	}
	name = strings.ReplaceAll(name, "/", ".")
	if !slices.Contains(names, name) {
		name = Nested(name, ".", names)
	}
	return ask(name)
}

func ask(meant string) string {
	if meant == "" {
		return ""
	}
	return "did you mean " + meant + "?"
}

// Question returns "did you mean X?", or "".
func Question(name string, candidates iter.Seq[string]) string {
	return ask(Closest(name, candidates))
}

// Hint returns "; did you mean X?" to end a message with, or "".
func Hint(name string, candidates iter.Seq[string]) string {
	if question := Question(name, candidates); question != "" {
		return "; " + question
	}
	return ""
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := previous[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, previous[j]+1, row[j-1]+1)
			swapped := i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]
			if swapped {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}
