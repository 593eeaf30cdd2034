package saltjinja

import (
	"math"
	"math/big"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/pyre"
	"pinch/internal/lang/shlex"
	"pinch/internal/lang/strftime"
	"pinch/internal/lang/value"
)

func textFilters() jinja.Funcs {
	date := jinja.Define("date, format='%Y-%m-%d'", func(c *jinja.Call) Value { return strftime.Format(dateOf(c), c.Text(1)) })
	number := jinja.Define("text", func(c *jinja.Call) Value {
		if c.Args[0] == nil || isMutable(c.Args[0]) {
			c.WrongType(0, "a string or a number")
		}
		return toNumber(c.Args[0])
	})
	return jinja.Funcs{
		"strftime": date, "date_format": date, "to_num": number, "str_to_num": number,
		"skip":    jinja.Define("data", func(*jinja.Call) Value { return "" }),
		"to_bool": jinja.Define("val", toBool),
		"to_bytes": jinja.Define("s, encoding=None, errors='strict'", func(c *jinja.Call) Value {
			if _, isText := jinja.Text(c.Args[0]); !isText || c.Args[1] == nil {
				return value.Bytes(c.Bytes(0))
			}
			encode, _ := jinja.Attr(c.Text(0), "encode")
			return c.Invoke(encode, value.ArgsOf(c.Args[1:]...))
		}),
		"quote": jinja.Define("txt", func(c *jinja.Call) Value {
			if !c.Bool(0) {
				return "''"
			}
			return shlex.Quote(c.Text(0))
		}),
		"is_hex": jinja.Define("value", func(c *jinja.Call) Value {
			text, _ := jinja.Text(c.Args[0])
			_, ok := jinja.ParseInt(text, 16)
			return ok
		}),
		"contains_whitespace": jinja.Define("text", func(c *jinja.Call) Value { return strings.ContainsFunc(c.Text(0), unicode.IsSpace) }),
		"regex_escape":        jinja.Define("value", func(c *jinja.Call) Value { return pyre.Escape(c.Text(0)) }),
		"regex_search":        groupsFilter((*pyre.Regexp).Search),
		"regex_match":         groupsFilter((*pyre.Regexp).Match),
		"regex_replace": jinja.Define("txt, rgx, val, ignorecase=False, multiline=False", func(c *jinja.Call) Value {
			jinja.CheckItems(int64(len(c.Text(0))) / 4)
			text, _, err := regex(c, 3).Sub(c.Text(2), c.Text(0), 0)
			return jinja.Must(text, err)
		}),
		"to_snake_case": jinja.Define("camel_input", snakeCase),
		"to_camelcase": jinja.Define("snake_input, uppercamel=False", func(c *jinja.Call) Value {
			words := strings.Split(c.Text(0), "_")
			for i, word := range words {
				if i > 0 || c.Bool(1) {
					words[i] = jinja.Capitalize(word)
				}
			}
			return strings.Join(words, "")
		}),
		"human_to_bytes":            jinja.Define("size, default_unit='B', handle_metric=False", humanToBytes),
		"path_join":                 jinja.Define("first, *parts, **kwargs", joinPath),
		"check_whitelist_blacklist": jinja.Define("value, whitelist=None, blacklist=None", checkLists),
		"method_call": jinja.Define("obj, f_name, *args, **kwargs", func(c *jinja.Call) Value {
			if method, ok := jinja.Attr(c.Args[0], c.Text(1)); ok {
				return c.Invoke(method, c.Extra())
			}
			return nil
		}),
	}
}

// regex compiles argument 1, with the ignorecase and multiline arguments that start at flagsAt.
func regex(c *jinja.Call, flagsAt int) *pyre.Regexp {
	var flags pyre.Flags
	if c.Bool(flagsAt) {
		flags |= pyre.IgnoreCase
	}
	if c.Bool(flagsAt + 1) {
		flags |= pyre.Multiline
	}
	return jinja.Must(pyre.Compile(c.Text(1), flags))
}

func groupsFilter(find func(*pyre.Regexp, string) (*pyre.Match, error)) *jinja.Func {
	return jinja.Define("txt, rgx, ignorecase=False, multiline=False", func(c *jinja.Call) Value {
		re := regex(c, 2)
		m := jinja.Must(find(re, c.Text(0)))
		if m == nil {
			return nil
		}
		groups := make(value.Tuple, re.Groups())
		for i := range groups {
			if text, ok := m.Group(i + 1); ok {
				groups[i] = text
			}
		}
		return groups
	})
}

