package nftables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/salt/bind"
)

const savedHeader = "#! nft -f\n"

func savedFile(given bind.Path) string {
	file := cmp.Or(string(given), "/etc/nftables")
	if place.IsDir(file) {
		return filepath.Join(file, "salt-all-in-one.nft")
	}
	return file
}

// splitTables cuts a listing into its tables.
func splitTables(text string) (tables []string) {
	for table := range strings.SplitAfterSeq(text, "\n}\n") {
		if strings.TrimSpace(table) != "" {
			tables = append(tables, strings.TrimSpace(table))
		}
	}
	return tables
}

// loadable reports whether nft can read a table back. It prints only the names of iptables' extensions,
// and a table with an owner is that process's to make.
func loadable(table string) bool {
	for _, mark := range []string{"xt match ", "xt target ", "# xt_", "\tflags owner"} {
		if strings.Contains(table, mark) {
			return false
		}
	}
	return true
}

// handWritten reports whether a file has more than a listing can give back: comments, variables, includes or commands.
func handWritten(text string) bool {
	for line := range strings.Lines(strings.TrimPrefix(text, savedHeader)) {
		listed := line[0] == '\t' || strings.HasPrefix(line, "table ") || slices.Contains([]string{"", "}", "flush ruleset"}, strings.TrimSpace(line))
		if !listed || strings.ContainsAny(line, "#$") || strings.Contains(line, "include \"") {
			return true
		}
	}
	return false
}

// A snapshot is the rules of all families, and the file that they are to replace.
type snapshot struct {
	file, old, text string
	notes           []string
}

func takeSnapshot(ctx context.Context, file string) (snapshot, error) {
	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return snapshot{}, err
	}
	listing, err := proc.Output(ctx, "nft", "--stateless", "list", "ruleset")
	s := snapshot{file: file, old: string(old), text: savedHeader}
	// Without this line, each reload of the file would add its rules again.
	if slices.Contains(strings.Split(s.old, "\n"), "flush ruleset") {
		s.text += "flush ruleset\n"
	}
	for _, table := range splitTables(listing) {
		if loadable(table) {
			s.text += "\n" + table + "\n"
			continue
		}
		name, _, _ := strings.Cut(table, " {")
		s.notes = append(s.notes, name+" is not saved: it belongs to iptables or a daemon, and nft could not load it")
	}
	return s, err
}

func (s *snapshot) write() error {
	file, info, err := place.Follow(s.file)
	if err != nil || s.text == s.old {
		return err
	}
	if handWritten(s.old) {
		backup := file + ".bak"
		for n := 1; place.IsFile(backup); n++ {
			backup = fmt.Sprintf("%s.bak%d", file, n)
		}
		if err := place.Write(backup, strings.NewReader(s.old), place.Of(info)); err != nil {
			return err
		}
		s.notes = append(s.notes, fmt.Sprintf("%s had comments, variables or commands that saving cannot reproduce; it is kept as %s", file, backup))
	}
	return place.Write(file, strings.NewReader(s.text), place.Perms{})
}
