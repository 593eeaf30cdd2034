// Package pyre is Python's re module. Offsets count bytes. It touches nothing.
//
// A pattern runs on Go's linear-time engine wherever that gives Python's
// answer, and otherwise on a backtracking engine under a time limit.
package pyre

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// Flags are the flags of Python's re, with the same numbers.
type Flags int

// The flags.
const (
	IgnoreCase Flags = 2
	Locale     Flags = 4
	Multiline  Flags = 8
	DotAll     Flags = 16
	Unicode    Flags = 32
	Verbose    Flags = 64
	ASCII      Flags = 256
)

// Limits.
const (
	timeLimit       = 5 * time.Second // For one call on the backtracking engine.
	MaxPatternSize  = 1 << 20
	MaxResultSize   = 1 << 28 // For what Sub builds.
	maxNesting      = 200
	maxCached       = 1024
	maxBacktracking = 1 << 24 // Words of memory.
)

var flagLetters = map[byte]Flags{'i': IgnoreCase, 'L': Locale, 'm': Multiline, 's': DotAll, 'u': Unicode, 'x': Verbose, 'a': ASCII}

// FlagNamed returns the flag that Python calls re.NAME, in any case.
func FlagNamed(name string) (Flags, bool) {
	flag, ok := map[string]Flags{
		"I": IgnoreCase, "IGNORECASE": IgnoreCase, "L": Locale, "LOCALE": Locale, "M": Multiline, "MULTILINE": Multiline,
		"S": DotAll, "DOTALL": DotAll, "U": Unicode, "UNICODE": Unicode, "X": Verbose, "VERBOSE": Verbose,
		"A": ASCII, "ASCII": ASCII, "NOFLAG": 0,
	}[strings.ToUpper(name)]
	return flag, ok
}

type anchoring int

const (
	anywhere anchoring = iota
	atStart
	whole
	advancing // Here, and not empty: what Python tries after an empty match.
	anchorings
)

// Regexp is a compiled pattern. Goroutines may share it.
type Regexp struct {
	pattern string
	translation
	linear       [anchorings]func() (*regexp.Regexp, error)
	backtracking [anchorings]func() (*regexp2.Regexp, error)
}

type cacheKey struct {
	pattern string
	flags   Flags
}

var cache struct {
	sync.Mutex
	compiled map[cacheKey]*Regexp
}

// Compile is re.compile. Results are cached.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	key := cacheKey{pattern, flags}
	cache.Lock()
	re := cache.compiled[key]
	cache.Unlock()
	if re != nil {
		return re, nil
	}
	re, err := compile(pattern, flags)
	if err != nil {
		return nil, fmt.Errorf("bad regular expression %.200q: %w", pattern, err)
	}
	cache.Lock()
	defer cache.Unlock()
	if cache.compiled == nil || len(cache.compiled) >= maxCached {
		cache.compiled = map[cacheKey]*Regexp{}
	}
	cache.compiled[key] = re
	return re, nil
}

func compile(pattern string, flags Flags) (*Regexp, error) {
	if len(pattern) > MaxPatternSize {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", MaxPatternSize)
	}
	t, err := translate(pattern, flags)
	if err != nil {
		return nil, err
	}
	re := &Regexp{pattern: pattern, translation: t}
	for mode, form := range [anchorings]string{`%s`, `\A(?:%s)`, `\A(?:%s)\z`, `\G(?:%s)(?!\G)`} {
		re.linear[mode] = sync.OnceValues(func() (*regexp.Regexp, error) {
			return regexp.Compile(fmt.Sprintf(form, t.forLinear))
		})
		re.backtracking[mode] = sync.OnceValues(func() (*regexp2.Regexp, error) {
			engine, err := regexp2.Compile(fmt.Sprintf(form, t.forBacktracking), regexp2.OptionMaxBacktrackingStackSize(maxBacktracking))
			if err == nil {
				engine.MatchTimeout = timeLimit
			}
			return engine, err
		})
	}
	if re.needsBacktracking {
		_, err = re.backtracking[anywhere]()
	}
	return re, err
}

// String returns the pattern.
func (re *Regexp) String() string { return re.pattern }

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int { return re.groups }

// GroupIndex returns the number of a named group.
func (re *Regexp) GroupIndex(name string) (int, bool) {
	i, ok := re.names[name]
	return i, ok
}

