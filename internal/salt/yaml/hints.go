package yaml

import (
	"fmt"
	"strings"

	"pinch/internal/base/fault"
)

// withLikelyCause gives a syntax error a hint, if its line or the one before shows a common slip.
// No hint quotes the text, which may hold passwords.
func withLikelyCause(f *fault.Fault, text string) error {
	lines := strings.Split(text, "\n")
	if f.Line < 1 || f.Line > len(lines) {
		return f
	}
	// Text that was copied from a web page has such spaces, which cannot be seen.
	for n := max(f.Line-1, 1); n <= f.Line; n++ {
		if line := lines[n-1]; strings.Contains(line, ":\u00a0") || strings.HasPrefix(strings.TrimLeft(line, " -"), "\u00a0") {
			return f.WithHint(fmt.Sprintf("line %d has a no-break space (U+00A0) where a plain space belongs", n))
		}
	}
	before := f.Line - 1
	for before > 0 && isBlankOrComment(lines[before-1]) {
		before--
	}
	previous := ""
	if before > 0 {
		previous = lines[before-1]
	}
	return f.WithHint(likelyCause(f.Err.Error(), lines[f.Line-1], previous, before))
}

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// likelyCause reads the parser's message, since yaml.v3 tells its errors apart in no other way.
func likelyCause(message, line, previous string, previousNumber int) string {
	says := func(words string) bool { return strings.Contains(message, words) }
	content := strings.TrimLeft(line, " \t")
	_, afterKey, _ := strings.Cut(content, ": ")
	switch {
	case strings.Contains(line[:len(line)-len(content)], "\t"):
		return "indent with spaces, not tabs"
	case says("cannot start any token"), says("alphabetic or numeric"):
		return "put a text that starts with such a sign in quotes, as in '*'"
	case says("unknown escape"):
		return "within double quotes a backslash is an escape: use single quotes"
	case says("unexpected end of stream"):
		return "a quote that opens on this line is never closed"
	case says("expected ':'"):
		return "write KEY: VALUE, with a colon and a space"
	case says("mapping values") && strings.Contains(afterKey+" ", ": ") && strings.IndexAny(afterKey, `"'{[`) != 0:
		return "put a value that holds a colon and a space in quotes"
	case says("mapping values") && previous != "" && !strings.Contains(previous+" ", ": "):
		return fmt.Sprintf("line %d may lack a colon, or the space after one", previousNumber)
	case says("expected key") && strings.IndexAny(afterKey, `"'`) == 0 && !strings.HasSuffix(strings.TrimSpace(afterKey), afterKey[:1]):
		return "a value that starts with a quote must end with it: put quotes around all of it"
	case says("mapping values"), says("expected key"), says("expected '-'"):
		return "check the indentation: the entries of one block start in the same column"
	}
	return ""
}
