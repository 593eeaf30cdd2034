// Package aptsource reads and edits apt's lists of sources, in the one-line and
// the deb822 format. What is not edited keeps its bytes.
// It reads the lists, and leaves it to its caller to write them.
package aptsource

import (
	"fmt"
	"slices"
	"strings"
)

// Option is a setting of an entry, under its one-line name, such as arch or signed-by.
type Option struct{ Name, Value string }

// Entry is one type, URI and suite.
type Entry struct {
	Type, URI, Dist string
	Comps           []string
	Options         []Option
	Disabled        bool
	Comment         string
	File            string
}

// ParseLine reads the one-line format. An entry that is commented out is disabled.
// It may be wrapped over several lines, as in a block of YAML.
func ParseLine(line string) (Entry, error) {
	malformed := fmt.Errorf("'%s' is not a complete entry such as 'deb [OPTIONS] URI SUITE COMPONENT...'", line)
	var e Entry
	text, disabled := strings.CutPrefix(strings.TrimSpace(line), "#")
	var words []string
	for part := range strings.Lines(text) {
		part, comment, _ := strings.Cut(strings.TrimSpace(part), "#")
		more := strings.Fields(strings.TrimSuffix(part, `\`))
		if len(words) > 0 && len(more) > 0 && isType(more[0]) {
			return e, fmt.Errorf("'%s' holds more than one entry: give each a state of its own", line)
		}
		words = append(words, more...)
		e.Comment += comment
	}
	words = joinBrackets(words)
	if len(words) < 3 || !isType(words[0]) {
		return e, malformed
	}
	e.Type, e.Disabled, words = words[0], disabled, words[1:]
	if options, ok := strings.CutPrefix(words[0], "["); ok {
		for option := range strings.FieldsSeq(strings.TrimSuffix(options, "]")) {
			name, text, ok := strings.Cut(option, "=")
			if !ok {
				return e, malformed
			}
			e.Options = append(e.Options, Option{name, text})
		}
		words = words[1:]
	}
	if len(words) < 2 || !strings.Contains(words[0], ":") {
		return e, malformed
	}
	e.URI, e.Dist, e.Comps = words[0], words[1], words[2:]
	return e, nil
}

func isType(word string) bool { return word == "deb" || word == "deb-src" }

// joinBrackets makes one word of what brackets hold: options, or a CD's label.
func joinBrackets(fields []string) []string {
	var words []string
	open := false
	for _, word := range fields {
		if open {
			words[len(words)-1] += " " + word
		} else {
			words = append(words, word)
		}
		last := words[len(words)-1]
		open = strings.Count(last, "[") > strings.Count(last, "]")
	}
	return words
}

// Check refuses an entry with which apt would stop reading all sources.
func (e Entry) Check() error {
	if again, err := ParseLine(e.Line()); err != nil || again.URI != e.URI || again.Dist != e.Dist {
		return fmt.Errorf("'%s' is not a valid entry", e.Line())
	} else if strings.HasSuffix(e.Dist, "/") != (len(e.Comps) == 0) {
		return fmt.Errorf("'%s' needs either a suite with components, or a path that ends in / without any", e.Line())
	}
	return nil
}

// Line writes the one-line format as Salt does, a space after a flat suite included.
func (e Entry) Line() string {
	words := []string{e.Type}
	if e.Disabled {
		words = []string{"#", e.Type}
	}
	var options []string
	for _, o := range e.Options {
		if !strings.Contains(o.Value, "\n") && !strings.HasPrefix(o.Name, "x-") {
			options = append(options, o.Name+"="+o.Value)
		}
	}
	if len(options) > 0 {
		words = append(words, "["+strings.Join(options, " ")+"]")
	}
	words = append(words, e.URI, e.Dist, strings.Join(e.Comps, " "))
	if e.Comment != "" {
		words = append(words, "#"+e.Comment)
	}
	return strings.Join(words, " ")
}

// Option returns the value of an option, or "".
func (e Entry) Option(name string) string {
	if i := slices.IndexFunc(e.Options, func(o Option) bool { return o.Name == name }); i >= 0 {
		return e.Options[i].Value
	}
	return ""
}

// SetOption replaces or adds an option or, given no text, removes it.
func (e *Entry) SetOption(name, text string) {
	e.Options = slices.Clone(e.Options) // The entries of a stanza share theirs.
	i := slices.IndexFunc(e.Options, func(o Option) bool { return o.Name == name })
	switch {
	case text == "":
		e.Options = slices.DeleteFunc(e.Options, func(o Option) bool { return o.Name == name })
	case i >= 0:
		e.Options[i].Value = text
	default:
		e.Options = append(e.Options, Option{name, text})
	}
}

// Architectures returns the arch option as a list.
func (e Entry) Architectures() []string { return commaList(e.Option("arch")) }

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

// Keyrings returns the files that signed-by names. Without any, and without an
// embedded key, apt's common keys count.
func (e Entry) Keyrings() []string {
	return slices.DeleteFunc(commaList(e.Option("signed-by")), func(item string) bool { return item[0] != '/' })
}

// EmbeddedKey returns the armoured key that a stanza has as its Signed-By, or "".
func (e Entry) EmbeddedKey() string {
	if key := e.Option("signed-by"); isEmbeddedKey(key) {
		return strings.NewReplacer("\n .\n", "\n\n", "\n .\r\n", "\n\n").Replace(key)
	}
	return ""
}

func isEmbeddedKey(text string) bool { return strings.Contains(text, "-----BEGIN") }

func plainURI(uri string) string {
	return strings.Replace(strings.TrimRight(uri, "/"), ":///", ":/", 1)
}

// Site is the URI without its scheme and login, as apt names its copies of a repository's indexes.
func (e Entry) Site() string {
	_, rest, _ := strings.Cut(plainURI(e.URI), ":")
	if rest, hasHost := strings.CutPrefix(rest, "//"); hasHost {
		authority, path, _ := strings.Cut(rest, "/")
		return authority[strings.LastIndexByte(authority, '@')+1:] + "/" + path
	}
	return rest
}

// sameRelease reports whether apt reads one Release file for both entries.
func (e Entry) sameRelease(other Entry) bool { return e.Dist == other.Dist && e.Site() == other.Site() }

// Overlaps reports whether two entries are for the same repository and share a component.
func (e Entry) Overlaps(other Entry) bool {
	if e.Type != other.Type || plainURI(e.URI) != plainURI(other.URI) || e.Dist != other.Dist {
		return false
	}
	return len(e.Comps) == 0 || len(other.Comps) == 0 || len(common(e.Comps, other.Comps)) > 0
}

// sameSettings reports whether two entries differ at most in their type, URI and suite.
func (e Entry) sameSettings(other Entry) bool {
	return e.Disabled == other.Disabled && e.Comment == other.Comment &&
		slices.Equal(e.Comps, other.Comps) && slices.Equal(e.Options, other.Options)
}

func (e Entry) equal(other Entry) bool {
	return e.Type == other.Type && e.URI == other.URI && e.Dist == other.Dist && e.sameSettings(other)
}

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(unwanted, item) })
}

func common(a, b []string) []string { return without(a, without(a, b)) }

func isSubset(part, whole []string) bool { return len(without(part, whole)) == 0 }

func sameSet(a, b []string) bool { return isSubset(a, b) && isSubset(b, a) }
