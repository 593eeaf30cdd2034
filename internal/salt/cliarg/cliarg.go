// Package cliarg turns the words of a command line into a call's arguments, by Salt's rules. It touches
// nothing.
package cliarg

import (
	"slices"
	"strings"
	"unicode"

	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

// Parse reads each word as key=value or as a positional argument, and types it
// with Typed. The values of the keys in noParse stay text.
func Parse(words, noParse []string) value.Args {
	args := value.Args{Keywords: value.NewDict()}
	for _, word := range words {
		switch key, text, isKeyword := Keyword(word); {
		case !isKeyword:
			args.Positional = append(args.Positional, Typed(word))
		case slices.Contains(noParse, key):
			args.Keywords.Set(key, text)
		case (key == "saltenv" || key == "pillarenv") && strings.Trim(text, "0123456789.") == "":
			args.Keywords.Set(key, text) // The branch 1.10 is not the branch 1.1.
		default:
			args.Keywords.Set(key, Typed(text))
		}
	}
	return args
}

// Keyword splits key=value. "a==b" is not a keyword argument, nor is a word of
// several lines, such as a script that starts by setting a variable.
func Keyword(word string) (key, text string, ok bool) {
	key, text, ok = strings.Cut(strings.TrimSuffix(word, "\n"), "=")
	isComparisonOrScript := strings.HasPrefix(text, "=") || strings.Contains(text, "\n")
	if !ok || key == "" || isComparisonOrScript {
		return "", "", false
	}
	for i, r := range key {
		mayStart := r == '_' || unicode.IsLetter(r)
		mayFollow := i > 0 && (unicode.IsNumber(r) || r == '.' || r == '-')
		if !mayStart && !mayFollow {
			return "", "", false
		}
	}
	return key, text, true
}

// Typed is Salt's yamlify_arg: it reads word as YAML, unless that would mangle
// what is more likely a command or plain text.
func Typed(word string) value.Value {
	switch trimmed := strings.TrimSpace(word); {
	case word == "None":
		return nil
	case trimmed == "", trimmed == "---", trimmed == "...", word == "|", word == "!",
		strings.ContainsAny(word, "\t\r\n"),
		strings.Contains(word, "_") && strings.Trim(trimmed, "0123456789_") == "":
		return word
	}
	v, err := yaml.Load(word)
	if err != nil {
		return word
	}
	_, isText := v.(string)
	lostAComment := strings.Contains(word, "#") && (isText || v == nil)
	if lostAComment || isSyntax(word, v) {
		return word
	}
	// Salt skips these checks for a word with a "#", so that "echo a: b #c" turns into a dict.
	switch v.(type) {
	case *value.Dict:
		if word[0] != '{' {
			return word
		}
	case *value.List:
		if word[0] != '[' {
			return word
		}
	case value.Bytes, *value.Set:
		return word
	}
	return v
}

// isSyntax reports whether YAML took the start of word for an anchor, a tag or the head
// of a block, and so lost it: ">" reads as empty, and "! test -f x" as its opposite.
func isSyntax(word string, read value.Value) bool {
	word = strings.TrimSpace(word)
	if read == nil {
		return !slices.Contains([]string{"null", "Null", "NULL", "~"}, word)
	}
	if strings.HasPrefix(word, "!!") {
		return read == "" && !strings.ContainsAny(word, `'"`)
	}
	return strings.ContainsAny(word[:1], ">|&!") || strings.HasPrefix(word, "--- ")
}
