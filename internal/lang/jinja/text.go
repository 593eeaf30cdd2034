package jinja

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pinch/internal/lang/value"
)

func isSpace(r rune) bool { return unicode.IsSpace(r) || 0x1c <= r && r <= 0x1f }

func isCased(r rune) bool { return unicode.IsUpper(r) || unicode.IsLower(r) || unicode.IsTitle(r) }

// mapRunes is strings.Map, but keeps bytes that are not UTF-8.
func mapRunes(text string, change func(rune) rune) string {
	b := make([]byte, 0, len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if changed := change(r); changed != r {
			b = utf8.AppendRune(b, changed)
		} else {
			b = append(b, text[:size]...)
		}
		text = text[size:]
	}
	return string(b)
}

// Lower is str.lower.
func Lower(text string) string { return mapRunes(text, unicode.ToLower) }

func upper(text string) string {
	return mapRunes(strings.ReplaceAll(text, "ß", "SS"), unicode.ToUpper)
}

// Capitalize is str.capitalize.
func Capitalize(text string) string {
	first := byteOffset(text, 1)
	return mapRunes(text[:first], unicode.ToTitle) + Lower(text[first:])
}

// titleAfter capitalizes each character that follows a separator.
func titleAfter(text string, isSeparator func(rune) bool) string {
	starts := true
	return mapRunes(text, func(r rune) rune {
		change := unicode.ToLower
		if starts {
			change = unicode.ToTitle
		}
		starts = isSeparator(r)
		return change(r)
	})
}

func title(text string) string { return titleAfter(text, func(r rune) bool { return !isCased(r) }) }

func replace(text, old, replacement string, count int) string {
	if growth := len(replacement) - len(old); growth > 0 {
		n := strings.Count(text, old)
		if count >= 0 {
			n = min(n, count)
		}
		checkText(int64(len(text)) + int64(n)*int64(growth))
	}
	return strings.Replace(text, old, replacement, count)
}

func center(text string, width int, fill string) string {
	missing := max(0, width-utf8.RuneCountInString(text))
	left := missing/2 + missing&width&1
	return repeatText(fill, left) + text + repeatText(fill, missing-left)
}

func isLineBreak(r rune) bool {
	return '\n' <= r && r <= '\r' || 0x1c <= r && r <= 0x1e || r == 0x85 || r == 0x2028 || r == 0x2029
}

// SplitLines is str.splitlines.
func SplitLines(text string, keepEnds bool) (lines []string) {
	for text != "" {
		end := strings.IndexFunc(text, isLineBreak)
		if end < 0 {
			return append(lines, text)
		}
		next := end + byteOffset(text[end:], 1)
		if strings.HasPrefix(text[end:], "\r\n") {
			next++
		}
		if keepEnds {
			end = next
		}
		lines, text = append(lines, text[:end]), text[next:]
		CheckItems(int64(len(lines)))
	}
	return lines
}

// split is str.split and str.rsplit. An empty separator means runs of whitespace.
func split(text, separator string, limit int, fromRight bool) (parts []string) {
	for ; ; limit-- {
		var i int
		size := len(separator)
		switch {
		case separator == "" && fromRight:
			text = strings.TrimRightFunc(text, isSpace)
			i = strings.LastIndexFunc(text, isSpace)
		case separator == "":
			text = strings.TrimLeftFunc(text, isSpace)
			i = strings.IndexFunc(text, isSpace)
		case fromRight:
			i = strings.LastIndex(text, separator)
		default:
			i = strings.Index(text, separator)
		}
		if i < 0 || limit == 0 {
			break
		}
		if separator == "" {
			size = byteOffset(text[i:], 1)
		}
		part, rest := text[:i], text[i+size:]
		if fromRight {
			part, rest = rest, part
		}
		parts, text = append(parts, part), rest
		CheckItems(int64(len(parts)))
	}
	if text != "" || separator != "" {
		parts = append(parts, text)
	}
	if fromRight {
		slices.Reverse(parts)
	}
	return parts
}

func expandTabs(text string, size int) string {
	var b strings.Builder
	column := 0
	for char := range value.Chars(text) {
		column++
		switch char {
		case "\n", "\r":
			column = 0
		case "\t":
			char, column = repeatText(" ", size-(column-1)%max(1, size)), 0
		}
		b.WriteString(char)
		checkText(int64(b.Len()))
	}
	return b.String()
}

// highestRune returns the last character that an encoding has.
func highestRune(encoding string) rune {
	switch strings.NewReplacer("-", "", "_", "").Replace(Lower(encoding)) {
	case "utf8":
		return utf8.MaxRune
	case "ascii", "usascii":
		return 0x7f
	case "latin1", "iso88591":
		return 0xff
	}
	Fail("the encoding '%s' is not supported: use utf-8, ascii or latin-1", encoding)
	return 0
}

func encode(text, encoding, onError string) value.Bytes {
	highest := highestRune(encoding)
	if highest == utf8.MaxRune {
		return value.Bytes(text)
	}
	var b []byte
	for _, r := range text {
		switch {
		case r <= highest:
			b = append(b, byte(r))
		case onError == "replace":
			b = append(b, '?')
		case onError == "xmlcharrefreplace":
			b = fmt.Appendf(b, "&#%d;", r)
		case onError == "backslashreplace" && r <= 0xff:
			b = fmt.Appendf(b, `\x%02x`, r)
		case onError == "backslashreplace" && r <= 0xffff:
			b = fmt.Appendf(b, `\u%04x`, r)
		case onError == "backslashreplace":
			b = fmt.Appendf(b, `\U%08x`, r)
		case onError != "ignore":
			Fail("'%s' codec can't encode character %q", encoding, r)
		}
	}
	return value.Bytes(b)
}

func decode(data, encoding, onError string) string {
	highest := highestRune(encoding)
	var b strings.Builder
	for data != "" {
		r, size := rune(data[0]), 1
		if highest == utf8.MaxRune {
			r, size = utf8.DecodeRuneInString(data)
		}
		switch {
		case r <= highest && (r != utf8.RuneError || size > 1):
			b.WriteRune(r)
		case onError == "replace":
			b.WriteRune(utf8.RuneError)
		case onError != "ignore":
			Fail("'%s' codec can't decode byte %#x", encoding, data[0])
		}
		data = data[size:]
	}
	return b.String()
}
