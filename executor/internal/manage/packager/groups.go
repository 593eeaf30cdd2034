package packager

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

// Group is a named set of packages or, if it is an environment, of other groups.
type Group struct {
	// ID is empty with dnf 4, which does not show it.
	ID, Name, Description string
	IsEnvironment         bool
	// Members are by kind: mandatory, optional, default or conditional.
	Members map[string][]string
}

// A grouper is a backend whose repositories have groups.
type grouper interface {
	groups(ctx context.Context) (*value.Dict, error)
	// group returns nil if there is none of that name.
	group(ctx context.Context, name string, o Options) (*Group, error)
}

func (m *Manager) grouper() (grouper, error) {
	g, ok := m.backend.(grouper)
	if !ok {
		return nil, fmt.Errorf("groups of packages are not supported with %s", m.Name)
	}
	return g, nil
}

// Groups lists the groups' names, under Salt's headings for this package manager.
func (m *Manager) Groups(ctx context.Context) (*value.Dict, error) {
	g, err := m.grouper()
	if err != nil {
		return nil, err
	}
	return g.groups(ctx)
}

// Group returns the group with a name or ID, or nil.
func (m *Manager) Group(ctx context.Context, name string, o Options) (*Group, error) {
	g, err := m.grouper()
	if err != nil {
		return nil, err
	}
	if name == "" || name[0] == '-' {
		return nil, fmt.Errorf("%q is not the name of a group", name)
	}
	return g.group(ctx, name, o)
}

// parseGroup reads the first group that `group info` describes. dnf 4 indents a list's items under
// their heading, and dnf 5 puts each after a colon.
func parseGroup(out string) *Group {
	fields, key := map[string][]string{}, ""
	for _, line := range lines(out) {
		text := strings.TrimLeft(line, " :+-=") // yum marks a member with how it was installed.
		if !strings.HasPrefix(line, "  ") {
			key, text, _ = strings.Cut(line, ":")
			key = strings.ToLower(strings.TrimSpace(key))
			if fields[key] != nil {
				break
			}
		}
		if text = strings.TrimSpace(text); text != "" {
			fields[key] = append(fields[key], text)
		}
	}
	either := func(keys ...string) (items []string) {
		for _, key := range keys {
			items = append(items, fields[key]...)
		}
		return items
	}
	g := &Group{
		ID: strings.Join(either("id", "group-id", "environment-id"), ""), Name: strings.Join(either("name", "environment group", "group"), ""),
		Description: strings.Join(fields["description"], " "), IsEnvironment: fields["environment group"] != nil,
		Members: map[string][]string{
			"mandatory": either("mandatory packages", "mandatory groups", "required groups"), "optional": either("optional packages", "optional groups"),
			"default": either("default packages", "default groups"), "conditional": fields["conditional packages"],
		},
	}
	if g.ID == "" && g.Name == "" {
		return nil
	}
	return g
}

func (d *dnf) group(ctx context.Context, name string, o Options) (*Group, error) {
	out, err := d.query(ctx, d.command(o, "--quiet", "group", "info", name))
	g := parseGroup(out)
	if g != nil || err != nil || !d.is5() {
		return g, err
	}
	out, err = d.query(ctx, d.command(o, "--quiet", "environment", "info", name))
	if g = parseGroup(out); g != nil {
		g.IsEnvironment = true
	}
	return g, err
}

func (d *dnf) groups(ctx context.Context) (*value.Dict, error) {
	list := d.groupsUnderHeadings
	if d.is5() {
		list = d.groupsInTables
	}
	names, err := list(ctx)
	all := value.NewDict()
	for _, heading := range []string{"installed", "available", "installed environments", "available environments"} {
		all.Set(heading, value.ListOf(names[heading]...))
	}
	languages := value.NewDict()
	for _, line := range names["available languages"] {
		name, language, _ := strings.Cut(strings.TrimSuffix(line, "]"), " [")
		languages.Set(line, value.DictOf("name", name, "language", language))
	}
	all.Set("available languages", languages)
	return all, err
}

func (d *dnf) groupsUnderHeadings(ctx context.Context) (map[string][]string, error) {
	out, err := d.query(ctx, d.command(Options{}, "--quiet", "group", "list", "hidden"))
	rename := strings.NewReplacer(" environment groups:", " environments", " language groups:", " languages", " groups:", "")
	names, heading := map[string][]string{}, ""
	for _, line := range lines(out) {
		if line[0] != ' ' {
			heading = rename.Replace(strings.ToLower(line))
		} else {
			names[heading] = append(names[heading], strings.TrimSpace(line))
		}
	}
	return names, err
}

// groupsInTables reads dnf 5's rows of an ID, a name, and whether it is installed.
func (d *dnf) groupsInTables(ctx context.Context) (map[string][]string, error) {
	names := map[string][]string{}
	for suffix, args := range map[string][]string{"": {"--quiet", "group", "list", "--hidden"}, " environments": {"--quiet", "environment", "list"}} {
		out, err := d.query(ctx, d.command(Options{}, args...))
		if err != nil {
			return nil, err
		}
		for _, line := range lines(out) {
			if words := strings.Fields(line); len(words) > 2 {
				last := len(words) - 1
				heading := map[string]string{"yes": "installed", "no": "available"}[words[last]] + suffix
				names[heading] = append(names[heading], strings.Join(words[1:last], " "))
			}
		}
	}
	return names, nil
}

// members returns each group's packages, from the repositories or from those that are installed.
func (p pacman) members(ctx context.Context, operation string) (map[string][]string, error) {
	out, err := p.query(ctx, p.command(operation))
	members := map[string][]string{}
	for _, line := range lines(out) {
		if group, name, found := strings.Cut(line, " "); found && !slices.Contains(members[group], name) {
			members[group] = append(members[group], name)
		}
	}
	return members, err
}

func (p pacman) group(ctx context.Context, name string, _ Options) (*Group, error) {
	offered, err := p.members(ctx, "-Sgg")
	if offered[name] == nil {
		return nil, err
	}
	return &Group{ID: name, Name: name, Members: map[string][]string{"default": offered[name]}}, err
}

func (p pacman) groups(ctx context.Context) (*value.Dict, error) {
	offered, err := p.members(ctx, "-Sgg")
	if err != nil {
		return nil, err
	}
	have, err := p.members(ctx, "-Qg")
	var whole, partial, available []string
	for _, name := range sortedKeys(offered) {
		switch {
		case len(have[name]) == 0:
			available = append(available, name)
		case len(have[name]) < len(offered[name]):
			partial = append(partial, name)
		default:
			whole = append(whole, name)
		}
	}
	return value.DictOf("installed", whole, "partially_installed", partial, "available", available), err
}
