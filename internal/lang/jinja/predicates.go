package jinja

import (
	"math/big"
	"reflect"
	"unicode"

	"pinch/internal/lang/value"
)

func predicate(test func(Value) bool) *Func {
	return Define("value", func(c *Call) Value { return test(c.Args[0]) })
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

// tests are what follows "is".
func tests() Funcs {
	leaves := func(v, divisor Value, rest int64) bool { return equal(Operate("%", v, divisor), rest) }
	table := Funcs{
		"defined":   predicate(func(v Value) bool { return !IsUndefined(v) }),
		"undefined": predicate(IsUndefined),
		"none":      predicate(func(v Value) bool { return v == nil }),
		"boolean":   predicate(is[bool]),
		"true":      predicate(func(v Value) bool { return v == true }),
		"false":     predicate(func(v Value) bool { return v == false }),
		"integer":   predicate(func(v Value) bool { return is[int64](v) || is[*big.Int](v) }),
		"float":     predicate(is[float64]),
		"number":    predicate(isNumber),
		"string":    predicate(func(v Value) bool { return is[string](v) || is[Markup](v) }),
		"escaped":   predicate(is[Markup]),
		"mapping":   predicate(is[*value.Dict]),
		"iterable":  predicate(IsIterable),
		"callable":  predicate(func(v Value) bool { return is[callable](v) || IsUndefined(v) }),
		"lower":     predicate(func(v Value) bool { return onlyCase(Str(v), unicode.IsLower) }),
		"upper":     predicate(func(v Value) bool { return onlyCase(Str(v), unicode.IsUpper) }),
		"odd":       predicate(func(v Value) bool { return leaves(v, int64(2), 1) }),
		"even":      predicate(func(v Value) bool { return leaves(v, int64(2), 0) }),
		"sequence": Define("value", func(c *Call) Value {
			u, missing := c.Args[0].(*undefined)
			return isIndexable(c.Args[0]) || is[*value.Dict](c.Args[0]) || missing && (u.state == nil || c.state.AllowUndefined)
		}),
		"divisibleby": Define("value, num", func(c *Call) Value { return leaves(c.Args[0], c.Args[1], 0) }),
		"sameas":      Define("value, other", func(c *Call) Value { return identical(c.Args[0], c.Args[1]) }),
		"filter":      Define("value", func(c *Call) Value { return c.state.Language.Filters[c.Str(0)] != nil }),
		"test":        Define("value", func(c *Call) Value { return c.state.Language.Tests[c.Str(0)] != nil }),
	}
	for _, names := range [][]string{
		{"==", "eq", "equalto"}, {"!=", "ne"}, {"<", "lt", "lessthan"}, {"<=", "le"}, {">", "gt", "greaterthan"}, {">=", "ge"}, {"in"},
	} {
		fn := Define("value, seq", func(c *Call) Value { return c.state.compare(names[0], c.Args[0], c.Args[1]) })
		for _, name := range names {
			table[name] = fn
		}
	}
	return table
}

func identical(a, b Value) bool {
	if x, ok := a.(value.Tuple); ok {
		y, ok := b.(value.Tuple)
		return ok && len(x) == len(y) && (len(x) == 0 || &x[0] == &y[0])
	}
	return (a == nil || reflect.TypeOf(a).Comparable()) && a == b
}
