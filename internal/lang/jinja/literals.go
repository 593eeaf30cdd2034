package jinja

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

func (l *lexer) quoted() {
	rest := l.rest()
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			l.emit(stringToken, l.unescape(strings.ReplaceAll(rest[1:i], "\n", l.Newline)))
			l.moveTo(l.at + i + 1)
			return
		}
	}
	syntaxError(l.line, "a string has no closing quote")
}

// unescape keeps the backslash of an escape that Python does not know, which regular expressions rely on.
func (l *lexer) unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(text, `\`)
		b.WriteString(before)
		if !found || rest == "" {
			return b.String()
		}
		size := 1
		simple, hex := strings.IndexByte(`abfnrtv\'"`, rest[0]), strings.IndexByte("xuU", rest[0])
		switch head := rest[:min(3, len(rest))]; {
		case simple >= 0:
			b.WriteByte("\a\b\f\n\r\t\v\\'\""[simple])
		case hex >= 0:
			size += 2 << hex
			n, err := strconv.ParseUint(rest[1:min(size, len(rest))], 16, 21)
			if err != nil || size > len(rest) {
				syntaxError(l.line, `truncated \%c escape in a string`, rest[0])
			}
			b.WriteRune(rune(n))
		case '0' <= rest[0] && rest[0] <= '7':
			size = len(head) - len(strings.TrimLeft(head, "01234567"))
			n, _ := strconv.ParseUint(rest[:size], 8, 16)
			b.WriteRune(rune(n))
		case rest[0] == 'N':
			syntaxError(l.line, `\N{name} escapes are not supported: write the character, or \uXXXX`)
		case rest[0] >= utf8.RuneSelf: // Jinja has by now made an escape of the character, and this backslash disarms it.
			size = byteOffset(rest, 1)
			b.WriteString(string(encode(rest[:size], "ascii", "backslashreplace")))
		case rest[0] != '\n':
			b.WriteByte('\\')
			size = 0
		}
		text = rest[size:]
	}
}

const decimalDigits = "0123456789"

// pastDigits skips digits, each of which may follow one underscore.
func pastDigits(text string, at int, digits string) int {
	for {
		next := at
		if next < len(text) && text[next] == '_' {
			next++
		}
		if next >= len(text) || strings.IndexByte(digits, text[next]) < 0 {
			return at
		}
		at = next + 1
	}
}

func (l *lexer) number() {
	rest := l.rest()
	whole := pastDigits(rest, 0, decimalDigits)
	end := whole
	extend := func(prefixes ...string) {
		for _, prefix := range prefixes {
			start := end + len(prefix)
			digitFollows := start < len(rest) && '0' <= rest[start] && rest[start] <= '9'
			if digitFollows && strings.EqualFold(rest[end:start], prefix) {
				end = pastDigits(rest, start, decimalDigits)
				return
			}
		}
	}
	// After a dot, as in a.0.1, digits are an index.
	if l.text[l.at-1] != '.' {
		extend(".")
		extend("e", "e+", "e-")
	}
	var number Value
	if end > whole {
		number, _ = ParseFloat(rest[:end])
	} else {
		if rest[0] == '0' {
			end = pastDigits(rest, 0, "0")
			digits := map[string]string{"0b": "01", "0o": "01234567", "0x": "0123456789abcdefABCDEF"}[strings.ToLower(rest[:min(2, len(rest))])]
			if past := pastDigits(rest, 2, digits); past > 2 {
				end = past
			}
		}
		var ok bool
		if number, ok = ParseInt(rest[:end], 0); !ok {
			syntaxError(l.line, "an integer is larger than the limit of %d bits", MaxIntBits)
		}
	}
	l.emit(numberToken, rest[:end])
	l.tokens[len(l.tokens)-1].number = number
	l.at += end
}
