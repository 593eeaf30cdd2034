// Package jmespath evaluates JMESPath expressions. It works on ordered dicts and exact integers, so that a
// template's output is the same on every run. It touches nothing.
package jmespath

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

// Limits on one search.
const (
	MaxTokens = 1000
	MaxSteps  = 10_000_000
)

// node is a parsed expression.
type node func(value.Value) value.Value

func identity(v value.Value) value.Value { return v }

// failure unwinds a search.
type failure struct{ error }

func fail(format string, args ...any) value.Value { panic(failure{fmt.Errorf(format, args...)}) }

// Search applies an expression to data.
func Search(expression string, data value.Value) (result value.Value, err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("JMESPath expression %.200q: %w", expression, thrown.error)
		default:
			panic(thrown)
		}
	}()
	p := &parser{tokens: lex(expression)}
	root := p.expression(0)
	p.expect(end)
	return root(data), nil
}

// The kinds of token that are not spelt out. Any other kind is the symbol itself.
const (
	end     = "the end"
	name    = "a name"
	quoted  = "a quoted name"
	literal = "a literal"
	number  = "a number"
)

type token struct {
	kind  string
	value value.Value
}

func lex(text string) (tokens []token) {
	const digits, letters = "0123456789", "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	for text = strings.TrimSpace(text); text != ""; {
		t, size := token{kind: text[:1]}, 1
		switch {
		case strings.Contains(letters, t.kind):
			size = len(text) - len(strings.TrimLeft(text, letters+digits))
			t = token{name, text[:size]}
		case strings.Contains(digits+"-", t.kind):
			size = len(text) - len(strings.TrimLeft(text[1:], digits))
			n, err := strconv.ParseInt(text[:size], 10, 31)
			t = (token{number, int(n)})
			if err != nil {
				fail("bad number %s", text[:size])
			}
		case strings.Contains("\"'`", t.kind):
			t, size = delimited(text)
		case len(text) > 1 && slices.Contains([]string{"[]", "[?", "||", "&&", "==", "!=", "<=", ">="}, text[:2]):
			t.kind, size = text[:2], 2
		}
		if tokens, text = append(tokens, t), strings.TrimSpace(text[size:]); len(tokens) > MaxTokens {
			fail("it is longer than the limit of %d tokens", MaxTokens)
		}
	}
	return append(tokens, token{kind: end}, token{kind: end})
}

func delimited(text string) (token, int) {
	mark, i := text[:1], 1
	for ; i < len(text) && text[i] != mark[0]; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	if i >= len(text) {
		fail("unclosed %s", mark)
	}
	kind, body := literal, strings.ReplaceAll(text[1:i], `\`+mark, mark)
	switch mark {
	case "'":
		return token{literal, body}, i + 1
	case `"`:
		kind, body = quoted, text[:i+1]
	}
	v, err := pyjson.Load(body)
	if err != nil {
		// An older form leaves the quotes off a string between backticks.
		if v, err = pyjson.Load(`"` + strings.TrimLeft(body, " ") + `"`); err != nil {
			fail("bad literal %s", text[:i+1])
		}
	}
	return token{kind, v}, i + 1
}
