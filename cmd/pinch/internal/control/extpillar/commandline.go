package extpillar

import (
	"slices"
	"strings"
	"unicode"

	"pinch/internal/lang/shlex"
)

const placeholder = "%s"

// beyondQuotes start the parts of a shell command in which quotes follow other rules.
var beyondQuotes = []string{"`", "$(", "${", "$[", "$'", "((", "[[", "<<", "#", `\` + placeholder, "$" + placeholder}

// withID puts a host's ID for each %s of a command line, so that neither a shell nor shlex makes more of it than a part of one word.
func withID(line, id string) (string, error) {
	if !strings.Contains(line, placeholder) {
		return line, nil
	}
	if err := checkPathElement(id); err != nil {
		return "", err
	}
	if strings.HasPrefix(id, "-") {
		return "", refuseID(id, "the command would take it for an option")
	}
	if !strings.ContainsFunc(id, needsQuotes) {
		return strings.ReplaceAll(line, placeholder, id), nil
	}
	if !onlyInPlainWords(line) {
		return "", refuseID(id, "it needs quoting, which is safe only where %s is a plain argument; move the rest of the command into a script")
	}
	return quoteInto(line, id), nil
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_@%+=:,./-", r)
}

// onlyInPlainWords reports whether quoting protects each %s. It does not in a word such as that of
// sh -c 'cat %s' or echo '{"id":"%s"}', which is a script or a document that something else will parse.
func onlyInPlainWords(line string) bool {
	words, err := shlex.Split(line)
	isParsedAgain := func(word string) bool {
		return strings.Contains(word, placeholder) && strings.ContainsAny(word, " \t\r\n'\"")
	}
	isInLine := func(mark string) bool { return strings.Contains(line, mark) }
	return err == nil && !slices.ContainsFunc(words, isParsedAgain) && !slices.ContainsFunc(beyondQuotes, isInLine)
}

// quoteInto closes the quotes that are open at a %s, writes the ID in its own, and opens them again.
func quoteInto(line, id string) string {
	var out strings.Builder
	open := ""
	for line != "" {
		if rest, found := strings.CutPrefix(line, placeholder); found {
			out.WriteString(open + shlex.Quote(id) + open)
			line = rest
			continue
		}
		next := line[:1]
		switch {
		case next == `\` && open != "'":
			next = line[:min(2, len(line))]
		case next == open:
			open = ""
		case open == "" && (next == "'" || next == `"`):
			open = next
		}
		out.WriteString(next)
		line = line[len(next):]
	}
	return out.String()
}
