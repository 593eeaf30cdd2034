package aliases

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/linefile"
	"pinch/executor/internal/system/proc"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
)

// settings are the settings that this module reads.
type settings struct {
	File string `setting:"aliases.file"`
}

type table struct{ *linefile.File }

func open(h *host.Host) (table, error) {
	f, err := linefile.Open(cmp.Or(homedir.Expand(bind.Settings[settings](h.Opts).File), "/etc/aliases"))
	return table{f}, err
}

// An entry is an alias as aliases(5) has it: a line and the indented ones that continue it.
// Comments and blank lines may stand between them, and are no part of it.
type entry struct {
	name, target, comment string
	lines                 []int
}

// is ignores case and quotes, as mail servers do.
func (e entry) is(alias string) bool {
	return strings.EqualFold(strings.Trim(e.name, `"`), strings.Trim(alias, `"`))
}

// cutUnquoted is strings.Cut at the first separator that is not within double quotes.
func cutUnquoted(text string, separators ...string) (before, rest string, found bool) {
	quoted := false
	for i := range len(text) {
		quoted = quoted != (text[i] == '"')
		if !quoted && slices.ContainsFunc(separators, func(s string) bool { return strings.HasPrefix(text[i:], s) }) {
			return text[:i], text[i:], true
		}
	}
	return text, "", false
}

func (t table) entries() (all []entry) {
	continues := false
	for i, line := range t.Lines {
		if bare := strings.TrimSpace(line); bare == "" || bare[0] == '#' {
			continue
		}
		text, comment, _ := cutUnquoted(line, " #", "\t#")
		if line[0] != ' ' && line[0] != '\t' {
			var name string
			if name, text, continues = cutUnquoted(text, ":"); continues {
				all, text = append(all, entry{name: strings.TrimSpace(name)}), text[1:]
			}
		}
		if continues {
			e := &all[len(all)-1]
			e.target = strings.TrimSpace(e.target + " " + strings.TrimSpace(text))
			e.comment, e.lines = e.comment+comment, append(e.lines, i)
		}
	}
	return all
}

// find returns each entry of an alias. Mail servers differ in which of several they use.
func (t table) find(alias string) []entry {
	return slices.DeleteFunc(t.entries(), func(e entry) bool { return !e.is(alias) })
}

func (t table) target(alias string) string {
	if found := t.find(alias); len(found) > 0 {
		return found[0].target
	}
	return ""
}

func recipients(target string) (all []string) {
	for {
		one, rest, more := cutUnquoted(target, ",")
		all = append(all, strings.TrimSpace(one))
		if !more {
			return all
		}
		target = rest[1:]
	}
}

func (t table) has(alias, target string) bool {
	found := t.find(alias)
	differs := func(e entry) bool { return !slices.Equal(recipients(e.target), recipients(target)) }
	return (len(found) > 0 || target == "") && !slices.ContainsFunc(found, differs)
}

// set replaces an alias or, without a target, removes it.
func (t table) set(ctx context.Context, alias, target string) error {
	at, comment := len(t.Lines), ""
	for _, e := range slices.Backward(t.find(alias)) {
		for _, i := range slices.Backward(e.lines) {
			t.Lines = slices.Delete(t.Lines, i, i+1)
		}
		at, comment = e.lines[0], e.comment
	}
	if target != "" {
		t.Lines = slices.Insert(t.Lines, at, alias+": "+target+comment)
	}
	if err := t.Save(); err != nil || proc.Which("newaliases") == "" {
		return err
	}
	_, err := proc.Output(ctx, "newaliases")
	return err
}