func toBool(c *jinja.Call) Value {
	switch v := c.Args[0].(type) {
	case string, jinja.Markup:
		return slices.Contains([]string{"yes", "1", "true"}, strings.ToLower(c.Str(0)))
	case int64, *big.Int:
		return bigOf(v).Sign() > 0
	default:
		return v == true || isMutable(v) && c.Bool(0)
	}
}

func toNumber(v Value) Value {
	if n, ok := jinja.ToInt(v); ok {
		return n
	}
	if f, ok := jinja.ToFloat(v); ok {
		return f
	}
	return v
}

func dateOf(c *jinja.Call) time.Time {
	if c.Args[0] == nil {
		return time.Now()
	}
	const lastSecond = 253402300799 // Of the year 9999.
	if seconds, ok := jinja.ToFloat(c.Args[0]); ok && math.Abs(seconds) <= lastSecond {
		whole, fraction := math.Modf(seconds)
		return time.Unix(int64(whole), int64(math.RoundToEven(fraction*1e6))*1000)
	}
	text := strings.Replace(strings.ReplaceAll(c.Str(0), "/", "-"), "T", " ", 1)
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t
		}
	}
	if text != "now" {
		jinja.Fail("cannot read %s as a date: give seconds since 1970, YYYY-MM-DD [HH:MM:SS] or None", jinja.Repr(c.Args[0]))
	}
	return time.Now()
}

func snakeCase(c *jinja.Call) Value {
	var snake []rune
	runes := []rune(c.Text(0))
	for i, r := range runes {
		beforeLower := i+1 < len(runes) && unicode.IsLower(runes[i+1])
		startsWord := i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || beforeLower)
		if startsWord {
			snake = append(snake, '_')
		}
		snake = append(snake, unicode.ToLower(r))
	}
	return string(snake)
}

func humanToBytes(c *jinja.Call) Value {
	text := strings.TrimSpace(c.Str(0))
	rest := strings.TrimLeft(text, "0123456789.")
	amount, unit := toNumber(text[:len(text)-len(rest)]), strings.ToLower(strings.TrimSpace(rest))
	if unit == "" {
		unit = strings.ToLower(c.Text(1))
	}
	if _, unread := amount.(string); unread || unit == "" {
		return 0
	}
	power, suffix, base := strings.IndexByte("bkmgtpezy", unit[0]), unit[1:], int64(1024)
	knownSuffix := suffix == "" || power > 0 && (suffix == "b" || suffix == "ib")
	if power < 0 || !knownSuffix {
		return 0
	}
	if suffix == "b" && c.Bool(2) {
		base = 1000
	}
	bytes, _ := jinja.ToInt(jinja.Operate("*", amount, jinja.Operate("**", base, int64(power))))
	return bytes
}

// joinPath, unlike os.path.join, does not start afresh at an absolute part.
func joinPath(c *jinja.Call) Value {
	for key := range c.Keywords.All() {
		if key != "use_posixpath" {
			jinja.Fail("path_join() got an unexpected keyword argument '%s'", key)
		}
	}
	parts := []string{path.Clean(c.Bytes(0))}
	for _, part := range c.Rest {
		text, ok := jinja.Text(part)
		if !ok {
			jinja.Fail("path_join() needs strings, not %s", jinja.Repr(part))
		}
		parts = append(parts, path.Clean(text))
	}
	return path.Join(parts...)
}

// checkLists matches each entry as plain text, as a shell pattern and as a regular expression.
func checkLists(c *jinja.Call) Value {
	listed := func(i int) bool {
		return slices.ContainsFunc(value.Strings(value.OneOrMany(c.Args[i])), func(entry string) bool {
			if entry == c.Text(0) || fnmatch.Match(entry, c.Text(0)) {
				return true
			}
			re, err := pyre.Compile(`\A`+entry+`\Z`, 0)
			return err == nil && jinja.Must(re.Match(c.Text(0))) != nil
		})
	}
	return (!c.Bool(1) || listed(1)) && (!c.Bool(2) || !listed(2))
}
