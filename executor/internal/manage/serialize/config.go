package serialize

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

const defaultSection = "DEFAULT"

// configOptions are those of Python's ConfigParser. References such as %(name)s always stay as they are written.
type configOptions struct {
	Defaults       *value.Dict `arg:"defaults"`
	Delimiters     []string    `arg:"delimiters"`
	Comments       []string    `arg:"comment_prefixes"`
	InlineComments []string    `arg:"inline_comment_prefixes"`
	AllowNoValue   bool        `arg:"allow_no_value"`
	_              bind.Inert  `arg:"interpolation,strict"`
}

func bindConfig(args value.Args) (configOptions, error) {
	bound, err := bind.Strict[any](configOptions{Delimiters: []string{"=", ":"}, Comments: []string{"#", ";"}}, args)
	o := bound.(configOptions)
	if err == nil && (len(o.Delimiters) == 0 || slices.Contains(o.Delimiters, "")) {
		err = errors.New("delimiters must not be empty")
	}
	return o, err
}

func dumpConfig(data value.Value, args value.Args) (string, error) {
	o, err := bindConfig(args)
	if err != nil {
		return "", fmt.Errorf("serializer_opts: %w", err)
	}
	sections, ok := data.(*value.Dict)
	if !ok {
		return "", errors.New("configparser can only serialize dictionaries")
	}
	if o.Defaults.Len() > 0 {
		shared := o.Defaults.Copy()
		shared.Update(sections.DictAt(defaultSection))
		sections = sections.Copy()
		sections.Set(defaultSection, shared)
	}
	var defaults, others strings.Builder
	for name, body := range sections.All() {
		options, ok := body.(*value.Dict)
		if !ok {
			return "", fmt.Errorf("configparser needs a dictionary for the section %s", value.Str(name))
		}
		out := &others
		if name == defaultSection {
			out = &defaults
			if options.Len() == 0 {
				continue
			}
		}
		folded := value.NewDict()
		for key, v := range options.All() {
			if v == nil && !o.AllowNoValue {
				return "", fmt.Errorf("configparser cannot write None for the option %s", value.Str(key))
			}
			folded.Set(strings.ToLower(value.Str(key)), v)
		}
		fmt.Fprintf(out, "[%s]\n", value.Str(name))
		for key, v := range folded.All() {
			if v == nil {
				fmt.Fprintf(out, "%s\n", key)
				continue
			}
			fmt.Fprintf(out, "%s %s %s\n", key, o.Delimiters[0], strings.ReplaceAll(value.Str(v), "\n", "\n\t"))
		}
		out.WriteString("\n")
	}
	return defaults.String() + others.String(), nil
}

// withoutComment returns what counts of a line. A comment within one starts after white space.
func (o configOptions) withoutComment(line string) string {
	bare := strings.TrimSpace(line)
	if slices.ContainsFunc(o.Comments, func(prefix string) bool { return strings.HasPrefix(bare, prefix) }) {
		return ""
	}
	bare = " " + bare
	for _, prefix := range o.InlineComments {
		bare, _, _ = strings.Cut(bare, " "+prefix)
		bare, _, _ = strings.Cut(bare, "\t"+prefix)
	}
	return strings.TrimSpace(bare)
}

// split cuts at the first delimiter. Without one the value is None.
func (o configOptions) split(line string) (key string, v value.Value) {
	key = line
	for _, delimiter := range o.Delimiters {
		if before, after, found := strings.Cut(line, delimiter); found && len(before) < len(key) {
			key, v = before, strings.TrimSpace(after)
		}
	}
	return strings.ToLower(strings.TrimSpace(key)), v
}

func loadConfig(text string, args value.Args) (value.Value, error) {
	o, err := bindConfig(args)
	if err != nil {
		return nil, fmt.Errorf("deserializer_opts: %w", err)
	}
	sections := value.NewDict()
	var options *value.Dict
	key, keyIndent := "", 0
	for i, line := range strings.Split(text, "\n") {
		bare := o.withoutComment(line)
		indent := strings.Index(line, bare)
		name, v := o.split(bare)
		switch {
		case bare == "":
		case key != "" && indent > keyIndent && options.At(key) != nil:
			options.Set(key, options.StringAt(key)+"\n"+bare)
		case bare[0] == '[' && strings.HasSuffix(bare, "]"):
			section := bare[1 : len(bare)-1]
			options, key = cmp.Or(sections.DictAt(section), value.NewDict()), ""
			sections.Set(section, options)
		case options == nil || name == "" || (v == nil && !o.AllowNoValue):
			return nil, fmt.Errorf("line %d is neither a section nor an option of one", i+1)
		default:
			key, keyIndent = name, indent
			options.Set(key, v)
		}
	}
	o.fillIn(sections)
	return sections, nil
}

// fillIn gives each section the defaults for which the file has no value.
func (o configOptions) fillIn(sections *value.Dict) {
	for name, v := range o.Defaults.All() {
		key := strings.ToLower(value.Str(name))
		for section := range sections.All() {
			options := sections.DictAt(section)
			if section != defaultSection && !options.Has(key) && !sections.DictAt(defaultSection).Has(key) {
				options.Set(key, value.Str(v))
			}
		}
	}
}
