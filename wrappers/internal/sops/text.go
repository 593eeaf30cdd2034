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
func FindCiphertext(data value.Value) (found []string) {
	eachString(data, nil, func(path []string, text string) {
		if found == nil && strings.Contains(text, "ENC[") && ciphertext.MatchString(text) && !mac.MatchString(text) {
			found = append(found, path...)
		}
	})
	return found
}

func eachString(data value.Value, path []string, visit func(path []string, text string)) {
	if len(path) > value.MaxDepth {
		return
	}
	switch data := data.(type) {
	case string:
		visit(path, data)
	case *value.List:
		for i, item := range data.Items {
			eachString(item, append(path, strconv.Itoa(i)), visit)
		}
	case *value.Dict:
		for key, item := range data.All() {
			eachString(item, append(path, value.Str(key)), visit)
		}
	}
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
