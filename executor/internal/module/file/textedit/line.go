package textedit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"pinch/internal/base/fault"
	"pinch/internal/lang/pyre"
)

// Line is file.line. Match, Before and After are patterns, or plain parts of a line.
type Line struct {
	Mode, Content, Location string
	Match, Before, After    string
	Indent                  bool
}

// Apply returns the edited text.
func (l Line) Apply(text string) (string, error) {
	lines := slices.Collect(strings.Lines(text))
	// As in Salt, a last newline starts one more line, which is empty.
	if strings.HasSuffix(text, "\n") {
		lines = append(lines, "")
	}
	if l.Before == "" && l.After == "" {
		l.Match = cmp.Or(l.Match, l.Content)
	}
	var err error
	switch l.Mode {
	case "delete", "replace":
		lines, err = l.alter(lines)
	case "insert", "ensure":
		lines, err = l.add(lines)
	case "":
		err = errors.New("Mode was not defined. How to process the file?")
	default:
		err = fmt.Errorf(`Unknown mode: "%s"`, l.Mode)
	}
	if err != nil {
		return "", err
	}
	ending := "\n"
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		ending = "\r\n"
	}
	for i, line := range lines {
		if i < len(lines)-1 && !strings.HasSuffix(line, "\n") {
			lines[i] = strings.TrimRightFunc(line, unicode.IsSpace) + ending
		}
	}
	return strings.Join(lines, ""), nil
}

func linesMatching(lines []string, pattern string) (found []int, err error) {
	if pattern == "" {
		return nil, nil
	}
	re, err := pyre.Compile(pattern, pyre.DotAll)
	if err != nil {
		return nil, err
	}
	for i, line := range lines {
		m, err := re.Search(strings.Replace(line, "\r\n", "\n", 1))
		if err != nil {
			return nil, err
		} else if m != nil || strings.Contains(line, pattern) {
			found = append(found, i)
		}
	}
	return found, nil
}

func (l Line) indentedLike(model string) string {
	if !l.Indent {
		return l.Content
	}
	return model[:len(model)-len(strings.TrimLeft(model, " \t"))] + strings.TrimLeftFunc(l.Content, unicode.IsSpace)
}

// alter acts on the first line that matches; a deletion also takes its duplicates.
func (l Line) alter(lines []string) ([]string, error) {
	found, err := linesMatching(lines, l.Match)
	if len(found) == 0 {
		return lines, err
	}
	first := lines[found[0]]
	if l.Mode == "delete" {
		return slices.DeleteFunc(lines, func(line string) bool { return line == first }), nil
	}
	lines[found[0]] = l.indentedLike(first)
	return lines, nil
}

// anchor returns the one line that a pattern matches, or -1.
func anchor(lines []string, pattern, name string) (int, error) {
	found, err := linesMatching(lines, pattern)
	if len(found) > 1 {
		return -1, fault.Missing.Errorf(`Found more than expected occurrences in "%s" expression`, name)
	} else if len(found) == 0 {
		return -1, err
	}
	return found[0], nil
}

func (l Line) add(lines []string) ([]string, error) {
	if l.Mode == "insert" && l.Location != "" {
		return l.addAtEdge(lines)
	}
	before, beforeErr := anchor(lines, l.Before, "before")
	after, err := anchor(lines, l.After, "after")
	if err = cmp.Or(beforeErr, err); err != nil {
		return nil, err
	}
	switch ensure := l.Mode == "ensure"; {
	case before >= 0 && after >= 0 && ensure:
		return l.ensureBetween(lines, after, before)
	case before >= 0 && ensure:
		return l.addBeside(lines, before, before-1, lines[(before+len(lines)-1)%len(lines)]), nil
	case before >= 0:
		return l.addBeside(lines, before, before-1, lines[before]), nil
	case after >= 0:
		return l.addBeside(lines, after+1, after+1, lines[after]), nil
	case l.Before == "" && l.After == "" && !ensure:
		return nil, errors.New(`On insert either "location" or "before/after" conditions are required.`)
	case !ensure:
		return nil, fault.Missing.Errorf("Neither before or after was found in file")
	}
	return nil, fault.Missing.Errorf("Wrong conditions? Unable to ensure line without knowing where to put it before and/or after.")
}

// addBeside inserts the content at an index, unless the neighbour holds it already.
func (l Line) addBeside(lines []string, at, neighbour int, model string) []string {
	if neighbour >= 0 && neighbour < len(lines) {
		there := strings.TrimRight(lines[neighbour], "\r\n")
		sameButForIndent := l.Indent && strings.TrimSpace(there) == strings.TrimSpace(l.Content)
		if there == strings.TrimRight(l.Content, "\r\n") || sameButForIndent {
			return lines
		}
	}
	return slices.Insert(lines, at, l.indentedLike(model))
}

func (l Line) ensureBetween(lines []string, after, before int) ([]string, error) {
	switch {
	case slices.ContainsFunc(lines, func(line string) bool { return strings.TrimLeft(line, " \t") == l.Content }):
	case before == after+1:
		lines = slices.Insert(lines, before, l.indentedLike(lines[after]))
	case before == after+2:
		lines[after+1] = l.indentedLike(lines[after])
	default:
		return nil, fault.Missing.Errorf(`Found more than one line between boundaries "before" and "after".`)
	}
	return lines, nil
}

func (l Line) addAtEdge(lines []string) ([]string, error) {
	switch {
	case l.Location == "start" && len(lines) == 0:
		return []string{l.Content + "\n"}, nil
	case l.Location == "start":
		return slices.Insert(lines, 0, strings.TrimRightFunc(l.Content, unicode.IsSpace)), nil
	case l.Location != "end":
		return nil, fmt.Errorf("location must be start or end, not %s", l.Location)
	case len(lines) == 0:
		return []string{l.Content}, nil
	}
	return append(lines, l.indentedLike(lines[len(lines)-1])), nil
}
