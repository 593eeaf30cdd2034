package check

import (
	"math"
	"regexp"
	"slices"
	"sort"
	"strings"
	"sync"
)

// facts are what a check asks of one text, for each of its states or faults. Each is worked out once.
type facts struct {
	text string

	readsData, hasSteps func() bool
	// firstBranch is the length of the shortest start of the text that has a branch in it, and firstComment that for a Jinja comment.
	firstBranch, firstComment func() int

	lines  func() []string // With their line breaks.
	starts func() []int    // The offset of each line.
	// byFirstWord has the numbers of the lines that start with a dotted name, and words the first line that has a word.
	byFirstWord func() map[string][]int
	words       func() map[string]int
	// lastURLs are the salt:// URLs that end a line.
	lastURLs func() map[string]bool
}

// A factsKey spares reading all of a long text each time that it is looked up.
type factsKey struct {
	start string
	size  int
}

// factsOf returns the same for the same text, whichever host it is read for.
func (r *Report) factsOf(text string) *facts {
	const telling = 1024
	key := factsKey{text[:min(len(text), telling)], len(text)}
	if known := r.facts[key]; known == nil || known.text != text {
		put(&r.facts, key, newFacts(text))
	}
	r.facts[key].text = text // Two strings in the same place compare at once.
	return r.facts[key]
}

func newFacts(text string) *facts {
	f := &facts{
		readsData:    sync.OnceValue(func() bool { return readsData.MatchString(text) }),
		hasSteps:     sync.OnceValue(func() bool { return hasSteps.MatchString(text) }),
		firstBranch:  sync.OnceValue(func() int { return endOfFirst(branching, text) }),
		firstComment: sync.OnceValue(func() int { return endOfFirst(comment, text) }),
		lines:        sync.OnceValue(func() []string { return strings.SplitAfter(text, "\n") }),
	}
	f.starts, f.byFirstWord = sync.OnceValue(f.findStarts), sync.OnceValue(f.findFirstWords)
	f.words, f.lastURLs = sync.OnceValue(f.findWords), sync.OnceValue(f.findLastURLs)
	return f
}

func endOfFirst(pattern *regexp.Regexp, text string) int {
	found := pattern.FindStringIndex(text)
	if found == nil {
		return math.MaxInt
	}
	return found[1]
}

func (f *facts) findStarts() []int {
	starts := []int{0}
	for i, line := range f.lines() {
		starts = append(starts, starts[i]+len(line))
	}
	return starts
}

func (f *facts) findFirstWords() map[string][]int {
	found := map[string][]int{}
	for i, line := range f.lines() {
		word := strings.TrimSpace(line)
		if end := strings.IndexAny(word, ": \t"); end >= 0 {
			word = word[:end]
		}
		if strings.Contains(word, ".") {
			found[word] = append(found[word], i+1)
		}
	}
	return found
}

func (f *facts) findWords() map[string]int {
	found := map[string]int{}
	for i, line := range slices.Backward(f.lines()) {
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t\r\n[],'\"", r) }) {
			found[word] = i + 1
		}
	}
	return found
}

func (f *facts) findLastURLs() map[string]bool {
	found := map[string]bool{}
	for _, line := range f.lines() {
		rest, isWhole := strings.CutSuffix(line, "\n")
		for isWhole && strings.Contains(rest, "salt://") {
			_, rest, _ = strings.Cut(rest, "salt://")
			found["salt://"+rest] = true
		}
	}
	return found
}

// lineAt returns the number of the line that holds an offset.
func (f *facts) lineAt(offset int) int {
	return sort.SearchInts(f.starts()[:len(f.lines())], offset+1)
}

// branchesBy reports whether there is a branch on a line or before it.
func (f *facts) branchesBy(line int) bool {
	return f.firstBranch() <= f.starts()[min(line, len(f.lines()))]
}

// lineStarting returns the first line from one on that starts with a dotted name, or else that one.
func (f *facts) lineStarting(name string, from int) int {
	lines := f.byFirstWord()[name]
	if i := sort.SearchInts(lines, from); i < len(lines) {
		return lines[i]
	}
	return from
}

// printsNear reports whether a template prints something close to a line, which may be what broke the YAML there.
func (f *facts) printsNear(line int) bool {
	lines := f.lines()
	from, to := min(max(line-1-nearbyLines, 0), len(lines)), min(line+nearbyLines, len(lines))
	return strings.Contains(strings.Join(lines[from:to], ""), "{{")
}
