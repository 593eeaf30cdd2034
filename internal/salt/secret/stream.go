package secret

import (
	"slices"
	"strings"
)

// Stream masks a text that comes in parts, wherever those are cut. It holds back only an end that may be the start of a secret.
type Stream struct {
	secrets *Set
	// text is what is held back, from the index start on. The byte before that says whether a word begins there.
	text  string
	start int
	// hiddenUntil is how far the last mask reaches into text.
	hiddenUntil int
}

// Stream returns one that also masks the secrets that are added later. It is not safe for concurrent use.
func (s *Set) Stream() *Stream { return &Stream{secrets: s} }

// Next takes a part, and returns what may be shown now.
func (m *Stream) Next(part string) string {
	if m.secrets.empty() {
		return part
	}
	m.text += part
	return m.advance(false)
}

// End returns what was held back, and starts a new text. If the text was cut off, the rest of a secret may be all that is missing.
func (m *Stream) End(cutOff bool) string {
	defer func() { *m = Stream{secrets: m.secrets} }()
	if cutOff && m.start < len(m.text) {
		return Mask
	}
	return m.advance(true)
}

// advance masks as far as it can tell. Secrets that overlap get one mask.
func (m *Stream) advance(isWhole bool) string {
	s := m.secrets
	s.mu.RLock()
	defer s.mu.RUnlock()
	var masked strings.Builder
	i := m.start
	for ; i < len(m.text) && (isWhole || !s.isOpenAt(m.text, i)); i++ {
		if n := s.lengthAt(m.text, i); n > 0 {
			if i >= m.hiddenUntil {
				masked.WriteString(Mask)
			}
			m.hiddenUntil = max(m.hiddenUntil, i+n)
		} else if i >= m.hiddenUntil {
			masked.WriteByte(m.text[i])
		}
	}
	done := max(i-1, 0)
	m.text, m.start, m.hiddenUntil = m.text[done:], i-done, m.hiddenUntil-done
	return masked.String()
}

// isOpenAt reports whether what follows text could change lengthAt.
func (s *Set) isOpenAt(text string, i int) bool {
	rest := text[i:]
	if len(rest) >= shortest {
		alike := s.byStart[rest[:shortest]]
		at, isOne := slices.BinarySearch(alike, rest)
		if isOne {
			at++
		}
		return at < len(alike) && strings.HasPrefix(alike[at], rest)
	}
	return s.opening[rest] || s.shortOpening[rest] && !inWord(text, i-1)
}
