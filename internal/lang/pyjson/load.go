// Package pyjson reads and writes JSON as Python's json module does: keys keep their order, integers have any
// size, and NaN and Infinity are numbers. It touches nothing.
package pyjson

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// Python refuses to convert longer integers, since the time grows with the square.
const maxDigits = 4300

// Load is json.loads, but skips a byte order mark. Each dict knows the lines of
// its keys. An error has Python's words, and wraps a fault of the kind Data.
func Load(text string) (value.Value, error) {
	p := parser{text: strings.TrimPrefix(text, "\ufeff"), line: 1}
	v, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.skipSpace()
	if p.at < len(p.text) {
		return nil, p.fail("Extra data")
	}
	return v, nil
}

type parser struct {
	text     string
	at, line int
}

func (p *parser) fail(msg string) error {
	before := p.text[:p.at]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	words := fmt.Sprintf("%s: line %d column %d (char %d)", msg, p.line, column+1, utf8.RuneCountInString(before))
	return fault.Reword(fault.Data.Errorf("%s", msg).At(fault.Place{Line: p.line}), words)
}

func (p *parser) skipSpace() {
	for ; p.at < len(p.text) && strings.IndexByte(" \t\r\n", p.text[p.at]) >= 0; p.at++ {
		if p.text[p.at] == '\n' {
			p.line++
		}
	}
}

func (p *parser) take(token string) bool {
	p.skipSpace()
	found := strings.HasPrefix(p.text[p.at:], token)
	if found {
		p.at += len(token)
	}
	return found
}

func (p *parser) value(depth int) (value.Value, error) {
	switch {
	case depth >= value.MaxDepth:
		return nil, p.fail(fmt.Sprintf("Data is nested past the limit of %d levels", value.MaxDepth))
	case p.take(`"`):
		return p.string()
	case p.take("{"):
		return p.object(depth)
	case p.take("["):
		return p.array(depth)
	case p.take("null"):
		return nil, nil
	case p.take("true"):
		return true, nil
	case p.take("false"):
		return false, nil
	case p.take("NaN"):
		return math.NaN(), nil
	case p.take("Infinity"):
		return math.Inf(1), nil
	case p.take("-Infinity"):
		return math.Inf(-1), nil
	}
	return p.number()
}

func (p *parser) array(depth int) (value.Value, error) {
	list := value.NewList()
	for !p.take("]") {
		if list.Len() > 0 && !p.take(",") {
			return nil, p.fail("Expecting ',' delimiter")
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		list.Items = append(list.Items, item)
	}
	return list, nil
}

func (p *parser) object(depth int) (value.Value, error) {
	d := value.NewDict()
	for !p.take("}") {
		if d.Len() > 0 && !p.take(",") {
			return nil, p.fail("Expecting ',' delimiter")
		}
		if !p.take(`"`) {
			return nil, p.fail("Expecting property name enclosed in double quotes")
		}
		line := p.line
		key, err := p.string()
		if err != nil {
			return nil, err
		}
		if !p.take(":") {
			return nil, p.fail("Expecting ':' delimiter")
		}
		v, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		d.SetAtLine(key, v, line)
	}
	return d, nil
}

// digitsAfter returns the end of the digits that follow one of prefixes at from,
// or from itself when there are none.
func (p *parser) digitsAfter(from int, prefixes ...string) int {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(p.text[from:], prefix); ok {
			if after := strings.TrimLeft(rest, "0123456789"); len(after) < len(rest) {
				return len(p.text) - len(after)
			}
		}
	}
	return from
}

func (p *parser) number() (value.Value, error) {
	start := p.at
	whole := p.digitsAfter(start, "", "-")
	if whole == start {
		return nil, p.fail("Expecting value")
	}
	if digits := strings.TrimPrefix(p.text[start:whole], "-"); digits[0] == '0' {
		whole -= len(digits) - 1
	}
	end := p.digitsAfter(p.digitsAfter(whole, "."), "e", "E", "e+", "E+", "e-", "E-")
	if end == whole && end-start > maxDigits {
		return nil, p.fail(fmt.Sprintf("A number is longer than the limit of %d digits", maxDigits))
	}
	p.at = end
	text := p.text[start:end]
	if end > whole {
		f, _ := strconv.ParseFloat(text, 64) // Out of range gives infinity, as in Python.
		return f, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	n, _ := new(big.Int).SetString(text, 10)
	return n, nil
}

// string reads on from just after the opening quote.
func (p *parser) string() (string, error) {
	var b strings.Builder
	start := p.at
	for p.at < len(p.text) {
		switch c := p.text[p.at]; {
		case c == '"':
			p.at++
			return b.String(), nil
		case c < ' ':
			return "", p.fail("Invalid control character at")
		case c == '\\' && p.at+1 < len(p.text):
			r, err := p.escape()
			if err != nil {
				return "", err
			}
			b.WriteRune(r)
		default:
			b.WriteByte(c)
			p.at++
		}
	}
	p.at = start - 1
	return "", p.fail("Unterminated string starting at")
}

func (p *parser) escape() (rune, error) {
	letter := p.text[p.at+1]
	if i := strings.IndexByte(`"\/bfnrt`, letter); i >= 0 {
		p.at += 2
		return rune("\"\\/\b\f\n\r\t"[i]), nil
	}
	if letter != 'u' {
		return 0, p.fail(`Invalid \escape`)
	}
	r, ok := codeUnit(p.text[p.at:])
	if !ok {
		p.at++
		return 0, p.fail(`Invalid \uXXXX escape`)
	}
	p.at += codeUnitLength
	if low, ok := codeUnit(p.text[p.at:]); ok && utf16.DecodeRune(r, low) != utf8.RuneError {
		p.at += codeUnitLength
		return utf16.DecodeRune(r, low), nil
	}
	return r, nil
}

const codeUnitLength = len(`\u0000`)

func codeUnit(text string) (rune, bool) {
	if len(text) < codeUnitLength || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:codeUnitLength], 16, 16)
	return rune(n), err == nil
}
