package mysql

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/manage/place"
	"pinch/internal/base/fault"
	"pinch/internal/platform/homedir"
)

// maxIncludeDepth is the client's own limit.
const maxIncludeDepth = 10

// An optionGroup gathers how to connect from [client] and one more group, which the client program cannot be told to read.
type optionGroup struct {
	name  string
	found bool
	lines string
}

// groupOptions reads one option file or, for "", the usual ones.
func groupOptions(file, group string) (string, error) {
	files := []string{file}
	if file == "" {
		files = []string{"/etc/my.cnf", "/etc/mysql/my.cnf", "~/.my.cnf"}
	}
	g := optionGroup{name: group}
	for _, file := range files {
		if err := g.read(homedir.Expand(file), 0); err != nil {
			return "", err
		}
	}
	if !g.found {
		return "", fault.Missing.Errorf("there is no group [%s] in %s", group, strings.Join(files, ", "))
	}
	return g.lines, nil
}

func (g *optionGroup) read(file string, depth int) error {
	if !place.IsFile(file) {
		return nil
	}
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s is included more than %d levels deep", file, maxIncludeDepth)
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	wanted := false
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		for _, included := range includedBy(line) {
			if err := g.read(included, depth+1); err != nil {
				return err
			}
		}
		if heading, isHeading := strings.CutPrefix(line, "["); isHeading {
			name, _, _ := strings.Cut(heading, "]")
			isNamed := strings.EqualFold(strings.TrimSpace(name), g.name)
			g.found = g.found || isNamed
			wanted = isNamed || strings.EqualFold(name, "client")
		} else if wanted && isForConnecting(line) {
			g.lines += line + "\n"
		}
	}
	return nil
}

func includedBy(line string) []string {
	if folder, ok := strings.CutPrefix(line, "!includedir"); ok {
		files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(folder), "*.cnf"))
		return files
	}
	if file, ok := strings.CutPrefix(line, "!include"); ok {
		return []string{strings.TrimSpace(file)}
	}
	return nil
}

// isForConnecting keeps out the options of the program that the group was written for.
func isForConnecting(line string) bool {
	option, _, _ := strings.Cut(line, "=")
	option = strings.ReplaceAll(strings.TrimSpace(option), "_", "-")
	isTLS := strings.HasPrefix(option, "ssl") || strings.HasPrefix(option, "tls")
	return isTLS || slices.Contains(strings.Fields("host port socket protocol user password database default-character-set connect-timeout"), option)
}
