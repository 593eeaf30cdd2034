package textedit

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"pinch/internal/base/fault"
)

// Block is file.blockreplace.
type Block struct {
	Start, End, Content string
	Newline             bool // Put a newline between Content and End.
	// At most one of these says where a block that is not there goes.
	Append, Prepend bool
	Before, After   string
}

// Apply returns the edited text.
func (b Block) Apply(text string) (string, error) {
	if len(slices.DeleteFunc([]bool{b.Append, b.Prepend, b.Before != "", b.After != ""}, func(set bool) bool { return !set })) > 1 {
		return "", errors.New("Only one of append_if_not_found, prepend_if_not_found, insert_before_match, and insert_after_match is permitted")
	}
	ending := "\n"
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		ending = "\r\n"
	}
	body := strings.ReplaceAll(strings.ReplaceAll(b.Content, "\r\n", "\n"), "\n", ending)
	if b.Newline {
		body += ending
	}
	var out strings.Builder
	inside, found := false, false
	for line := range strings.Lines(text) {
		end := strings.Index(line, b.End)
		switch {
		case inside && end >= 0:
			out.WriteString(body + strings.TrimRight(line[end:], "\r\n") + ending)
			inside, found = false, true
		case strings.Contains(line, b.Start):
			inside = true
			fallthrough
		case !inside:
			out.WriteString(line)
		}
	}
	if inside {
		return "", errors.New("Unterminated marked block. End of file reached before marker_end.")
	} else if found {
		return out.String(), nil
	}
	return b.insert(text, b.Start+ending+body+strings.TrimRight(b.End, "\r\n")+ending, ending)
}

func (b Block) insert(text, block, ending string) (string, error) {
	at := func(offset int) (string, error) {
		if offset > 0 && text[offset-1] != '\n' {
			block = ending + block
		}
		return text[:offset] + block + text[offset:], nil
	}
	if b.Prepend {
		return at(0)
	} else if b.Append {
		return at(len(text))
	}
	if pattern := cmp.Or(b.Before, b.After); pattern != "" {
		offset := 0
		for line := range strings.Lines(text) {
			switch found, err := matches(pattern, 0, line); {
			case err != nil:
				return "", err
			case found && b.Before != "":
				return at(offset)
			case found:
				return at(offset + len(line))
			}
			offset += len(line)
		}
	}
	return "", fault.Missing.Errorf("Cannot edit marked block. Markers were not found in file.")
}
