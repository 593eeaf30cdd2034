package cli

import (
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// An arrangement is a command's words with the flags set apart. Salt's commands take flags anywhere, and short
// ones run together, as in -il debug; the library stops at the first other word. It is left to read the values.
type arrangement struct {
	flags     []givenFlag
	arguments []string
}

type givenFlag struct {
	option
	text    string
	hasText bool
}

const helpFlag = "help"

// isFlag leaves a negative number to be an argument.
func isFlag(word string) bool {
	if len(word) < 2 || word[0] != '-' {
		return false
	}
	_, err := strconv.ParseFloat(word, 64)
	isNumber := err == nil && word[1] <= '9' // -inf is a row of short flags.
	return !isNumber
}

func (c command) optionsByName() map[string]option {
	byName := map[string]option{helpFlag: {names: helpFlag}, "h": {names: helpFlag}}
	for _, o := range c.options {
		for name := range strings.FieldsSeq(o.names) {
			byName[name] = o
		}
	}
	return byName
}

func (c command) arrange(words []string) (arrangement, error) {
	byName := c.optionsByName()
	var line arrangement
	typed := "" // The last flag, before any short ones were taken off it.
	isRest := false
	for words = slices.Clone(words); len(words) > 0; {
		word := words[0]
		words = words[1:]
		if word == "--" {
			line.arguments = append(line.arguments, words...)
			break
		}
		if !isFlag(word) {
			line.arguments = append(line.arguments, word)
			continue
		}
		if !isRest {
			typed = word
		}
		isRest = false
		name, text, hasText := strings.Cut(word[2:], "=")
		short := word[1] != '-'
		if short {
			name, text, hasText = word[1:2], word[2:], len(word) > 2
		}
		o, known := byName[name]
		if !known {
			return line, c.noSuchOption(typed, name)
		}
		lacksText := o.argument != "" && !hasText
		switch {
		case o.argument == "" && short && hasText:
			words, text, hasText = slices.Insert(words, 0, "-"+text), "", false
			isRest = true
		case lacksText && o.takes != nil && (len(words) == 0 || !o.takes(words[0])):
			text = value.Str(o.sets)
		case lacksText && len(words) == 0:
			return line, usageErrorf("the option %s needs a value", word)
		case lacksText:
			text, words = words[0], words[1:]
		}
		line.flags = append(line.flags, givenFlag{o, text, hasText || lacksText})
	}
	return line, nil
}

// values returns what was given each time for the option of that main name.
func (a arrangement) values(name string) []string {
	var texts []string
	for _, flag := range a.flags {
		if flag.name() == name {
			texts = append(texts, flag.text)
		}
	}
	return texts
}

func (a arrangement) asksForHelp() bool {
	return slices.ContainsFunc(a.flags, func(flag givenFlag) bool { return flag.name() == helpFlag && !flag.hasText })
}

// words returns the line as the library needs it.
func (a arrangement) words() []string {
	if a.asksForHelp() {
		return []string{"--" + helpFlag} // It shows a command's help only when nothing follows the flag.
	}
	var words []string
	for _, flag := range a.flags {
		word := "--" + flag.name()
		if flag.hasText {
			word += "=" + flag.text
		}
		words = append(words, word)
	}
	return slices.Concat(words, []string{"--"}, a.arguments)
}
