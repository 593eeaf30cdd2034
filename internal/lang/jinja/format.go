package jinja

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"pinch/internal/lang/value"
)

// spec is how to format one value, for both % and str.format.
type spec struct {
	fill                  string
	align, sign, grouping byte
	alternate             bool
	width, precision      int // A precision of -1 is none.
	kind                  byte
}

// scanner walks a format string.
type scanner struct{ rest string }

func (s *scanner) oneOf(chars string) (c byte) {
	if s.rest != "" && strings.IndexByte(chars, s.rest[0]) >= 0 {
		c, s.rest = s.rest[0], s.rest[1:]
	}
	return c
}

func (s *scanner) number() (n int) {
	for c := s.oneOf(decimalDigits); c != 0; c = s.oneOf(decimalDigits) {
		n = n*10 + int(c-'0')
		checkText(int64(n))
	}
	return n
}

func (f spec) pad(prefix, body string) string {
	missing := max(0, f.width-utf8.RuneCountInString(prefix+body))
	switch f.align {
	case '<':
		return prefix + body + repeatText(f.fill, missing)
	case '^':
		return repeatText(f.fill, missing/2) + prefix + body + repeatText(f.fill, missing-missing/2)
	case '=':
		return prefix + repeatText(f.fill, missing) + body
	}
	return repeatText(f.fill, missing) + prefix + body
}

func (f spec) text(text string) string {
	if f.precision >= 0 {
		text = substring(text, 0, f.precision)
	}
	return f.pad("", text)
}

func (f spec) signed(negative bool, prefix, digits, tail string, groupSize int) string {
	if negative {
		prefix = "-" + prefix
	} else if f.sign == '+' || f.sign == ' ' {
		prefix = string(f.sign) + prefix
	}
	if f.grouping == 0 || digits == "" {
		return f.pad(prefix, digits+tail)
	}
	room := f.width - len(prefix) - len(tail)
	if f.fill == "0" && f.align == '=' {
		digits = repeatText("0", room-(room-1)/(groupSize+1)-len(digits)) + digits
	}
	var b strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%groupSize == 0 {
			b.WriteByte(f.grouping)
		}
		b.WriteByte(digits[i])
	}
	return f.pad(prefix, b.String()+tail)
}

func (f spec) integer(n *big.Int) string {
	if f.kind == 'c' {
		if !n.IsInt64() || n.Sign() < 0 || n.Int64() > utf8.MaxRune {
			Fail("%%c arg not in range(0x110000)")
		}
		return f.pad("", string(rune(n.Int64())))
	}
	base, groupSize, prefix := 10, 3, ""
	if i := strings.IndexByte("boxX", f.kind); i >= 0 {
		base, groupSize = [...]int{2, 8, 16, 16}[i], 4
		if f.alternate {
			prefix = "0" + string(f.kind)
		}
	}
	digits := new(big.Int).Abs(n).Text(base)
	if f.kind == 'X' {
		digits = strings.ToUpper(digits)
	}
	return f.signed(n.Sign() < 0, prefix, repeatText("0", f.precision-len(digits))+digits, "", groupSize)
}

func (f spec) float(x float64) string {
	size, precision, suffix := math.Abs(x), f.precision, ""
	if precision < 0 {
		precision = 6
	}
	if f.kind == '%' {
		size, suffix = size*100, "%"
	}
	var text string
	switch kind := f.kind | 0x20; {
	case math.IsInf(size, 0) || math.IsNaN(size) || f.kind == 0 && f.precision < 0:
		text = value.Repr(size)
	case kind == 'e':
		text = strconv.FormatFloat(size, 'e', precision, 64)
	case kind == 'f' || kind == '%':
		text = strconv.FormatFloat(size, 'f', precision, 64)
		if f.alternate && precision == 0 {
			text += "."
		}
	default:
		text = f.general(size, max(1, precision))
	}
	if 'A' <= f.kind && f.kind <= 'Z' {
		text = strings.ToUpper(text)
	}
	tail := strings.TrimLeft(text, decimalDigits)
	return f.signed(math.Signbit(x) && !math.IsNaN(x), "", text[:len(text)-len(tail)], tail+suffix, 3)
}

