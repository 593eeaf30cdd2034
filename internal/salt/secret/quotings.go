package secret

import (
	"fmt"
	"net/url"
	"strings"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/pyre"
	"pinch/internal/lang/value"
)

// These escape as the filters `escape` and `tojson` do.
var (
	markup     = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&#34;", "'", "&#39;")
	markupJSON = strings.NewReplacer("&", `\u0026`, "<", `\u003c`, ">", `\u003e`, "'", `\u0027`)
)

// quotings returns a text, and what the usual filters and formats make of it, without the quotes around it.
func quotings(text string) []string {
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	// A string cannot fail to be dumped.
	asciiJSON, _ := pyjson.Dump(text, pyjson.Options{ASCII: true})
	json, _ := pyjson.Dump(text, pyjson.Options{})
	query := url.QueryEscape(text)
	path := strings.ReplaceAll(query, "+", "%20")
	return []string{
		text, unquoted(value.Repr(text)), markup.Replace(text), pyre.Escape(text),
		unquoted(json), unquoted(asciiJSON), markupJSON.Replace(unquoted(asciiJSON)), yamlEscaped(unquoted(json)),
		query, path, strings.ReplaceAll(path, "%2F", "/"),
		strings.ReplaceAll(text, "'", "''"), strings.ReplaceAll(text, "'", `'"'"'`),
	}
}

// yamlEscaped writes what is not ASCII as YAML does within double quotes.
func yamlEscaped(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r < 0x80:
			out.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(&out, `\x%02X`, r)
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04X`, r)
		default:
			fmt.Fprintf(&out, `\U%08X`, r)
		}
	}
	return out.String()
}
