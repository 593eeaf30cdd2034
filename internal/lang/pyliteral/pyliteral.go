// Package pyliteral reads Python's literals, as ast.literal_eval does. It touches nothing.
package pyliteral

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// Parse reports false for text that is not one literal. Tuples and sets become
// lists, and bytes become text. Complex numbers and \N{...} are not read.
func Parse(text string) (value.Value, bool) {
	p := parser{rest: text}
	v := p.sequence("", 0)
	p.skipSpace()
	return v, !p.failed && p.rest == ""
}

type parser struct {
	rest   string
	failed bool
}

func (p *parser) fail() value.Value {
	p.failed, p.rest = true, ""
	return nil
}

func (p *parser) skipSpace() {
	p.rest = strings.TrimLeft(p.rest, " \t")
	if strings.HasPrefix(p.rest, "#") {
		p.rest = ""
	}
}

func (p *parser) take(token string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// closes takes a closing bracket, or finds the end of the text if that is "".
func (p *parser) closes(bracket string) bool {
	return p.take(bracket) && (bracket != "" || p.rest == "")
}

// sequence reads values with commas between them. Only a comma, or "]", makes a list of one.
func (p *parser) sequence(closing string, depth int) value.Value {
	list := value.NewList()
	if closing != "" && p.closes(closing) {
		return list
	}
	for !p.failed {
		list.Append(p.value(depth + 1))
		comma := p.take(",")
		switch closed := p.closes(closing); {
		case closed && !comma && list.Len() == 1 && closing != "]":
			return list.Items[0]
		case closed:
			return list
		case !comma:
			p.fail()
		}
	}
	return nil
}

// braces reads a dict or a set.
func (p *parser) braces(depth int) value.Value {
	d, isSet := value.NewDict(), false
	for !p.closes("}") {
		key := p.value(depth + 1)
		colon := p.take(":")
		if d.Len() == 0 {
			isSet = !colon
		}
		if p.failed || colon == isSet || value.CheckHashable(key) != nil {
			return p.fail()
		}
		var item value.Value
		if colon {
			item = p.value(depth + 1)
		}
		d.Set(key, item)
		if !p.take(",") && !strings.HasPrefix(p.rest, "}") {
			return p.fail()
		}
	}
	if isSet {
		return value.ListOf(d.Keys()...)
	}
	return d
}

func (p *parser) value(depth int) value.Value {
	switch {
	case depth > value.MaxDepth:
		return p.fail()
	case p.take("("):
		return p.sequence(")", depth)
	case p.take("["):
		return p.sequence("]", depth)
	case p.take("{"):
		return p.braces(depth)
	case p.take("True"):
		return true
	case p.take("False"):
		return false
	case p.take("None"):
		return nil
	case p.opening() != "":
		var text strings.Builder
		for p.opening() != "" {
			p.quoted(&text)
			p.skipSpace()
		}
		return text.String()
	}
	return p.number()
}

// opening returns the prefix and the quotes that start a string here, or "".
func (p *parser) opening() string {
	start := strings.IndexAny(p.rest[:min(3, len(p.rest))], `'"`)
	if start < 0 || !strings.Contains(",,r,u,b,rb,br,", ","+strings.ToLower(p.rest[:start])+",") {
		return ""
	}
	if triple := strings.Repeat(p.rest[start:start+1], 3); strings.HasPrefix(p.rest[start:], triple) {
		return p.rest[:start+3]
	}
	return p.rest[:start+1]
}

func (p *parser) quoted(text *strings.Builder) {
	opening := p.opening()
	raw, quote := strings.ContainsAny(opening, "rR"), strings.TrimLeft(opening, "rRuUbB")
	p.rest = p.rest[len(opening):]
	for !strings.HasPrefix(p.rest, quote) {
		switch {
		case p.rest == "" || p.rest == `\`:
			p.fail()
			return
		case p.rest[0] != '\\':
			text.WriteByte(p.rest[0])
			p.rest = p.rest[1:]
		case raw || !strings.ContainsRune(`\'"abfnrtvxuU01234567`, rune(p.rest[1])):
			text.WriteString(p.rest[:2])
			p.rest = p.rest[2:]
		default:
			text.WriteRune(p.escape())
		}
	}
	p.rest = p.rest[len(quote):]
}

func (p *parser) escape() rune {
	// Go's escapes are Python's, but for octal ones of fewer than three digits.
	digits := p.rest[1:min(4, len(p.rest))]
	digits = digits[:len(digits)-len(strings.TrimLeft(digits, "01234567"))]
	if n, err := strconv.ParseUint(digits, 8, 16); err == nil {
		p.rest = p.rest[1+len(digits):]
		return rune(n)
	}
	r, _, rest, err := strconv.UnquoteChar(p.rest, p.rest[1])
	p.rest = rest
	if err != nil {
		p.fail()
	}
	return r
}

const digitRun = `\d(?:_?\d)*`

var (
	float   = regexp.MustCompile(strings.ReplaceAll(`^(?:(?:D\.(?:D)?|\.D)(?:[eE][-+]?D)?|D[eE][-+]?D)`, "D", digitRun))
	integer = regexp.MustCompile(`^(?i:0x(?:_?[\da-f])+|0o(?:_?[0-7])+|0b(?:_?[01])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
)

func (p *parser) number() value.Value {
	sign := ""
	if p.take("-") {
		sign = "-"
	} else {
		p.take("+")
	}
	p.skipSpace()
	if text := float.FindString(p.rest); text != "" {
		p.rest = p.rest[len(text):]
		f, _ := strconv.ParseFloat(sign+strings.ReplaceAll(text, "_", ""), 64) // What is too large is infinite.
		return f
	}
	text := integer.FindString(p.rest)
	n, ok := new(big.Int).SetString(sign+text, 0)
	if !ok {
		return p.fail()
	}
	p.rest = p.rest[len(text):]
	return value.Int(n)
}
