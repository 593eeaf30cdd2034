package textedit

import (
	"slices"
	"strings"
)

const blanks = " \t\r\f\v"

// A wordIndex finds runs of words in a text.
type wordIndex struct {
	text string
	// from has the text from each line on, by that line without its blanks. It is nil for a text that is asked little.
	from    map[string][]string
	longest int
}

func newWordIndex(text string, questions int) wordIndex {
	const few = 16
	x := wordIndex{text: text}
	if questions <= few {
		return x
	}
	x.from = map[string][]string{}
	for more := true; more; _, text, more = strings.Cut(text, "\n") {
		line, _, _ := strings.Cut(text, "\n")
		key := strings.Join(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(blanks, r) }), "")
		x.from[key], x.longest = append(x.from[key], text), max(x.longest, len(key))
	}
	return x
}

// holds reports whether some whole lines are these words, with any white space between them.
func (x wordIndex) holds(words []string) bool {
	fits := func(text string) bool { return startsWithWords(text, words) }
	if x.from == nil || len(words) == 0 {
		for text, more := x.text, true; more; _, text, more = strings.Cut(text, "\n") {
			if fits(text) {
				return true
			}
		}
		return false
	}
	firstLine := ""
	for i := 0; i < len(words) && len(firstLine) < x.longest; i++ {
		firstLine += words[i]
		if slices.ContainsFunc(x.from[firstLine], fits) {
			return true
		}
	}
	return false
}

func startsWithWords(text string, words []string) bool {
	rest, fits := strings.TrimLeft(text, blanks), true
	for i := 0; i < len(words) && fits; i++ {
		if i > 0 {
			rest = strings.TrimLeft(rest, blanks+"\n")
		}
		rest, fits = strings.CutPrefix(rest, words[i])
	}
	rest = strings.TrimLeft(rest, blanks)
	return fits && (rest == "" || rest[0] == '\n')
}
