// Package secret remembers decrypted values, and masks them in text and data. It touches nothing.
package secret

import (
	"cmp"
	"encoding/base64"
	"math/big"
	"slices"
	"strings"
	"sync"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// Mask stands where a secret stood.
const Mask = "**********"

const (
	// A secret shorter than this is masked only as a whole word, and a line of a secret not at all.
	shortest = 4
	// The start of a secret is masked from this length on, since messages cut long texts short.
	tellingPrefix = 24
	// Fewer letters of Base64 than this would also turn up by chance.
	shortestEncoded = 7
)

// structure is the keys that give a result its shape. They say nothing, and outputters need them.
var structure = []string{"name", "result", "changes", "comment", "warnings", "retcode", "duration", "start_time", "__id__", "__sls__", "__run_num__", "__observes__", "__jid__"}

// Set is the secrets of one job. The zero Set is empty. It is safe for concurrent use.
type Set struct {
	mu      sync.RWMutex
	byStart map[string][]string // By their first few bytes, and sorted.
	short   map[string]bool
	// opening has each start of a key of byStart, and shortOpening that of a short secret.
	opening, shortOpening map[string]bool
}

// Add remembers a secret, each of its lines, and the usual ways to quote or encode it.
func (s *Set) Add(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	trimmed := strings.TrimSpace(secret)
	if len(trimmed) < shortest {
		if trimmed != "" {
			s.addShort(trimmed)
		}
		return
	}
	s.addBase64(strings.TrimRight(secret, "\n"))
	for _, piece := range append(strings.Split(trimmed, "\n"), trimmed) {
		for _, form := range quotings(strings.TrimSpace(piece)) {
			s.add(form)
		}
	}
}

// addBase64 also adds how the secret reads within a longer text, as in the user:password of a
// login. That depends on where it starts within a group of three bytes.
func (s *Set) addBase64(secret string) {
	s.add(base64.StdEncoding.EncodeToString([]byte(secret)))
	for offset := range 3 {
		padded := strings.Repeat(" ", offset) + secret
		// The letters at both ends also hold bits of the neighbours.
		own := base64.StdEncoding.EncodeToString([]byte(padded))[(offset*8+5)/6 : len(padded)*8/6]
		if len(own) >= shortestEncoded {
			s.add(own)
		}
	}
}

func (s *Set) prepare() {
	if s.byStart == nil {
		s.byStart, s.short = map[string][]string{}, map[string]bool{}
		s.opening, s.shortOpening = map[string]bool{}, map[string]bool{}
	}
}

func (s *Set) addShort(secret string) {
	s.prepare()
	s.short[secret] = true
	for n := range len(secret) + 1 {
		s.shortOpening[secret[:n]] = true
	}
}

func (s *Set) add(form string) {
	if len(form) < shortest {
		return
	}
	s.prepare()
	alike := s.byStart[form[:shortest]]
	if i, known := slices.BinarySearch(alike, form); !known {
		s.byStart[form[:shortest]] = slices.Insert(alike, i, form)
	}
	for n := range shortest {
		s.opening[form[:n]] = true
	}
}

func (s *Set) empty() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.byStart)+len(s.short) == 0
}

func inWord(text string, i int) bool {
	return 0 <= i && i < len(text) && ('a' <= text[i]|0x20 && text[i]|0x20 <= 'z' || '0' <= text[i] && text[i] <= '9')
}

// lengthAt returns how many bytes of text, from i on, are a secret.
func (s *Set) lengthAt(text string, i int) int {
	rest := text[i:]
	if n := lengthIn(s.byStart[rest[:min(shortest, len(rest))]], rest); n > 0 {
		return n
	}
	if len(s.short) == 0 || inWord(text, i-1) {
		return 0
	}
	for n := min(shortest-1, len(rest)); n > 0; n-- {
		if s.short[rest[:n]] && !inWord(text, i+n) {
			return n
		}
	}
	return 0
}

// lengthIn returns how long a start of text is one of the sorted secrets, or a telling start of one.
func lengthIn(secrets []string, text string) int {
	for len(secrets) > 0 {
		// No secret has more in common with the text than the two between which it would stand.
		at, isOne := slices.BinarySearch(secrets, text)
		if isOne {
			return len(text)
		}
		before, after := 0, 0
		if at > 0 {
			before = common(secrets[at-1], text)
		}
		if at < len(secrets) {
			after = common(secrets[at], text)
		}
		if max(before, after) >= tellingPrefix {
			return max(before, after)
		}
		secrets, text = secrets[:at], text[:before]
	}
	return 0
}

func common(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// Text masks the secrets in a text and, if it is a diff, what they replace.
func (s *Set) Text(text string) string {
	if s.empty() {
		return text
	}
	masked := s.plain(text)
	if masked == text || !strings.Contains(text, "+") {
		return masked
	}
	return s.plain(s.hideRemoved(text))
}

// MaskError returns err, which may be nil, with its text masked. errors.Is and errors.As still reach it.
func (s *Set) MaskError(err error) error {
	if err == nil {
		return nil
	}
	if text := s.Text(err.Error()); text != err.Error() {
		return fault.Reword(err, text)
	}
	return err
}

func (s *Set) holds(text string) bool { return s.plain(text) != text }

// plain masks the secrets themselves.
func (s *Set) plain(text string) string {
	whole := Stream{secrets: s, text: text}
	return whole.advance(true)
}

// Value returns v with the secrets masked in its keys and values. v is not changed.
func (s *Set) Value(v value.Value) value.Value {
	if s.empty() {
		return v
	}
	return s.walk(v, 0)
}

func (s *Set) walk(v value.Value, depth int) value.Value {
	if depth > value.MaxDepth {
		return Mask
	}
	each := func(items []value.Value) []value.Value {
		masked := make([]value.Value, len(items))
		for i, item := range items {
			masked[i] = s.walk(item, depth+1)
		}
		return masked
	}
	switch v := v.(type) {
	case string:
		return s.Text(v)
	case value.Bytes:
		return value.Bytes(s.Text(string(v)))
	case int64, float64, *big.Int:
		// A secret of digits becomes a number when a template writes it into YAML.
		if text := value.Str(v); len(text) >= shortest && s.Text(text) == Mask {
			return Mask
		}
	case *value.List:
		return &value.List{Items: each(v.Items)}
	case value.Tuple:
		return value.Tuple(each(v))
	case *value.Set:
		return value.SetOf(each(v.Items())...)
	case *value.Dict:
		return s.dict(v, depth)
	}
	return v
}

func (s *Set) dict(d *value.Dict, depth int) *value.Dict {
	masked := &value.Dict{Ordered: d != nil && d.Ordered}
	longest := map[string]string{} // What each key that came again has last been made into.
	for key, item := range s.hideReplaced(d, depth).All() {
		name, _ := key.(string)
		isOurs := name == "__run_num__" || name == "duration" || name == "retcode"
		if !isOurs || !isNumber(item) {
			item = s.walk(item, depth+1)
		}
		if !slices.Contains(structure, name) {
			key = s.walk(key, depth+1)
		}
		// Keys that differ only in a secret must both stay: one may be a state that failed.
		if masked.Has(key) {
			first := value.Str(key)
			for key = cmp.Or(longest[first], first); masked.Has(key) || key == first; {
				text := value.Str(key)
				at := max(0, strings.Index(text, Mask))
				key = text[:at] + "*" + text[at:]
			}
			longest[first] = value.Str(key)
		}
		masked.Set(key, item)
	}
	return masked
}

func isNumber(v value.Value) bool {
	switch v.(type) {
	case int64, float64:
		return true
	}
	return false
}
