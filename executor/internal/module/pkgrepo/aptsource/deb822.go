package aptsource

import (
	"slices"
	"strings"
)

// longNames are the deb822 fields whose options have another name in the one-line format.
var longNames = []Option{{"arch", "Architectures"}, {"lang", "Languages"}, {"target", "Targets"}}

func optionName(field string) string {
	name := strings.NewReplacer("-add", "+", "-remove", "-").Replace(field)
	for _, n := range longNames {
		name = strings.Replace(name, strings.ToLower(n.Value), n.Name, 1)
	}
	return name
}

func fieldName(option string) string {
	name := strings.TrimRight(option, "+-")
	suffix := map[string]string{"+": "-Add", "-": "-Remove"}[option[len(name):]]
	if i := slices.IndexFunc(longNames, func(n Option) bool { return n.Name == name }); i >= 0 {
		return longNames[i].Value + suffix
	}
	words := strings.Split(name, "-")
	for i, word := range words {
		if word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "-") + suffix
}

// A field is lines of a stanza: a name and its value with the lines that continue it.
// A comment or a blank line is a field without a name.
type field struct {
	name  string // As optionName gives it.
	lines []string
}

func (f field) value() string {
	_, text, _ := strings.Cut(strings.Join(slices.DeleteFunc(slices.Clone(f.lines), isComment), ""), ":")
	return text
}

func isComment(line string) bool { return strings.HasPrefix(line, "#") }

// isBlank reports whether a line ends a stanza. To apt, one that holds spaces does not.
func isBlank(line string) bool { return strings.Trim(line, "\r\n") == "" }

// A stanza is a paragraph of a .sources file, which is edited field by field.
type stanza []field

func splitStanza(text string) stanza {
	var s stanza
	named := -1
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n") + "\n"
		name, _, isField := strings.Cut(line, ":")
		switch {
		case isBlank(line):
		case named >= 0 && (line[0] == ' ' || line[0] == '\t'):
			// Comments may stand among the lines of a value.
			for _, comment := range s[named+1:] {
				s[named].lines = append(s[named].lines, comment.lines...)
			}
			s = s[:named+1]
			s[named].lines = append(s[named].lines, line)
		case isField && !isComment(line):
			named = len(s)
			s = append(s, field{optionName(strings.ToLower(strings.TrimSpace(name))), []string{line}})
		default:
			s = append(s, field{lines: []string{line}})
		}
	}
	return s
}

// entries returns one entry for each type, URI and suite.
func (s stanza) entries() []Entry {
	var like Entry
	lists := map[string][]string{}
	for _, f := range s {
		text := f.value()
		switch words := strings.Fields(text); {
		case f.name == "":
		case slices.Contains([]string{"types", "uris", "suites", "components"}, f.name):
			lists[f.name] = words
		case f.name == "enabled":
			like.Disabled = slices.Contains([]string{"no", "false", "without", "off", "disable", "0"}, strings.ToLower(strings.TrimSpace(text)))
		case isEmbeddedKey(text):
			like.SetOption(f.name, text)
		default:
			like.SetOption(f.name, strings.Join(words, ","))
		}
	}
	like.Comps = lists["components"]
	var entries []Entry
	for _, like.Type = range lists["types"] {
		for _, like.URI = range lists["uris"] {
			for _, like.Dist = range lists["suites"] {
				entries = append(entries, like)
			}
		}
	}
	return entries
}

// with returns the stanza with these words in a field, or without the field if there are none.
func (s stanza) with(name, label string, words ...string) stanza {
	var edited stanza
	at := -1
	for _, f := range s {
		if f.name != name {
			edited = append(edited, f)
			continue
		}
		if slices.Equal(strings.Fields(f.value()), words) {
			return s
		}
		at = len(edited)
		label, _, _ = strings.Cut(f.lines[0], ":")
		edited = append(edited, field{lines: stanza{f}.comments()})
	}
	if len(words) == 0 {
		return edited
	}
	if at < 0 {
		at = len(edited)
	}
	text := " " + strings.Join(words, " ") + "\n"
	if isEmbeddedKey(words[0]) {
		text = words[0]
	}
	return slices.Insert(edited, at, field{name, []string{label + ":" + text}})
}

func (s stanza) lines() []string {
	var lines []string
	for _, f := range s {
		lines = append(lines, f.lines...)
	}
	return lines
}

func (s stanza) comments() []string {
	return slices.DeleteFunc(s.lines(), func(line string) bool { return !isComment(line) })
}

// A group is entries that one stanza can hold: each of its types with each URI and suite.
type group struct {
	lists [3][]string
	like  Entry
}

// groupsOf puts entries into few stanzas.
func groupsOf(entries []*Entry) []group {
	var groups []group
	for _, e := range entries {
		groups = append(groups, group{[3][]string{{e.Type}, {e.URI}, {e.Dist}}, *e})
	}
	for _, axis := range []int{2, 1, 0} {
		var merged []group
		for _, g := range groups {
			i := slices.IndexFunc(merged, func(other group) bool {
				other.lists[axis] = g.lists[axis]
				return other.like.sameSettings(g.like) && slices.EqualFunc(other.lists[:], g.lists[:], slices.Equal)
			})
			if i < 0 {
				merged = append(merged, g)
			} else {
				merged[i].lists[axis] = append(merged[i].lists[axis], g.lists[axis]...)
			}
		}
		groups = merged
	}
	return groups
}

// of returns the stanza for a group, in which only the fields that differ from old are written anew.
func (s stanza) of(g group, old Entry) stanza {
	s = s.with("types", "Types", g.lists[0]...).with("uris", "URIs", g.lists[1]...).with("suites", "Suites", g.lists[2]...)
	s = s.with("components", "Components", g.like.Comps...)
	for _, o := range slices.Concat(old.Options, g.like.Options) {
		if text := g.like.Option(o.Name); isEmbeddedKey(text) && text != old.Option(o.Name) {
			s = s.with(o.Name, fieldName(o.Name), text)
		} else if text != old.Option(o.Name) {
			s = s.with(o.Name, fieldName(o.Name), commaList(text)...)
		}
	}
	switch {
	case g.like.Disabled == old.Disabled:
		return s
	case g.like.Disabled:
		return s.with("enabled", "Enabled", "no")
	}
	return s.with("enabled", "Enabled", "yes")
}

// rewriteStanza returns the text that holds entries in the place of a stanza's own.
func rewriteStanza(text string, old Entry, entries []*Entry) string {
	original := splitStanza(text)
	if len(entries) == 0 {
		return strings.Join(original.comments(), "")
	}
	var paragraphs []string
	for i, g := range groupsOf(entries) {
		lines := original.of(g, old).lines()
		if i > 0 {
			lines = slices.DeleteFunc(lines, isComment)
		} else if g.like.Comment != "" {
			lines = slices.Insert(lines, 0, "# "+strings.TrimSpace(g.like.Comment)+"\n")
		}
		paragraphs = append(paragraphs, strings.Join(lines, ""))
	}
	return strings.Join(paragraphs, "\n")
}
