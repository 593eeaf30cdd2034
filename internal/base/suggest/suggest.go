// Package suggest finds the name that a user probably meant. It touches nothing.
package suggest

import (
	"iter"
	"strings"
)

// Closest returns the candidate nearest to name, or "" when none is near enough
// to be a likely slip. Ties go to the candidate that sorts first.
func Closest(name string, candidates iter.Seq[string]) string {
	best, limit, table := "", slipsIn(name), newTable(strings.ToLower(name))
	for candidate := range candidates {
		if gap := len(candidate) - len(name); gap > limit || -gap > limit || candidate == name {
			continue
		}
		lower := strings.ToLower(candidate)
		for i := range len(lower) {
			table.fill(lower, i+1)
		}
		d := table.distance(len(lower))
		winsTie := d == limit && (best == "" || isPlainer(candidate, best))
		if d < limit || winsTie {
			best, limit = candidate, d
		}
	}
	return best
}

// slipsIn is how far from name a likely slip can be. Something of the name must be left.
func slipsIn(name string) int { return min(1+len(name)/4, 3, max(len(name)-1, 0)) }

// isPlainer puts "test" before its alias "TEST", and otherwise goes by the alphabet.
func isPlainer(a, b string) bool {
	if strings.EqualFold(a, b) {
		return a > b
	}
	return strings.ToLower(a) < strings.ToLower(b)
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

// A table counts the insertions, deletions, replacements and swaps of neighbours between a name and a candidate.
// Row i is for the candidate's first i bytes, and so holds for the next one that starts with those.
type table struct {
	name string
	rows [][]int
}

func newTable(name string) *table {
	first := make([]int, len(name)+1)
	for j := range first {
		first[j] = j
	}
	return &table{name, [][]int{first}}
}

// fill works out row i from those above it, and returns the least distance that the candidate can still have.
func (t *table) fill(candidate string, i int) int {
	if i == len(t.rows) {
		t.rows = append(t.rows, make([]int, len(t.name)+1))
	}
	previous, row, least := t.rows[i-1], t.rows[i], i
	row[0] = i
	for j := 1; j <= len(t.name); j++ {
		replace := previous[j-1]
		if candidate[i-1] != t.name[j-1] {
			replace++
		}
		row[j] = min(replace, previous[j]+1, row[j-1]+1)
		swapped := i > 1 && j > 1 && candidate[i-1] == t.name[j-2] && candidate[i-2] == t.name[j-1]
		if swapped {
			row[j] = min(row[j], t.rows[i-2][j-2]+1)
		}
		least = min(least, row[j])
	}
	return least
}

func (t *table) distance(length int) int { return t.rows[length][len(t.name)] }
