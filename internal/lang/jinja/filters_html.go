package jinja

import (
	"html"
	"net/url"
	"slices"
	"strings"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

func htmlFilters() Funcs {
	escaping := Define("s", func(c *Call) Value { return escape(c.Args[0]) })
	return Funcs{
		"escape": escaping, "e": escaping,
		"forceescape": Define("value", func(c *Call) Value { return escape(c.Str(0)) }),
		"safe":        Define("value", func(c *Call) Value { return Markup(c.Str(0)) }),
		"striptags":   Define("value", func(c *Call) Value { return stripTags(c.Str(0)) }),
		"urlencode":   Define("value", urlEncode),
		"urlize":      Define("value, trim_url_limit=None, nofollow=False, target=None, rel=None, extra_schemes=None", urlize),
		"xmlattr":     Define("d, autospace=True", xmlAttributes),
		"tojson": Define("value, indent=None", func(c *Call) Value {
			return Markup(ScriptSafe(c.JSON(c.Args[0], c.Args[1], pyjson.Options{SortKeys: true, ASCII: true})))
		}),
	}
}

// JSON is json.dumps, with its indent argument.
func (c *Call) JSON(v, indent Value, options pyjson.Options) string {
	options.Multiline = indent != nil
	if text, ok := Text(indent); ok {
		options.IndentText = text
	} else if indent != nil {
		options.IndentText = Str(Operate("*", " ", indent))
	}
	options.Default = func(v Value) Value {
		switch v := defined(v).(type) {
		case Markup:
			return string(v)
		case *group:
			return v.pair
		}
		return Fail("Object of type %s is not JSON serializable", value.TypeName(v))
	}
	return Must(pyjson.Dump(Bounded(v), options))
}

// ScriptSafe escapes the characters of a JSON text that mean something in HTML.
func ScriptSafe(text string) string {
	for _, pair := range [...][2]string{{"<", `\u003c`}, {">", `\u003e`}, {"&", `\u0026`}, {"'", `\u0027`}} {
		text = replace(text, pair[0], pair[1], -1)
	}
	return text
}

func unescapeHTML(text string) string { return html.UnescapeString(text) }

func stripTags(text string) string {
	for _, marks := range [...][2]string{{"<!--", "-->"}, {"<", ">"}} {
		var b strings.Builder
		for {
			before, inside, opened := strings.Cut(text, marks[0])
			_, after, closed := strings.Cut(inside, marks[1])
			if !opened || !closed {
				break
			}
			b.WriteString(before)
			text = after
		}
		text = b.String() + text
	}
	return unescapeHTML(strings.Join(split(text, "", -1, false), " "))
}

func urlEncode(c *Call) Value {
	quote := func(v Value) string {
		if data, ok := v.(value.Bytes); ok {
			v = string(data)
		}
		return url.QueryEscape(Str(v))
	}
	v := c.Args[0]
	if _, isText := Text(v); isText || !IsIterable(v) {
		return strings.ReplaceAll(strings.ReplaceAll(quote(v), "+", "%20"), "%2F", "/")
	}
	if d, ok := v.(*value.Dict); ok {
		v = &view{d, "items"}
	}
	return joinWith(c.ItemsOf(v), "&", func(entry Value) string {
		pair := c.ItemsOf(entry)
		if len(pair) != 2 {
			Fail("urlencode() needs a string, a dict or a list of pairs")
		}
		return quote(pair[0]) + "=" + quote(pair[1])
	})
}

func xmlAttributes(c *Call) Value {
	var b strings.Builder
	for key, v := range c.Dict(0).All() {
		if v == nil || IsUndefined(v) {
			continue
		}
		if strings.ContainsAny(Str(key), " \t\n\r\f\v/>=") {
			Fail("invalid character in the attribute name %s", Repr(key))
		}
		if b.Len() > 0 || c.Bool(1) {
			b.WriteByte(' ')
		}
		b.WriteString(string(escape(key) + `="` + escape(v) + `"`))
		checkText(int64(b.Len()))
	}
	return c.state.safe(b.String())
}

const (
	webAddress = `(?i)^((https?://|www\.)([\w%-]+\.)*([a-z]{2,63}|xn--[\w%]{2,59})|([\w%-]{2,63}\.)+(com|net|int|edu|gov|org|info|mil)` +
		`|https?://(\d{1,3}(\.\d{1,3}){3}|\[([\da-f]{0,4}:){2}([\da-f]{0,4}:?){1,6}]))(:\d{1,5})?([/?#]\S*)?$`
	mailAddress = `^\S+@\w[\w.-]*\.\w+$`
)

func urlize(c *Call) Value {
	relations := []string{"noopener"}
	if c.Bool(2) {
		relations = append(relations, "nofollow")
	}
	if c.Bool(4) {
		relations = append(relations, strings.Fields(c.Text(4))...)
	}
	slices.Sort(relations)
	attributes := ` rel="` + string(escape(strings.Join(slices.Compact(relations), " "))) + `"`
	if c.Bool(3) {
		attributes += ` target="` + string(escape(c.Args[3])) + `"`
	}
	var b strings.Builder
	for _, m := range matches(`(\s+|(?:[(<]|&lt;)*)(\S*?)((?:[)>.,]|&gt;)*)(?=\s|\Z|(?<=\s))`, string(escape(c.Args[0]))) {
		parts := m.Groups()
		word, tail := parts[1], parts[2]
		// A closing bracket that pairs with one inside the address belongs to it.
		for _, pair := range [...][2]string{{"(", ")"}, {"&lt;", "&gt;"}} {
			for strings.Count(word, pair[0]) > strings.Count(word, pair[1]) && strings.Contains(tail, pair[1]) {
				end := strings.Index(tail, pair[1]) + len(pair[1])
				word, tail = word+tail[:end], tail[end:]
				c.state.spend(len(word))
				c.Step()
			}
		}
		b.WriteString(parts[0] + link(c, word, attributes) + tail)
		checkText(int64(b.Len()))
	}
	return c.state.safe(b.String())
}

func link(c *Call, word, attributes string) string {
	anchor := func(target, attributes, label string) string {
		return `<a href="` + target + `"` + attributes + ">" + label + "</a>"
	}
	mail, explicit := strings.CutPrefix(word, "mailto:")
	switch {
	case len(matches(webAddress, word)) > 0:
		label := word
		if c.Args[1] != nil && Len(word) > c.Int(1) {
			label = substring(word, 0, c.Int(1)) + "..."
		}
		if !strings.HasPrefix(word, "http://") && !strings.HasPrefix(word, "https://") {
			word = "https://" + word
		}
		return anchor(word, attributes, label)
	case len(matches(mailAddress, mail)) > 0 && (explicit || !strings.Contains(word, ":") && !strings.HasPrefix(word, "www.")):
		return anchor("mailto:"+mail, "", mail)
	case c.Args[5] != nil:
		for _, scheme := range c.Items(5) {
			if rest, ok := strings.CutPrefix(word, Str(scheme)); ok && rest != "" {
				return anchor(word, attributes, word)
			}
		}
	}
	return word
}
