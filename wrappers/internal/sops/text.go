package sops

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

var (
	// ciphertext is how sops writes a value.
	ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,data:[^,\s]*,iv:[^,\s]+,tag:[^,\s]+,type:[a-z]+\]`)
	// mac is what only a whole file has, in each of sops's formats.
	mac = regexp.MustCompile(`mac"?\s*[:=]\s*"?ENC\[`)
)

// FindCiphertext returns the path of a value that is still encrypted, or nil. The text of
// a whole encrypted file does not count: that is for a host which has a key of its own.
func FindCiphertext(data value.Value) []string {
	path, _ := findString(data, 0, func(text string) bool {
		return strings.Contains(text, "ENC[") && ciphertext.MatchString(text) && !mac.MatchString(text)
	})
	return path
}

// findString returns the path of the first string that fits. Every host's pillar goes through it, so it allocates nothing until then.
func findString(data value.Value, depth int, fits func(text string) bool) (path []string, found bool) {
	if depth > value.MaxDepth {
		return nil, false
	}
	switch data := data.(type) {
	case string:
		return nil, fits(data)
	case *value.List:
		for i, item := range data.Items {
			if path, found := findString(item, depth+1, fits); found {
				return append([]string{strconv.Itoa(i)}, path...), true
			}
		}
	case *value.Dict:
		for key, item := range data.All() {
			if path, found := findString(item, depth+1, fits); found {
				return append([]string{value.Str(key)}, path...), true
			}
		}
	}
	return nil, false
}

func eachString(data value.Value, visit func(text string)) {
	findString(data, 0, func(text string) bool {
		visit(text)
		return false
	})
}

// AsTemplate returns data as a text that is both JSON and YAML, and that Jinja leaves as it is, whatever its delimiters are.
func AsTemplate(data value.Value) string {
	var parts []string
	switch data := data.(type) {
	case *value.Dict:
		for key, item := range data.All() {
			parts = append(parts, AsTemplate(key)+": "+AsTemplate(item))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case *value.List:
		for _, item := range data.Items {
			parts = append(parts, AsTemplate(item))
		}
		return "[ " + strings.Join(parts, ", ") + " ]"
	case string:
		return quoted(data)
	}
	text, _ := pyjson.Dump(data, pyjson.Options{Default: func(v value.Value) value.Value { return value.Str(v) }}) // With a Default, any scalar has a form.
	return text
}

func quoted(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r > 0xffff {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return `"` + b.String() + `"`
}
