package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
)

// flagsFirst rewrites words as --name=value flags, then "--", then the other
// words. Salt's commands take flags anywhere, and short ones run together, as in -il debug.
func (c command) flagsFirst(words []string) ([]string, error) {
	byName := map[string]option{"help": {names: "help"}, "h": {names: "help"}}
	for _, o := range c.options {
		for name := range strings.FieldsSeq(o.names) {
			byName[name] = o
		}
	}
	var flags, others []string
	for words = slices.Clone(words); len(words) > 0; {
		word := words[0]
		words = words[1:]
		if word == "--" {
			others = append(others, words...)
			break
		}
		if _, err := strconv.ParseFloat(word, 64); len(word) < 2 || word[0] != '-' || err == nil && word[1] <= '9' {
			others = append(others, word)
			continue
		}
		name, text, given := strings.Cut(word[2:], "=")
		short := word[1] != '-'
		if short {
			name, text, given = word[1:2], word[2:], len(word) > 2
		}
		o, known := byName[name]
		if !known {
			hint := ""
			if !short {
				hint = strings.Replace(suggest.Hint(name, maps.Keys(byName)), "mean ", "mean --", 1)
			}
			return nil, usageErrorf("pinch %s has no option %s%s", c.name, strings.TrimSuffix(word, "="+text), hint)
		}
		switch {
		case o.argument == "" && short && given:
			words, given = slices.Insert(words, 0, "-"+text), false
		case o.takes != nil && !given && (len(words) == 0 || !o.takes(words[0])):
			text, given = value.Str(o.sets), true
		case o.argument != "" && !given && len(words) == 0:
			return nil, usageErrorf("the option %s needs a value", word)
		case o.argument != "" && !given:
			text, words, given = words[0], words[1:], true
		}
		flag := "--" + strings.Fields(o.names)[0]
		if given {
			flag += "=" + text
		}
		flags = append(flags, flag)
	}
	// The help of a command is shown only when nothing follows the flag.
	if slices.Contains(flags, "--help") {
		return []string{"--help"}, nil
	}
	return slices.Concat(flags, []string{"--"}, others), nil
}

// narrowedTo keeps only the options that the arranged words use, unless these ask
// for help. The library's time grows with the square of the number of flags.
func (c command) narrowedTo(words []string) command {
	if end := slices.Index(words, "--"); end > 0 && words[0] == c.name {
		c.options = slices.DeleteFunc(c.options, func(o option) bool {
			return !slices.ContainsFunc(words[:end], func(word string) bool {
				flag, _, _ := strings.Cut(word, "=")
				return flag == "--"+strings.Fields(o.names)[0]
			})
		})
	}
	return c
}
