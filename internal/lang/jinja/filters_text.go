package jinja

import (
	"strings"
	"unicode/utf8"

	"pinch/internal/lang/pyre"
	"pinch/internal/lang/value"
)

// likeInput gives the result of a filter the type of its input, when that is Markup.
func (c *Call) likeInput(text string) Value {
	if is[Markup](c.Args[0]) {
		return Markup(text)
	}
	return text
}

func textFilters() Funcs {
	simple := func(change func(string) string) *Func {
		return Define("s", func(c *Call) Value { return c.likeInput(change(c.Str(0))) })
	}
	return Funcs{
		"string":     simple(func(text string) string { return text }),
		"lower":      simple(Lower),
		"upper":      simple(upper),
		"capitalize": simple(Capitalize),
		"title": Define("s", func(c *Call) Value {
			return titleAfter(c.Str(0), func(r rune) bool { return isSpace(r) || strings.ContainsRune("-({[<", r) })
		}),
		"trim":    Define("value, chars=None", func(c *Call) Value { return c.likeInput(strings.TrimFunc(c.Str(0), strippable(c))) }),
		"center":  Define("value, width=80", func(c *Call) Value { return c.likeInput(center(c.Str(0), c.Int(1), " ")) }),
		"replace": Define("s, old, new, count=None", replaceFilter),
		"format": Define("value, *args, **kwargs", func(c *Call) Value {
			if c.Keywords.Len() == 0 {
				return Operate("%", c.likeInput(c.Str(0)), value.Tuple(c.Rest))
			}
			if len(c.Rest) > 0 {
				Fail("format() can't handle positional and keyword arguments at the same time")
			}
			return Operate("%", c.likeInput(c.Str(0)), c.Keywords)
		}),
		"indent":   Define("s, width=4, first=False, blank=False", indent),
		"truncate": Define("s, length=255, killwords=False, end='...', leeway=None", truncate),
		"wordwrap": Define("s, width=79, break_long_words=True, wrapstring=None, break_on_hyphens=True", wordWrap),
		"wordcount": Define("s", func(c *Call) Value {
			return len(strings.FieldsFunc(c.Str(0), func(r rune) bool { return !isWordChar(r) }))
		}),
	}
}

func replaceFilter(c *Call) Value {
	count := -1
	if c.Args[3] != nil {
		count = c.Int(3)
	}
	anyMarkup := is[Markup](c.Args[0]) || is[Markup](c.Args[1]) || is[Markup](c.Args[2])
	if c.state.autoescape && anyMarkup {
		return Markup(replace(string(escape(c.Args[0])), c.Str(1), string(escape(c.Args[2])), count))
	}
	return replace(c.Str(0), c.Str(1), c.Str(2), count)
}

func indent(c *Call) Value {
	margin, ok := Text(c.Args[1])
	if !ok {
		margin = repeatText(" ", c.Int(1))
	}
	var b strings.Builder
	for i, line := range SplitLines(c.Text(0)+"\n", false) {
		if i > 0 {
			b.WriteByte('\n')
		}
		asFirst, asLater := i == 0 && c.Bool(2), i > 0 && (line != "" || c.Bool(3))
		if asFirst || asLater {
			b.WriteString(margin)
		}
		b.WriteString(line)
		checkText(int64(b.Len()))
	}
	return c.likeInput(b.String())
}

func truncate(c *Call) Value {
	length, leeway := c.Int(1), 5
	if c.Args[4] != nil {
		leeway = c.Int(4)
	}
	if length < Len(c.Text(3)) || leeway < 0 {
		Fail("truncate(): the length must be at least that of the ending, and the leeway at least 0")
	}
	if Len(c.Args[0]) <= length+leeway {
		return c.Args[0]
	}
	text := substring(c.Text(0), 0, length-Len(c.Args[3]))
	if i := strings.LastIndexByte(text, ' '); i >= 0 && !c.Bool(2) {
		text = text[:i]
	}
	return Operate("+", c.likeInput(text), c.Args[3])
}

func matches(pattern, text string) []*pyre.Match {
	CheckItems(int64(len(text)))
	return Must(Must(pyre.Compile(pattern, 0)).FindIter(text, 0))
}

// chunks cuts a line where Python's textwrap may break it: around blanks, and after a hyphen between words.
func chunks(line string, atHyphens bool) (parts []string) {
	pattern := `[\t ]+|[^\t ]+`
	if atHyphens {
		pattern = strings.NewReplacer("L", `[^\d\W]`, "P", `[\w!"'&.,?]`).Replace(
			`[\t ]+|(?<=P)-{2,}(?=\w)|[^\t ]+?(?:-(?:(?<=LL-)|(?<=L-L-))(?=L-?L)|(?=[\t ]|\Z)|(?<=P)(?=-{2,}\w))`)
	}
	for _, m := range matches(pattern, line) {
		parts = append(parts, m.Text())
	}
	return parts
}

func wordWrap(c *Call) Value {
	separator := c.state.Syntax.Newline
	if c.Args[3] != nil {
		separator = c.Text(3)
	}
	var lines []Value
	for _, paragraph := range SplitLines(c.Text(0), false) {
		wrapped := wrap(chunks(paragraph, c.Bool(4)), c.positive(1), c.Bool(2), c.Bool(4))
		if len(wrapped) == 0 {
			wrapped = []Value{""}
		}
		lines = append(lines, wrapped...)
	}
	return joinWith(lines, separator, Str)
}

// Wrap is textwrap.wrap, for a width above 0.
func Wrap(text string, width int) []string {
	spaced := strings.NewReplacer("\n", " ", "\r", " ", "\t", " ", "\v", " ", "\f", " ").Replace(text)
	return value.Strings(wrap(chunks(spaced, true), width, true, true))
}

func wrap(parts []string, width int, breakLong, atHyphens bool) (lines []Value) {
	blank := func(text string) bool { return allRunes(text, isSpace) }
	fits := func(text string, room int) bool { return byteOffset(text, room) == len(text) }
	for len(parts) > 0 {
		if len(lines) > 0 && blank(parts[0]) {
			parts = parts[1:]
		}
		var line []string
		room := width
		for len(parts) > 0 && fits(parts[0], room) {
			room -= utf8.RuneCountInString(parts[0])
			line, parts = append(line, parts[0]), parts[1:]
		}
		if tooLong := len(parts) > 0 && !fits(parts[0], width); tooLong && breakLong {
			head := substring(parts[0], 0, room)
			if i := strings.LastIndexByte(head, '-'); atHyphens && i > 0 && strings.Trim(head[:i], "-") != "" {
				head = head[:i+1]
			}
			line, parts[0] = append(line, head), parts[0][len(head):]
		} else if tooLong && len(line) == 0 {
			line, parts = append(line, parts[0]), parts[1:]
		}
		if n := len(line); n > 0 && blank(line[n-1]) {
			line = line[:n-1]
		}
		if len(line) > 0 {
			lines = append(lines, strings.Join(line, ""))
		}
	}
	return lines
}
