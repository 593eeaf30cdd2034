package jinja

import (
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pinch/internal/lang/value"
)

func textMethod[T any](change func(string) T) *Func {
	return Define("self", func(c *Call) Value { return change(c.Text(0)) })
}

func allRunes(text string, test func(rune) bool) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !test(r) })
}

func classMethod(test func(rune) bool) *Func {
	return textMethod(func(text string) bool { return text != "" && allRunes(text, test) })
}

func onlyCase(text string, wanted func(rune) bool) bool {
	return strings.ContainsFunc(text, wanted) && allRunes(text, func(r rune) bool { return wanted(r) || !isCased(r) })
}

func stringMethods() Funcs {
	return Funcs{
		"lower":      textMethod(Lower),
		"upper":      textMethod(upper),
		"casefold":   textMethod(func(s string) string { return Lower(upper(s)) }),
		"capitalize": textMethod(Capitalize),
		"title":      textMethod(title),
		"swapcase":   textMethod(func(s string) string { return mapRunes(s, swapCase) }),

		"isalpha":   classMethod(unicode.IsLetter),
		"isalnum":   classMethod(func(r rune) bool { return r != '_' && isWordChar(r) }),
		"isdecimal": classMethod(unicode.IsDigit),
		"isdigit": classMethod(func(r rune) bool {
			return unicode.IsDigit(r) || strings.ContainsRune("⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", r)
		}),
		"isnumeric":   classMethod(unicode.IsNumber),
		"isspace":     classMethod(isSpace),
		"islower":     textMethod(func(s string) bool { return onlyCase(s, unicode.IsLower) }),
		"isupper":     textMethod(func(s string) bool { return onlyCase(s, unicode.IsUpper) }),
		"istitle":     textMethod(func(s string) bool { return strings.ContainsFunc(s, isCased) && s == title(s) }),
		"isascii":     textMethod(func(s string) bool { return allRunes(s, func(r rune) bool { return r < utf8.RuneSelf }) }),
		"isprintable": textMethod(func(s string) bool { return allRunes(s, unicode.IsPrint) }),
		"isidentifier": textMethod(func(s string) bool {
			return s != "" && allRunes(s, isWordChar) && strings.IndexFunc(s, unicode.IsNumber) != 0
		}),

		"strip":        stripMethod(strings.TrimFunc),
		"lstrip":       stripMethod(strings.TrimLeftFunc),
		"rstrip":       stripMethod(strings.TrimRightFunc),
		"removeprefix": Define("self, prefix", func(c *Call) Value { return strings.TrimPrefix(c.Text(0), c.Text(1)) }),
		"removesuffix": Define("self, suffix", func(c *Call) Value { return strings.TrimSuffix(c.Text(0), c.Text(1)) }),
		"split":        splitMethod(false),
		"rsplit":       splitMethod(true),
		"splitlines":   Define("self, keepends=False", func(c *Call) Value { return SplitLines(c.Text(0), c.Bool(1)) }),
		"partition":    partitionMethod(false),
		"rpartition":   partitionMethod(true),
		"startswith":   affixMethod(strings.HasPrefix),
		"endswith":     affixMethod(strings.HasSuffix),
		"find":         findMethod(strings.Index, false),
		"rfind":        findMethod(strings.LastIndex, false),
		"index":        findMethod(strings.Index, true),
		"rindex":       findMethod(strings.LastIndex, true),
		"count": Define("self, sub, start=None, end=None", func(c *Call) Value {
			if text, _, ok := window(c); ok {
				return strings.Count(text, c.Text(1))
			}
			return 0
		}),

		"center":     padMethod(center),
		"ljust":      padMethod(func(s string, n int, fill string) string { return spec{fill: fill, width: n, align: '<'}.pad("", s) }),
		"rjust":      padMethod(func(s string, n int, fill string) string { return spec{fill: fill, width: n}.pad("", s) }),
		"zfill":      Define("self, width", func(c *Call) Value { return spec{fill: "0", width: c.Int(1), align: '='}.pad(cutSign(c.Text(0))) }),
		"expandtabs": Define("self, tabsize=8", func(c *Call) Value { return expandTabs(c.Text(0), c.Int(1)) }),
		"replace":    Define("self, old, new, count=-1", func(c *Call) Value { return replace(c.Text(0), c.Text(1), c.Text(2), c.Int(3)) }),
		"join":       Define("self, iterable", joinMethod),
		"format":     Define("self, *args, **kwargs", func(c *Call) Value { return formatMethod(c, c.Extra()) }),
		"format_map": Define("self, mapping", func(c *Call) Value { return formatMethod(c, value.Args{Keywords: c.Dict(1)}) }),
		"encode":     Define("self, encoding='utf-8', errors='strict'", func(c *Call) Value { return encode(c.Text(0), c.Text(1), c.Text(2)) }),
		"maketrans":  Define("self, x, y=?, z=''", makeTranslation),
		"translate":  Define("self, table", translate),
	}
}

