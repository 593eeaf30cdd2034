package output

import (
	"slices"
	"strings"
	"unicode"
)

// wrap breaks text into lines as Python's textwrap does: at spaces, after the
// hyphen of a compound word, and within a word that is longer than a line.
func wrap(text string, width int) []string {
	var wrapped []string
	chunks := splitChunks([]rune(strings.NewReplacer("\n", " ", "\t", " ").Replace(text)))
	for len(chunks) > 0 {
		if chunks[0][0] == ' ' && len(wrapped) > 0 {
			chunks = chunks[1:]
		}
		var line []rune
		for len(chunks) > 0 && len(line)+len(chunks[0]) <= width {
			line, chunks = append(line, chunks[0]...), chunks[1:]
		}
		if len(chunks) > 0 && len(chunks[0]) > width {
			part := chunks[0][:width-len(line)]
			if hyphen := strings.LastIndexByte(string(part), '-'); hyphen > 0 && strings.Trim(string(part)[:hyphen], "-") != "" {
				part = []rune(string(part)[:hyphen+1])
			}
			line, chunks[0] = append(line, part...), chunks[0][len(part):]
		}
		if trimmed := strings.TrimRight(string(line), " "); trimmed != "" {
			wrapped = append(wrapped, trimmed)
		}
	}
	return wrapped
}

func splitChunks(text []rune) [][]rune {
	// fits compares the text at i with a shape in which "a" is any letter.
	fits := func(i int, shape string) bool {
		return i >= 0 && i+len(shape) <= len(text) && slices.EqualFunc(text[i:i+len(shape)], []byte(shape), func(r rune, want byte) bool {
			return r == rune(want) || want == 'a' && (unicode.IsLetter(r) || r == '_')
		})
	}
	var chunks [][]rune
	start := 0
	for i := 1; i <= len(text); i++ {
		endsRun := i == len(text) || (text[i] == ' ') != (text[i-1] == ' ')
		followsHyphen := fits(i-3, "aa-") || fits(i-4, "a-a-")
		if endsRun || followsHyphen && (fits(i, "aa") || fits(i, "a-a")) {
			chunks, start = append(chunks, text[start:i]), i
		}
	}
	return chunks
}
