package value

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A few lists that share each other can spell out to terabytes, so Repr stops here.
const maxReprBytes = 256 << 20

// Chars walks the characters of s. A byte that is not UTF-8 is one character, unchanged.
func Chars(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := s; rest != ""; {
			_, size := utf8.DecodeRuneInString(rest)
			if !yield(rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Str is Python's str(v).
func Str(v Value) string {
	switch v := v.(type) {
	case string:
		return v
	case fmt.Stringer:
		return v.String()
	}
	return Repr(v)
}

// Repr is Python's repr(v). An OrderedDict is written as a plain dict.
func Repr(v Value) string {
	var p printer
	p.print(v)
	return p.String()
}

type printer struct {
	strings.Builder
	open []Value // The lists and dicts being printed, to spot one that holds itself.
}

func (p *printer) print(v Value) {
	switch v := v.(type) {
	case *List:
		p.container(v, "[", "]", func() { p.items(v.Items) })
	case Tuple:
		end := ")"
		if len(v) == 1 {
			end = ",)"
		}
		p.container(nil, "(", end, func() { p.items(v) })
	case *Set:
		if v.Len() == 0 {
			p.WriteString("set()")
			return
		}
		p.container(v, "{", "}", func() { p.items(v.Items()) })
	case *Dict:
		p.container(v, "{", "}", func() {
			separator := ""
			for key, item := range v.All() {
				p.WriteString(separator)
				p.print(key)
				p.WriteString(": ")
				p.print(item)
				separator = ", "
			}
		})
	default:
		p.WriteString(scalarRepr(v))
	}
}

func (p *printer) container(identity Value, start, end string, body func()) {
	p.WriteString(start)
	holdsItself := identity != nil && slices.Contains(p.open, identity)
	if len(p.open) > MaxDepth || p.Len() > maxReprBytes || holdsItself {
		p.WriteString("...")
	} else {
		p.open = append(p.open, identity)
		body()
		p.open = p.open[:len(p.open)-1]
	}
	p.WriteString(end)
}

func (p *printer) items(items []Value) {
	for i, item := range items {
		if i > 0 {
			p.WriteString(", ")
		}
		p.print(item)
	}
}

func scalarRepr(v Value) string {
	switch v := v.(type) {
	case nil:
		return "None"
	case bool:
		if v {
			return "True"
		}
		return "False"
	case int64:
		return strconv.FormatInt(v, 10)
	case *big.Int:
		return v.String()
	case float64:
		return floatRepr(v)
	case string:
		return quote(v, false)
	case Bytes:
		return "b" + quote(string(v), true)
	case Object:
		return v.Repr()
	}
	return fmt.Sprint(v)
}

func floatRepr(f float64) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

var shortEscapes = map[rune]string{'\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func quote(s string, bytewise bool) string {
	mark := '\''
	if strings.Contains(s, "'") && !strings.Contains(s, `"`) {
		mark = '"'
	}
	var b strings.Builder
	b.WriteRune(mark)
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if bytewise {
			r, size = rune(s[0]), 1
		}
		switch {
		case r == mark:
			b.WriteString(`\` + string(mark))
		case r < utf8.RuneSelf && r != '\\' && unicode.IsPrint(r):
			b.WriteRune(r)
		case shortEscapes[r] != "":
			b.WriteString(shortEscapes[r])
		case size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case unicode.IsPrint(r):
			b.WriteRune(r)
		case r <= 0xff:
			fmt.Fprintf(&b, `\x%02x`, r)
		case r <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			fmt.Fprintf(&b, `\U%08x`, r)
		}
		s = s[size:]
	}
	b.WriteRune(mark)
	return b.String()
}
