package serialize

import (
	"errors"
	"fmt"
	"strings"

	"pinch/internal/lang/value"
)

const defaultSection = "DEFAULT"

func dumpConfig(data value.Value) (string, error) {
	sections, ok := data.(*value.Dict)
	if !ok {
		return "", errors.New("configparser can only serialize dictionaries")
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
			if v == nil {
				return "", fmt.Errorf("configparser cannot write None for the option %s", value.Str(key))
			}
			folded.Set(strings.ToLower(value.Str(key)), v)
		}
		fmt.Fprintf(out, "[%s]\n", value.Str(name))
		for key, v := range folded.All() {
			fmt.Fprintf(out, "%s = %s\n", key, strings.ReplaceAll(value.Str(v), "\n", "\n\t"))
		}
		out.WriteString("\n")
	}
	return defaults.String() + others.String(), nil
}

func loadConfig(text string) (value.Value, error) {
	sections := value.NewDict()
	var options *value.Dict
	key, keyIndent := "", 0
	for i, line := range strings.Split(text, "\n") {
		bare := strings.TrimSpace(line)
		indent, split := strings.Index(line, bare), strings.IndexAny(bare, "=:")
		switch {
		case bare == "" || bare[0] == '#' || bare[0] == ';':
		case key != "" && indent > keyIndent:
			options.Set(key, options.StringAt(key)+"\n"+bare)
		case bare[0] == '[' && strings.HasSuffix(bare, "]"):
			options, key = value.NewDict(), ""
			sections.Set(bare[1:len(bare)-1], options)
		case options == nil || split < 1:
			return nil, fmt.Errorf("line %d is neither a section nor an option of one", i+1)
		default:
			key, keyIndent = strings.ToLower(strings.TrimSpace(bare[:split])), indent
			options.Set(key, strings.TrimSpace(bare[split+1:]))
		}
	}
	return sections, nil
}
