package jinja

import (
	"fmt"
	"math"

	"pinch/internal/lang/value"
)

func valueFilters() Funcs {
	table := Funcs{
		"default": Define("value, default_value='', boolean=False", func(c *Call) Value {
			if IsUndefined(c.Args[0]) || c.Bool(2) && !c.Bool(0) {
				return c.Args[1]
			}
			return c.Args[0]
		}),
		"attr": Define("obj, name", func(c *Call) Value {
			if v, ok := Attr(c.Args[0], c.Text(1)); ok {
				return v
			}
			return c.state.missing(c.Args[0], c.Args[1])
		}),
		"abs": Define("x", func(c *Call) Value {
			if f, ok := c.Args[0].(float64); ok {
				return math.Abs(f)
			}
			c.Int(0)
			return Operate("*", c.Args[0], int64(bigInt(c.Args[0]).Sign()))
		}),
		"int": Define("value, default=0, base=10", intFilter),
		"float": Define("value, default=?", func(c *Call) Value {
			if f, ok := ToFloat(c.Args[0]); ok || !c.Given(1) && f == 0 {
				return f
			}
			return c.Args[1]
		}),
		"round":          Define("value, precision=0, method='common'", roundFilter),
		"filesizeformat": Define("value, binary=False", fileSize),
		"pprint":         Define("value", func(c *Call) Value { return PrettyPrint(c.Args[0]) }),
	}
	table["d"] = table["default"]
	return table
}

func intFilter(c *Call) Value {
	v := c.Args[0]
	if text, ok := Text(v); ok {
		if n, ok := ParseInt(text, c.Int(2)); ok {
			return n
		}
		if f, ok := ParseFloat(text); ok {
			v = f
		}
	}
	if n, ok := ToInt(v); ok {
		return n
	}
	return c.Args[1]
}

func roundFilter(c *Call) Value {
	if !isNumber(c.Args[0]) {
		c.WrongType(0, "a number")
	}
	if c.Text(2) == "common" {
		if c.Args[1] == nil {
			return value.Int(bigInt(round(c.Args[0], 0)))
		}
		return round(c.Args[0], c.Int(1))
	}
	direction := map[string]func(float64) float64{"ceil": math.Ceil, "floor": math.Floor}[c.Text(2)]
	if direction == nil {
		Fail("round(): the method must be common, ceil or floor")
	}
	scale := Operate("**", int64(10), c.Args[1])
	return Operate("/", value.Int(bigInt(direction(toFloat(Operate("*", c.Args[0], scale))))), scale)
}

func fileSize(c *Call) Value {
	size, ok := ToFloat(c.Args[0])
	if !ok {
		c.WrongType(0, "a number")
	}
	base, letters, suffix := 1000.0, "kMGTPEZY", "B"
	if c.Bool(1) {
		base, letters, suffix = 1024, "KMGTPEZY", "iB"
	}
	if size == 1 {
		return "1 Byte"
	}
	if size < base {
		return bigInt(size).String() + " Bytes"
	}
	i, unit := 0, base*base
	for ; size >= unit && i < len(letters)-1; i++ {
		unit *= base
	}
	return fmt.Sprintf("%.1f %c%s", base*size/unit, letters[i], suffix)
}