// linearFor returns Go's engine, or nil when it might not give Python's answer for s.
func (re *Regexp) linearFor(s string, mode anchoring) *regexp.Regexp {
	enginesDiffer := func() bool { return re.hasDollar && strings.HasSuffix(s, "\n") || re.hasUnicodeClass && !isASCII(s) }
	if re.needsBacktracking || enginesDiffer() {
		return nil
	}
	engine, _ := re.linear[mode]() // It refuses large repeat counts, which the other engine takes.
	return engine
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// Match is one match. A nil *Match is no match.
type Match struct {
	text  string
	spans []int
}

// Span returns the offsets of group i, or -1, -1 when it took no part.
func (m *Match) Span(i int) (start, end int) { return m.spans[2*i], m.spans[2*i+1] }

// Start returns the offset at which the match starts.
func (m *Match) Start() int { return m.spans[0] }

// End returns the offset just past the match.
func (m *Match) End() int { return m.spans[1] }

// Text returns all that matched.
func (m *Match) Text() string { return m.text[m.Start():m.End()] }

// Group returns the text of group i, and whether the group took part.
func (m *Match) Group(i int) (string, bool) {
	start, end := m.Span(i)
	if start < 0 {
		return "", false
	}
	return m.text[start:end], true
}

// Groups returns groups 1 and up, with "" for one that took no part.
func (m *Match) Groups() []string {
	groups := make([]string, len(m.spans)/2-1)
	for i := range groups {
		groups[i], _ = m.Group(i + 1)
	}
	return groups
}

// Search finds the first match anywhere in s. The only errors are limits.
func (re *Regexp) Search(s string) (*Match, error) { return re.first(s, anywhere) }

// Match matches at the start of s.
func (re *Regexp) Match(s string) (*Match, error) { return re.first(s, atStart) }

// FullMatch matches all of s.
func (re *Regexp) FullMatch(s string) (*Match, error) { return re.first(s, whole) }

func (re *Regexp) first(s string, mode anchoring) (*Match, error) {
	if engine := re.linearFor(s, mode); engine != nil {
		if spans := engine.FindStringSubmatchIndex(s); spans != nil {
			return &Match{s, spans}, nil
		}
		return nil, nil
	}
	m, _, err := re.backtrack(decode(s), mode, 0)
	return m, err
}

// FindIter is re.finditer: the first count matches, or all of them when count is 0.
func (re *Regexp) FindIter(s string, count int) ([]*Match, error) {
	var matches []*Match
	if count < 0 {
		return nil, nil
	}
	// Go drops an empty match that follows another match, and Python keeps it.
	if engine := re.linearFor(s, anywhere); engine != nil && !re.mayBeEmpty {
		if count == 0 {
			count = -1
		}
		for _, spans := range engine.FindAllStringSubmatchIndex(s, count) {
			matches = append(matches, &Match{s, spans})
		}
		return matches, nil
	}
	in, deadline := decode(s), time.Now().Add(timeLimit)
	for at, mode := 0, anywhere; at <= len(in.runes) && (count == 0 || len(matches) < count); {
		m, end, err := re.backtrack(in, mode, at)
		switch {
		case err != nil:
			return nil, err
		case time.Now().After(deadline):
			return nil, re.limitError(regexp2.ErrMatchTimeout)
		case m == nil && mode == anywhere:
			return matches, nil
		case m == nil:
			at, mode = at+1, anywhere
			continue
		}
		matches, at, mode = append(matches, m), end, anywhere
		if m.Start() == m.End() {
			mode = advancing
		}
	}
	return matches, nil
}

type input struct {
	text    string
	runes   []rune
	offsets []int // Of each rune, and of the end.
}

func decode(s string) input {
	in := input{s, make([]rune, 0, len(s)), make([]int, 0, len(s)+1)}
	for offset, r := range s {
		in.runes, in.offsets = append(in.runes, r), append(in.offsets, offset)
	}
	in.offsets = append(in.offsets, len(s))
	return in
}

// backtrack also returns the index of the rune at which the match ends.
func (re *Regexp) backtrack(in input, mode anchoring, at int) (*Match, int, error) {
	engine, err := re.backtracking[mode]()
	if err != nil {
		return nil, 0, fmt.Errorf("bad regular expression %.200q: %w", re.pattern, err)
	}
	found, err := engine.FindRunesMatchStartingAt(in.runes, at)
	if err != nil {
		return nil, 0, re.limitError(err)
	}
	if found == nil {
		return nil, 0, nil
	}
	m := &Match{in.text, make([]int, 0, 2*re.groups+2)}
	for i := range re.groups + 1 {
		if g := found.GroupByNumber(i); g != nil && len(g.Captures) > 0 {
			m.spans = append(m.spans, in.offsets[g.RuneIndex], in.offsets[g.RuneIndex+g.RuneLength])
		} else {
			m.spans = append(m.spans, -1, -1)
		}
	}
	return m, found.RuneIndex + found.RuneLength, nil
}

// limitError leaves out the engine's own message, which quotes the text: that may be a secret.
func (re *Regexp) limitError(err error) error {
	if errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
		return fmt.Errorf("regular expression %.200q passed the limit on memory for backtracking", re.pattern)
	}
	return fmt.Errorf("regular expression %.200q passed the time limit of %s", re.pattern, timeLimit)
}

// FindAll is re.findall: for each match its groups, or the whole match when the pattern has none.
func (re *Regexp) FindAll(s string) ([][]string, error) {
	matches, err := re.FindIter(s, 0)
	found := make([][]string, len(matches))
	for i, m := range matches {
		found[i] = m.Groups()
		if re.groups == 0 {
			found[i] = []string{m.Text()}
		}
	}
	return found, err
}

// Split is re.split, with "" for a group that took no part. A maxSplit of 0 is no limit.
func (re *Regexp) Split(s string, maxSplit int) ([]string, error) {
	matches, err := re.FindIter(s, maxSplit)
	var parts []string
	at := 0
	for _, m := range matches {
		parts = append(append(parts, s[at:m.Start()]), m.Groups()...)
		at = m.End()
	}
	return append(parts, s[at:]), err
}

// Escape is re.escape.
func Escape(s string) string {
	var b strings.Builder
	for i := range len(s) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", s[i]) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(s[i])
	}
	return b.String()
}
