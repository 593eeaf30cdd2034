package jinja

import (
	"math/big"
	"math/rand/v2"
	"strings"

	"pinch/internal/lang/value"
)

func globals() map[string]Value {
	return map[string]Value{
		"range": Define("start, stop=?, step=1", rangeOf),
		"dict":  dictClass{Define("*args, **kwargs", func(c *Call) Value { return c.UpdateDict(value.NewDict()) })},
		"namespace": Define("*args, **kwargs", func(c *Call) Value {
			return &namespace{c.UpdateDict(value.NewDict())}
		}),
		"cycler": Define("*items", func(c *Call) Value {
			if len(c.Rest) == 0 {
				Fail("at least one item has to be provided")
			}
			return &cycler{items: c.Rest}
		}),
		"joiner": Define("sep=?", func(c *Call) Value {
			separator, next := c.Args[0], Value("")
			if !c.Given(0) {
				separator = ", "
			}
			return Define("", func(*Call) (v Value) {
				v, next = next, separator
				return v
			})
		}),
		"lipsum": Define("n=5, html=True, min=20, max=100", loremIpsum),
	}
}

type dictClass struct{ *Func }

func (d dictClass) Attr(name string) (Value, bool) {
	return &method{d, name, Define("self, keys, value=None", fromKeys)}, name == "fromkeys"
}

func rangeOf(c *Call) Value {
	number := func(i int) int64 {
		c.Int(i)
		if n := bigInt(c.Args[i]); n.BitLen() > 62 {
			Fail("range(): %s is too large", n)
		}
		return bigInt(c.Args[i]).Int64()
	}
	if !c.Given(1) {
		return newRange(0, number(0), 1)
	}
	return newRange(number(0), number(1), number(2))
}

func newRange(start, stop, step int64) numberRange {
	if step == 0 {
		Fail("the step of a range must not be zero")
	}
	count := int64(0)
	if sign := int64(big.NewInt(step).Sign()); (stop-start)*sign > 0 {
		count = (stop-start-sign)/step + 1
	}
	if count > MaxRange {
		Fail("a range is longer than the limit of %d items", MaxRange)
	}
	return numberRange{start, stop, step, count}
}

type cycler struct {
	items []Value
	at    int
}

func (*cycler) TypeName() string { return "Cycler" }
func (*cycler) Repr() string     { return "<Cycler>" }

func (y *cycler) Attr(name string) (Value, bool) {
	switch name {
	case "current":
		return y.items[y.at], true
	case "items":
		return value.Tuple(y.items), true
	case "pos":
		return int64(y.at), true
	case "next":
		return Define("", func(*Call) (v Value) {
			v, y.at = y.items[y.at], (y.at+1)%len(y.items)
			return v
		}), true
	case "reset":
		return Define("", func(*Call) Value {
			y.at = 0
			return nil
		}), true
	}
	return nil, false
}

func loremIpsum(c *Call) Value {
	words := strings.Fields("lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor ut labore et magna aliqua")
	start, end, separator, model := "", ".", "\n\n", Value("")
	if c.Bool(1) {
		start, end, separator, model = "<p>", ".</p>", "\n", Markup("")
	}
	CheckItems(int64(c.Int(0)) * int64(max(1, c.Int(2), c.Int(3))))
	paragraphs := make([]string, max(0, c.Int(0)))
	for i := range paragraphs {
		chosen := make([]string, max(0, c.Int(2))+rand.IntN(max(1, c.Int(3)-max(0, c.Int(2)))))
		for j := range chosen {
			chosen[j] = words[rand.IntN(len(words))]
		}
		paragraphs[i] = start + Capitalize(strings.Join(chosen, " ")) + end
	}
	return withTypeOf(model, strings.Join(paragraphs, separator))
}