func swapCase(r rune) rune {
	if unicode.IsUpper(r) {
		return unicode.ToLower(r)
	}
	return unicode.ToUpper(r)
}

func stripMethod(trim func(string, func(rune) bool) string) *Func {
	return Define("self, chars=None", func(c *Call) Value { return trim(c.Text(0), strippable(c)) })
}

func strippable(c *Call) func(rune) bool {
	if c.Args[1] == nil {
		return isSpace
	}
	chars := c.Text(1)
	return func(r rune) bool { return strings.ContainsRune(chars, r) }
}

func separatorOf(c *Call) string {
	if c.Text(1) == "" {
		Fail("empty separator")
	}
	return c.Text(1)
}

func splitMethod(fromRight bool) *Func {
	return Define("self, sep=None, maxsplit=-1", func(c *Call) Value {
		if c.Args[1] == nil {
			return split(c.Text(0), "", c.Int(2), fromRight)
		}
		return split(c.Text(0), separatorOf(c), c.Int(2), fromRight)
	})
}

func partitionMethod(fromRight bool) *Func {
	return Define("self, sep", func(c *Call) Value {
		switch parts := split(c.Text(0), separatorOf(c), 1, fromRight); {
		case len(parts) == 2:
			return value.Tuple{parts[0], c.Text(1), parts[1]}
		case fromRight:
			return value.Tuple{"", "", parts[0]}
		default:
			return value.Tuple{parts[0], "", ""}
		}
	})
}

// window applies the start and end arguments of a search.
func window(c *Call) (text string, start int, ok bool) {
	if c.Args[2] == nil && c.Args[3] == nil {
		return c.Text(0), 0, true
	}
	count := Len(c.Args[0])
	start, end := bound(c.Args[2], count, 0, 0, count+1), bound(c.Args[3], count, count, 0, count)
	return substring(c.Text(0), start, end), start, start <= end
}

func affixMethod(has func(string, string) bool) *Func {
	return Define("self, affix, start=None, end=None", func(c *Call) Value {
		text, _, ok := window(c)
		choices, isTuple := c.Args[1].(value.Tuple)
		if !isTuple {
			choices = c.Args[1:2]
		}
		return slices.ContainsFunc(choices, func(choice Value) bool {
			affix, isText := Text(choice)
			if !isText {
				c.WrongType(1, "a string or a tuple of strings")
			}
			return ok && has(text, affix)
		})
	})
}

func findMethod(index func(string, string) int, mustFind bool) *Func {
	return Define("self, sub, start=None, end=None", func(c *Call) Value {
		text, start, ok := window(c)
		if i := index(text, c.Text(1)); ok && i >= 0 {
			return start + utf8.RuneCountInString(text[:i])
		}
		if mustFind {
			Fail("substring not found")
		}
		return -1
	})
}

func padMethod(pad func(text string, width int, fill string) string) *Func {
	return Define("self, width, fillchar=' '", func(c *Call) Value {
		if Len(c.Text(2)) != 1 {
			Fail("the fill character must be exactly one character long")
		}
		return pad(c.Text(0), c.Int(1), c.Text(2))
	})
}

