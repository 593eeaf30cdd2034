package roster

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/base/fault"
	"pinch/internal/lang/pyliteral"
	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
)

var (
	iniSection = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	iniChild   = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
)

func (inv *inventory) readINI(path, text string) error {
	lines := strings.Split(text, "\n")
	hasSections := slices.ContainsFunc(lines, func(line string) bool { return iniSection.MatchString(strings.TrimSpace(line)) })
	mayBeForeign := !hasSections && filepath.Ext(path) != ".ini"
	var faults *multierror.Error
	name, kind := "ungrouped", ""
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		var err error
		at, section := fault.Place{File: path, Line: i + 1}, iniSection.FindStringSubmatch(line)
		switch {
		case section != nil:
			name, kind = section[1], section[2]
			inv.group(name)
			if !slices.Contains([]string{"", "hosts", "vars", "children"}, kind) {
				return badSection(at, line)
			}
		case kind != "vars" && looksLikeSection(line):
			return badSection(at, line)
		case kind == "children":
			err = inv.readChildLine(name, line)
		case kind == "vars":
			err = inv.readVarLine(name, line)
		default:
			err = inv.readHostLine(name, line, at)
		}
		if err != nil {
			err = at.Errorf("%w", err)
			if mayBeForeign {
				return notAnInventory{err}
			}
			faults = multierror.Append(faults, err)
		}
		mayBeForeign = false
	}
	return faults.ErrorOrNil()
}

func looksLikeSection(line string) bool {
	_, isAddress := address.Parse(line)
	isBracketed := strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]")
	return isBracketed && !isAddress && !strings.Contains(line, "=")
}

// isYAMLKey tells "name:" from an IPv6 address that ends in "::".
func isYAMLKey(word string) bool {
	return strings.HasSuffix(word, ":") && !strings.HasSuffix(word, "::")
}

func badSection(at fault.Place, line string) error {
	return at.Errorf("a section is [group], [group:vars] or [group:children], not %s", line)
}

func (inv *inventory) readChildLine(groupName, line string) error {
	child := iniChild.FindStringSubmatch(line)
	if child == nil {
		return fmt.Errorf("expected a group's name in [%s:children]", groupName)
	}
	inv.addChild(groupName, child[1])
	return nil
}

func (inv *inventory) readVarLine(groupName, line string) error {
	key, setting, ok := strings.Cut(line, "=")
	if !ok {
		return fmt.Errorf("expected name=value in [%s:vars]", groupName)
	}
	return inv.setVars(groupName, value.DictOf(strings.TrimSpace(key), iniValue(strings.TrimSpace(setting))))
}

func (inv *inventory) readHostLine(groupName, line string, at fault.Place) error {
	words, err := shlex.Split(withoutComment(line))
	if err != nil {
		return err
	}
	if isYAMLKey(words[0]) || words[0] == "---" {
		return errors.New("expected a host's name; a YAML inventory's file must end in .yml")
	}
	vars := value.NewDict()
	for i, word := range words[1:] {
		key, setting, ok := strings.Cut(word, "=")
		if !ok {
			return fmt.Errorf("expected name=value as word %d after %s", i+1, words[0])
		}
		vars.Set(key, iniValue(setting))
	}
	return inv.addPattern(groupName, words[0], vars, at)
}

// withoutComment ends a line at an unquoted "#", which to Ansible may also be in the middle of a word.
func withoutComment(line string) string {
	var quote byte
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case c == '\\' && quote != '\'':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '#':
			return line[:i]
		}
	}
	return line
}

func iniValue(text string) value.Value {
	if v, ok := pyliteral.Parse(text); ok {
		return v
	}
	return text
}
