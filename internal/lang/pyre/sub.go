package pyre

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Sub is re.subn: it returns the new text and the number of replacements. A count of 0 replaces all.
func (re *Regexp) Sub(replacement, s string, count int) (string, int, error) {
	pieces, err := re.parseReplacement(replacement)
	if err != nil {
		return "", 0, fmt.Errorf("bad replacement for a regular expression: %w", err)
	}
	return re.SubFunc(func(m *Match) string { return expand(pieces, m) }, s, count)
}

// SubFunc is Sub with a function that gives each replacement.
func (re *Regexp) SubFunc(replace func(*Match) string, s string, count int) (string, int, error) {
	matches, err := re.FindIter(s, count)
	if err != nil {
		return "", 0, err
	}
	var b strings.Builder
	at := 0
	for _, m := range matches {
		b.WriteString(s[at:m.Start()])
		b.WriteString(replace(m))
		at = m.End()
		if b.Len() > MaxResultSize {
			return "", 0, fmt.Errorf("the result of a replacement passed the limit of %d bytes", MaxResultSize)
		}
	}
	b.WriteString(s[at:])
	return b.String(), len(matches), nil
}

// Expand is Match.expand, for a match of re.
func (re *Regexp) Expand(replacement string, m *Match) (string, error) {
	pieces, err := re.parseReplacement(replacement)
	return expand(pieces, m), err
}

// piece is text, followed by a group unless group is negative.
type piece struct {
	text  string
	group int
}

func expand(pieces []piece, m *Match) string {
	var b strings.Builder
	for _, p := range pieces {
		b.WriteString(p.text)
		if p.group >= 0 && b.Len() <= MaxResultSize {
			text, _ := m.Group(p.group)
			b.WriteString(text)
		}
	}
	return b.String()
}

func (re *Regexp) parseReplacement(s string) ([]piece, error) {
	var pieces []piece
	for {
		text, rest, found := strings.Cut(s, `\`)
		if !found {
			return append(pieces, piece{text, -1}), nil
		}
		p, size, err := re.replacementEscape(rest)
		if err != nil {
			return nil, err
		}
		if p.group > re.groups {
			return nil, fmt.Errorf("invalid group reference %d", p.group)
		}
		pieces, s = append(pieces, piece{text + p.text, p.group}), rest[size:]
	}
}

// replacementEscape reads what follows a backslash.
func (re *Regexp) replacementEscape(s string) (piece, int, error) {
	if s == "" {
		return piece{}, 0, errors.New("bad escape (end of pattern)")
	}
	if i := strings.IndexByte(`abfnrtv\`, s[0]); i >= 0 {
		return piece{"\a\b\f\n\r\t\v\\"[i : i+1], -1}, 1, nil
	}
	switch c := s[0]; {
	case c == 'g':
		name, _, closed := strings.Cut(s[1:], ">")
		name, opened := strings.CutPrefix(name, "<")
		if !opened || !closed {
			return piece{}, 0, errors.New(`\g needs a group between < and >`)
		}
		group, ok := re.groupNamed(name)
		if !ok {
			return piece{}, 0, fmt.Errorf("unknown group name '%s'", name)
		}
		return piece{"", group}, len(name) + 3, nil
	case isDigit(c):
		n, size, octal := numericEscape(s)
		if octal {
			return piece{string(rune(n & 0xff)), -1}, size, nil
		}
		return piece{"", n}, size, nil
	case isLetter(c):
		return piece{}, 0, fmt.Errorf(`bad escape \%c`, c)
	}
	return piece{`\`, -1}, 0, nil
}

func (t *translation) groupNamed(name string) (int, bool) {
	if n, err := strconv.ParseUint(name, 10, 16); err == nil {
		return int(n), true
	}
	group, ok := t.names[name]
	return group, ok
}

// numericEscape reads digits: a leading 0 or three octal digits make a character, the rest name a group.
func numericEscape(s string) (n, size int, octal bool) {
	if n, size = octalPrefix(s); s[0] == '0' || size == 3 {
		return n, size, true
	}
	if len(s) > 1 && isDigit(s[1]) {
		return int(s[0]-'0')*10 + int(s[1]-'0'), 2, false
	}
	return int(s[0] - '0'), 1, false
}

func octalPrefix(s string) (n, size int) {
	for size < min(3, len(s)) && '0' <= s[size] && s[size] <= '7' {
		n, size = n*8+int(s[size]-'0'), size+1
	}
	return n, size
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
