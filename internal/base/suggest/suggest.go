// Package suggest finds the name that a user probably meant. It touches nothing.
package suggest

import (
	"iter"
	"strings"
)

// Closest returns the candidate nearest to name, or "" when none is near enough
// to be a likely slip. Ties go to the candidate that sorts first.
func Closest(name string, candidates iter.Seq[string]) string {
	best, limit := "", min(1+len(name)/4, 3)
	for candidate := range candidates {
		if gap := len(candidate) - len(name); gap > limit || -gap > limit || candidate == name {
			continue
		}
		d := distance(strings.ToLower(name), strings.ToLower(candidate))
		winsTie := d == limit && (best == "" || candidate < best)
		if d < limit || winsTie {
			best, limit = candidate, d
		}
	}
	return best
}

// Question returns "did you mean X?", or "".
func Question(name string, candidates iter.Seq[string]) string {
	if closest := Closest(name, candidates); closest != "" {
		return "did you mean " + closest + "?"
	}
	return ""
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