func joinMethod(c *Call) Value {
	_, escaping := c.Args[0].(Markup)
	return joinWith(c.Items(1), c.Text(0), func(item Value) string {
		if escaping {
			item = escape(item)
		}
		text, ok := Text(item)
		if !ok {
			Fail("join() needs strings, and found %s", value.TypeName(defined(item)))
		}
		return text
	})
}

func formatMethod(c *Call, args value.Args) Value {
	_, escaping := c.Args[0].(Markup)
	return (&formatter{state: c.state, args: args, escaping: escaping}).format(c.Text(0), 0)
}

func makeTranslation(c *Call) Value {
	table := value.NewDict()
	if !c.Given(2) {
		for key, v := range c.Dict(1).All() {
			if text, ok := Text(key); ok && Len(text) == 1 {
				key, _ = utf8.DecodeRuneInString(text)
			}
			table.Set(key, v)
		}
		return table
	}
	from, to := []rune(c.Text(1)), []rune(c.Text(2))
	if len(from) != len(to) {
		Fail("the first two maketrans arguments must have equal length")
	}
	for i, r := range from {
		table.Set(r, to[i])
	}
	for _, r := range c.Text(3) {
		table.Set(r, nil)
	}
	return table
}

func translate(c *Call) Value {
	return joinWith(c.Items(0), "", func(char Value) string {
		r, _ := utf8.DecodeRuneInString(Str(char))
		switch to, ok := c.Dict(1).Get(int64(r)); {
		case !ok:
			return Str(char)
		case to == nil:
			return ""
		case isNumber(to):
			return spec{kind: 'c'}.integer(bigInt(to))
		default:
			return Str(to)
		}
	})
}

// mapStrings changes v, or the items of v when it is a list or a tuple.
func mapStrings(v Value, change func(Value) Value) Value {
	if parts, ok := v.([]string); ok {
		v = value.ListOf(parts...)
	}
	items, ok := value.Items(v)
	if !ok {
		return change(v)
	}
	changed := make([]Value, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return sequenceLike(v, changed)
}

// adapt makes methods for a type that is like str: before changes the arguments, and after each string of the result.
func adapt(text Funcs, before func(name string, c *Call), after func(string) Value) Funcs {
	adapted := maps.Clone(text)
	for name, original := range text {
		fn := *original
		fn.run = func(c *Call) Value {
			before(name, c)
			return mapStrings(original.run(c), func(v Value) Value {
				if text, ok := v.(string); ok {
					return after(text)
				}
				return v
			})
		}
		adapted[name] = &fn
	}
	return adapted
}

func markupMethods(text Funcs) Funcs {
	table := adapt(text, func(name string, c *Call) {
		if name == "replace" {
			c.Args[2] = escape(c.Args[2])
		}
	}, func(text string) Value { return Markup(text) })
	table["unescape"], table["striptags"] = textMethod(unescapeHTML), textMethod(stripTags)
	return table
}

// bytesMethods runs those of str with one character for each byte. High bytes
// move to a private block of Unicode, where they have no case or class.
func bytesMethods(text Funcs) Funcs {
	const private = 0xe000
	widen := func(v Value) Value {
		data, ok := v.(value.Bytes)
		if !ok {
			return v
		}
		runes := make([]rune, len(data))
		for i := range len(data) {
			runes[i] = rune(data[i]) + private*rune(data[i]>>7)
		}
		return string(runes)
	}
	table := adapt(text, func(_ string, c *Call) {
		for i, arg := range c.Args {
			c.Args[i] = mapStrings(arg, widen)
		}
	}, func(text string) Value {
		var data []byte
		for _, r := range text {
			data = append(data, byte(r))
		}
		return value.Bytes(data)
	})
	for _, name := range []string{"encode", "format", "format_map", "casefold", "maketrans", "translate"} {
		delete(table, name)
	}
	table["decode"] = Define("self, encoding='utf-8', errors='strict'", func(c *Call) Value { return decode(c.Bytes(0), c.Text(1), c.Text(2)) })
	table["hex"] = Define("self", func(c *Call) Value { return hex.EncodeToString([]byte(c.Bytes(0))) })
	return table
}
