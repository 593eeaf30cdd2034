package output

import (
	"fmt"
	"strings"
	"unicode"
)

// EscapeStream is EscapeLine for a line that stands among those of other hosts, on a terminal or in a CI log. It also spells out
// what turns the direction of text or ends a line, and the commands that CI systems obey in the middle of one.
func EscapeStream(line string) string {
	line = EscapeLine(line)
	if strings.Contains(line, "##") {
		for _, command := range []string{"[", "vso[", "teamcity["} {
			line = strings.ReplaceAll(line, "##"+command, `#\x23`+command)
		}
	}
	if !strings.ContainsFunc(line, steersText) {
		return line
	}
	var escaped strings.Builder
	for _, r := range line {
		if steersText(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

func steersText(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
