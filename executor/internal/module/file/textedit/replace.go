// Package textedit makes the edits of Salt's file module, from text to text. What
// an edit needs and does not find is a missing error, since an earlier state may
// yet write it.
// It touches nothing.
package textedit

import (
	"cmp"
	"errors"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/pyre"
	"pinch/internal/lang/textcodec"
)

// Search reports whether a pattern matches in a file's text, with ^ and $ at each line.
func Search(pattern, text string) (bool, error) { return matches(pattern, pyre.Multiline, text) }

func matches(pattern string, flags pyre.Flags, text string) (bool, error) {
	re, err := pyre.Compile(pattern, flags)
	if err != nil {
		return false, err
	}
	m, err := re.Search(text)
	return m != nil, err
}

// Replacement is file.replace.
type Replacement struct {
	Pattern, Repl   string
	Count           int
	Flags           pyre.Flags
	Literal         bool // Backslashes in Repl stand for themselves.
	Append, Prepend bool // What to do with NotFound, or else Repl, when nothing matches.
	NotFound        string
}

// Apply returns the edited text.
func (r Replacement) Apply(text string) (string, error) {
	if r.Append && r.Prepend {
		return "", errors.New("Only one of append and prepend_if_not_found is permitted")
	}
	// Salt matches bytes, so \w and its kin know only ASCII.
	flags := r.Flags&^pyre.Unicode | pyre.ASCII
	re, err := pyre.Compile(r.Pattern, flags)
	if err != nil {
		return "", err
	}
	repl := r.Repl
	if r.Literal {
		repl = strings.ReplaceAll(repl, `\`, `\\`)
	}
	edited, n, err := re.Sub(repl, text, max(r.Count, 0))
	addsLine := n == 0 && (r.Append || r.Prepend)
	if err != nil || !addsLine {
		return edited, err
	}
	added := cmp.Or(r.NotFound, r.Repl)
	if there, err := matches("^"+pyre.Escape(added)+"\r?$", flags|pyre.Multiline, text); there || err != nil {
		return text, err
	}
	if r.Prepend {
		return added + "\n" + text, nil
	}
	return Terminated(text) + added + "\n", nil
}

// Terminated ends a text that is not empty with a newline.
func Terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

// Joined is lines with a newline after each.
func Joined(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// AbsentLines returns the lines of the chunks that a text does not hold yet.
func AbsentLines(text string, chunks []string, ignoreWhitespace bool) []string {
	var lines []string
	words := newWordIndex(text, len(chunks))
	for _, chunk := range chunks {
		var held bool
		if ignoreWhitespace {
			held = words.holds(strings.Fields(chunk))
		} else if held = strings.Contains(text, chunk); !held {
			// Salt reads the chunk as a pattern. One that is not valid is only text.
			held, _ = Search(chunk, text)
		}
		if !held {
			lines = append(lines, textcodec.SplitLines(chunk)...)
		}
	}
	return lines
}

// ErrNoMatch says that no line matches, commented or not.
var ErrNoMatch = errors.New("Pattern not found")

// Commenting puts Char before the lines that Regex matches at their start, or takes it away.
type Commenting struct {
	Regex, Char string
}

// Toggle returns the edited text, and the lines that changed as they were and as they are.
func (c Commenting) Toggle(text string, comment bool) (edited, before, after string, err error) {
	pattern := "(" + strings.TrimRight(strings.TrimLeft(c.Regex, "^"), "$") + ")"
	if strings.HasSuffix(c.Regex, "$") {
		pattern += "$"
	}
	if !comment {
		pattern = c.Char + `\s*` + pattern
	}
	if flags, rest := leadingFlags(c.Regex); flags != "" {
		return c.withFlags(flags, rest).Toggle(text, comment)
	}
	re, err := pyre.Compile(pattern, 0)
	if err != nil {
		return "", "", "", err
	}
	var all, old, changed strings.Builder
	for line := range strings.Lines(text) {
		m, err := re.Match(line)
		if err != nil {
			return "", "", "", err
		}
		if m != nil {
			old.WriteString(line)
			if comment {
				line = c.Char + line
			} else {
				line = strings.TrimLeft(line, c.Char)
			}
			changed.WriteString(line)
		}
		all.WriteString(line)
	}
	return all.String(), old.String(), changed.String(), nil
}

// leadingFlags splits off a start such as (?i), which cannot stay where it is in a longer pattern.
func leadingFlags(regex string) (flags, rest string) {
	for _, flag := range []string{"i", "m", "s", "x"} {
		if rest, ok := strings.CutPrefix(regex, "(?"+flag+")"); ok && rest != "" {
			return flag, rest
		}
	}
	return "", regex
}

func (c Commenting) withFlags(flags, rest string) Commenting {
	bare, anchored := strings.CutSuffix(strings.TrimLeft(rest, "^"), "$")
	c.Regex = "(?" + flags + ":" + bare + ")"
	if anchored {
		c.Regex += "$"
	}
	return c
}

// Comment returns the text with the lines commented. It is an error if none is commented then.
func (c Commenting) Comment(text string) (string, error) {
	if flags, rest := leadingFlags(c.Regex); flags != "" {
		c = c.withFlags(flags, rest)
	}
	bare := strings.TrimSuffix(strings.TrimPrefix(c.Regex, "^"), "$")
	active, err := Search(`^(?!\s*`+c.Char+`)\s*`+bare, text)
	if active {
		text, _, _, err = c.Toggle(text, true)
	}
	if err != nil {
		return "", err
	}
	switch done, err := Search(c.Char+bare, text); {
	case err != nil || done:
		return text, err
	case active:
		return "", fault.Missing.Errorf("Expected commented lines not found")
	}
	return "", fault.Missing.Errorf("%s: %w", bare, ErrNoMatch)
}

// Uncomment returns the text with the lines in force. It is an error if none is in force then.
func (c Commenting) Uncomment(text string) (string, error) {
	if flags, rest := leadingFlags(c.Regex); flags != "" {
		c = c.withFlags(flags, rest)
	}
	bare := `[ \t]*` + strings.TrimLeft(c.Regex, "^")
	commented, err := Search(c.Char+bare, text)
	if commented {
		text, _, _, err = c.Toggle(text, false)
	}
	if err != nil {
		return "", err
	}
	switch done, err := Search("^"+bare, text); {
	case err != nil || done:
		return text, err
	case commented:
		return "", fault.Missing.Errorf("Expected uncommented lines not found")
	}
	return "", fault.Missing.Errorf("%s: %w", c.Regex, ErrNoMatch)
}