// general is the g format. With no kind at all, a whole number keeps ".0".
func (f spec) general(size float64, precision int) string {
	digits, exponent, _ := strings.Cut(strconv.FormatFloat(size, 'e', precision-1, 64), "e")
	power, _ := strconv.Atoi(exponent)
	exponent = "e" + exponent
	fitsWithoutExponent := power >= -4 && power < precision && (f.kind != 0 || power < precision-1)
	if fitsWithoutExponent {
		digits, exponent = strconv.FormatFloat(size, 'f', precision-1-power, 64), ""
	}
	if strings.Contains(digits, ".") && !f.alternate {
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	if f.kind == 0 && exponent == "" && !strings.Contains(digits, ".") {
		digits += ".0"
	}
	return digits + exponent
}

func convert(v Value, conversion byte) string {
	if conversion == 's' {
		return Str(v)
	}
	if conversion == 'r' {
		return Repr(v)
	}
	return string(encode(Repr(v), "ascii", "backslashreplace"))
}

// percentFormat is Python's format % operand.
func percentFormat(format string, operand Value, escaping bool) string {
	args, isTuple := operand.(value.Tuple)
	if !isTuple {
		args = value.Tuple{operand}
	}
	next := func() (v Value) {
		if len(args) == 0 {
			Fail("not enough arguments for format string")
		}
		v, args = args[0], args[1:]
		return v
	}
	var b strings.Builder
	for s := (scanner{format}); ; {
		before, rest, found := strings.Cut(s.rest, "%")
		b.WriteString(before)
		checkText(int64(b.Len()))
		s.rest = rest
		if !found {
			break
		}
		if s.oneOf("%") != 0 {
			b.WriteByte('%')
			continue
		}
		if s.oneOf("(") != 0 {
			args = value.Tuple{s.keyed(operand)}
		}
		f := s.percentSpec(next)
		b.WriteString(f.percent(next(), escaping))
	}
	switch operand.(type) {
	case *value.Dict, *value.List, *undefined: // Python takes these for mappings, which may go unused.
	default:
		if len(args) > 0 {
			Fail("not all arguments converted during string formatting")
		}
	}
	return b.String()
}

func (s *scanner) keyed(operand Value) Value {
	dict, ok := defined(operand).(*value.Dict)
	if !ok {
		Fail("format requires a mapping")
	}
	var key string
	key, s.rest, _ = strings.Cut(s.rest, ")")
	return lookUp(dict, key)
}

func lookUp(dict *value.Dict, key Value) Value {
	v, ok := dict.Get(Hashable(key))
	if !ok {
		Fail("there is no key %s", Repr(key))
	}
	return v
}

func (s *scanner) percentSpec(next func() Value) spec {
	f := spec{fill: " ", align: '>', precision: -1}
	rest := strings.TrimLeft(s.rest, "-+ #0")
	flags := s.rest[:len(s.rest)-len(rest)]
	s.rest = rest
	amount := func() int {
		if s.oneOf("*") == 0 {
			return s.number()
		}
		n, ok := smallInt(next())
		if !ok {
			Fail("* wants int")
		}
		checkText(n)
		return int(max(n, -MaxTextBytes-1))
	}
	f.width = amount()
	if s.oneOf(".") != 0 {
		f.precision = max(0, amount())
	}
	s.oneOf("hlL")
	if f.kind = s.oneOf("sradiuoxXeEfFgGc"); f.kind == 0 {
		Fail("incomplete format or unsupported format character %.1q", s.rest)
	}
	if strings.Contains(flags, "-") || f.width < 0 {
		f.align, f.width = '<', max(f.width, -f.width)
	} else if strings.Contains(flags, "0") && strings.IndexByte("srac", f.kind) < 0 {
		f.fill, f.align = "0", '='
	}
	for _, sign := range []byte(" +") {
		if strings.IndexByte(flags, sign) >= 0 {
			f.sign = sign
		}
	}
	f.alternate = strings.Contains(flags, "#")
	return f
}

func (f spec) percent(v Value, escaping bool) string {
	_, isInt := smallInt(v)
	switch f.kind {
	case 's', 'r', 'a':
		if _, safe := v.(Markup); escaping && !safe {
			return f.text(string(escape(convert(v, f.kind))))
		}
		return f.text(convert(v, f.kind))
	case 'e', 'E', 'f', 'F', 'g', 'G':
		return f.float(toFloat(v))
	case 'd', 'i', 'u':
		isInt = isNumber(v)
	}
	if text, ok := Text(v); ok && f.kind == 'c' && Len(v) == 1 {
		return f.pad("", text)
	}
	if !isInt {
		Fail("%%%c format: an integer is required, not %s", f.kind, value.TypeName(defined(v)))
	}
	return f.integer(bigInt(v))
}

// formatValue is Python's format(v, text).
func formatValue(v Value, text string) string {
	if text == "" {
		return Str(v)
	}
	f, s := spec{precision: -1}, scanner{text}
	if _, size := utf8.DecodeRuneInString(text); size < len(text) && strings.IndexByte("<>=^", text[size]) >= 0 {
		f.fill, s.rest = text[:size], text[size:]
	}
	f.align, f.sign, f.alternate = s.oneOf("<>=^"), s.oneOf("+- "), s.oneOf("#") != 0
	align := byte('>')
	if f.fill == "" {
		f.fill = " "
		if s.oneOf("0") != 0 {
			f.fill, align = "0", '='
		}
	}
	f.width, f.grouping = s.number(), s.oneOf(",_")
	if s.oneOf(".") != 0 {
		f.precision = s.number()
	}
	f.kind = s.oneOf("bcdeEfFgGnosxX%")
	body, isText := Text(v)
	if isText {
		align = '<'
	}
	if f.align == 0 {
		f.align = align
	}
	_, isInt := smallInt(v)
	suitsText := (f.kind == 0 || f.kind == 's') && f.sign == 0 && f.grouping == 0 && f.align != '='
	switch valid := s.rest == ""; {
	case valid && isText && suitsText:
		return f.text(body)
	case valid && isInt && strings.IndexByte("\x00bcdnoxX", f.kind) >= 0:
		if f.precision < 0 {
			return f.integer(bigInt(v))
		}
	case valid && isNumber(v) && strings.IndexByte("\x00eEfFgGn%", f.kind) >= 0:
		return f.float(toFloat(v))
	}
	Raise(fmt.Errorf("invalid format specifier '%s' for an object of type '%s'", text, value.TypeName(defined(v))))
	return ""
}

// formatter is str.format.
type formatter struct {
	state    *state
	args     value.Args
	escaping bool
	next     int // The next automatic field, or -1 once one was numbered.
}

func (f *formatter) format(text string, depth int) string {
	if depth > 2 {
		Fail("format specifiers are nested too deeply")
	}
	var b strings.Builder
	for {
		i := strings.IndexAny(text, "{}")
		if i < 0 {
			return b.String() + text
		}
		b.WriteString(text[:i])
		if text = text[i:]; len(text) > 1 && text[1] == text[0] {
			b.WriteByte(text[0])
			text = text[2:]
			continue
		}
		end := closingBrace(text)
		b.WriteString(f.field(text[1:end], depth))
		checkText(int64(b.Len()))
		text = text[end+1:]
	}
}

func closingBrace(text string) int {
	for i, open := 0, 0; i < len(text) && text[0] == '{'; i++ {
		switch text[i] {
		case '{':
			open++
		case '}':
			open--
			if open == 0 {
				return i
			}
		}
	}
	Fail("single '%c' encountered in format string", text[0])
	return 0
}

func (s *scanner) upTo(chars string) (text string) {
	i := strings.IndexAny(s.rest, chars)
	if i < 0 {
		i = len(s.rest)
	}
	text, s.rest = s.rest[:i], s.rest[i:]
	return text
}

func (f *formatter) field(text string, depth int) string {
	s := scanner{text}
	v := f.argument(s.upTo(".[!:"))
	for c := s.oneOf(".["); c != 0; c = s.oneOf(".[") {
		if c == '.' {
			v = f.state.subscript(v, s.upTo(".[!:"))
		} else {
			v = f.state.subscript(v, keyOrIndex(s.upTo("]")))
			s.oneOf("]")
		}
	}
	if s.oneOf("!") != 0 {
		conversion := s.oneOf("sra")
		if conversion == 0 {
			Fail("unknown conversion in the format field {%s}", text)
		}
		v = convert(v, conversion)
	}
	if s.oneOf(":") == 0 && s.rest != "" {
		Fail("invalid format field {%s}", text)
	}
	result := formatValue(v, f.format(s.rest, depth+1))
	if _, safe := v.(Markup); f.escaping && !safe {
		return string(escape(result))
	}
	return result
}

func keyOrIndex(text string) Value {
	if n, err := strconv.ParseUint(text, 10, 31); err == nil {
		return int64(n)
	}
	return text
}

func (f *formatter) argument(name string) Value {
	i, numbered := keyOrIndex(name).(int64)
	switch {
	case name == "" && f.next >= 0:
		i = int64(f.next)
		f.next++
	case numbered && f.next <= 0:
		f.next = -1
	case name == "" || numbered:
		Fail("cannot mix automatic and manual field numbering in a format string")
	default:
		return lookUp(f.args.Keywords, name)
	}
	if i >= int64(len(f.args.Positional)) {
		Fail("the format string has no argument for field %d", i)
	}
	return f.args.Positional[i]
}
