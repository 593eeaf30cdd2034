package jinja

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

func isNumber(v Value) bool {
	switch v.(type) {
	case int64, float64, bool, *big.Int:
		return true
	}
	return false
}

// smallInt reads an int or a bool. A larger integer becomes the nearest int64.
func smallInt(v Value) (int64, bool) {
	switch v := v.(type) {
	case int64:
		return v, true
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case *big.Int:
		return int64(v.Sign()) * math.MaxInt64, true
	}
	return 0, false
}

// bigInt is Python's int(v) for a number. The result must not be changed.
func bigInt(v Value) *big.Int {
	switch v := v.(type) {
	case *big.Int:
		return v
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			Fail("cannot convert %s to an integer", value.Repr(v))
		}
		n, _ := big.NewFloat(v).Int(nil)
		return n
	}
	n, _ := smallInt(v)
	return big.NewInt(n)
}

func toFloat(v Value) float64 {
	switch v := v.(type) {
	case float64:
		return v
	case *big.Int:
		f, _ := new(big.Float).SetInt(v).Float64()
		if math.IsInf(f, 0) {
			Fail("int too large to convert to float")
		}
		return f
	}
	n, ok := smallInt(defined(v))
	if !ok {
		Fail("a number is required, not %s", value.TypeName(v))
	}
	return float64(n)
}

// ToFloat is Python's float(v), and reports false where that fails.
func ToFloat(v Value) (float64, bool) {
	if text, ok := textOrBytes(defined(v)); ok {
		return ParseFloat(text)
	}
	if !isNumber(v) {
		return 0, false
	}
	return toFloat(v), true
}

// ToInt is Python's int(v), and reports false where that fails.
func ToInt(v Value) (Value, bool) {
	if text, ok := textOrBytes(defined(v)); ok {
		return ParseInt(text, 10)
	}
	asFloat, _ := v.(float64)
	if !isNumber(v) || math.IsNaN(asFloat) || math.IsInf(asFloat, 0) {
		return nil, false
	}
	return value.Int(bigInt(v)), true
}

func cutSign(text string) (sign, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[:1], text[1:]
	}
	return "", text
}

// ParseInt is Python's int(text, base).
func ParseInt(text string, base int) (Value, bool) {
	sign, digits := cutSign(strings.ToLower(strings.TrimFunc(text, isSpace)))
	prefixed := 0
	if len(digits) > 2 && digits[0] == '0' {
		prefixed = map[byte]int{'b': 2, 'o': 8, 'x': 16}[digits[1]]
	}
	if prefixed != 0 && (base == 0 || base == prefixed) {
		base, digits = prefixed, strings.TrimPrefix(digits[2:], "_")
	} else if base == 0 && (!strings.HasPrefix(digits, "0") || strings.Trim(digits, "0_") == "") {
		base = 10
	}
	validBase := 2 <= base && base <= 36
	mayBeNumber := digits != "" && digits[0] != '_' && len(digits) <= MaxIntBits
	if !validBase || !mayBeNumber || pastDigits(digits, 0, "0123456789abcdefghijklmnopqrstuvwxyz"[:base]) != len(digits) {
		return nil, false
	}
	n, _ := new(big.Int).SetString(sign+strings.ReplaceAll(digits, "_", ""), base)
	return value.Int(n), n.BitLen() <= MaxIntBits
}

// ParseFloat is Python's float(text).
func ParseFloat(text string) (float64, bool) {
	text = strings.TrimFunc(text, isSpace)
	for i := range len(text) {
		strayUnderscore := text[i] == '_' && (i == 0 || pastDigits(text, i-1, decimalDigits) <= i+1)
		if strayUnderscore || text[i]|0x20 == 'x' {
			return 0, false
		}
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return f, err == nil || errors.Is(err, strconv.ErrRange)
}

// round is Python's round(v, digits): exact, with halves going to the even neighbour.
func round(v Value, digits int) Value {
	exact := new(big.Rat)
	f, isFloat := v.(float64)
	if !isFloat {
		exact.SetInt(bigInt(v))
	} else if exact.SetFloat64(f) == nil {
		return v
	}
	scale := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(min(max(digits, -digits), 2000))), nil))
	if digits < 0 {
		scale.Inv(scale)
	}
	exact.Mul(exact, scale).Add(exact, big.NewRat(1, 2))
	whole := new(big.Int).Div(exact.Num(), exact.Denom())
	if exact.IsInt() && whole.Bit(0) == 1 {
		whole.Sub(whole, big.NewInt(1))
	}
	exact.SetInt(whole).Quo(exact, scale)
	if !isFloat {
		return value.Int(exact.Num())
	}
	rounded, _ := exact.Float64()
	return math.Copysign(rounded, f)
}

func numberAttr(v Value, name string) (Value, bool) {
	_, isInt := smallInt(v)
	switch {
	case name == "real" && isNumber(v), name == "numerator" && isInt:
		return Operate("*", v, int64(1)), true
	case name == "imag" && isInt:
		return int64(0), true
	case name == "imag" && isNumber(v):
		return 0.0, true
	}
	return int64(1), name == "denominator" && isInt
}

func intMethods() Funcs {
	return Funcs{
		"bit_length":       Define("self", func(c *Call) Value { return bigInt(c.Args[0]).BitLen() }),
		"bit_count":        Define("self", func(c *Call) Value { return strings.Count(bigInt(c.Args[0]).Text(2), "1") }),
		"conjugate":        Define("self", func(c *Call) Value { return value.Int(bigInt(c.Args[0])) }),
		"as_integer_ratio": Define("self", func(c *Call) Value { return value.Tuple{value.Int(bigInt(c.Args[0])), int64(1)} }),
		"to_bytes": Define("self, length=1, byteorder='big'", func(c *Call) Value {
			n, data := bigInt(c.Args[0]), []byte(repeatText("\x00", c.Int(1)))
			if n.Sign() < 0 || n.BitLen() > 8*len(data) {
				Fail("the integer does not fit in %d unsigned bytes", len(data))
			}
			n.FillBytes(data)
			if c.Text(2) == "little" {
				slices.Reverse(data)
			}
			return value.Bytes(data)
		}),
	}
}

func floatMethods() Funcs {
	return Funcs{
		"conjugate":  Define("self", func(c *Call) Value { return c.Args[0] }),
		"is_integer": Define("self", func(c *Call) Value { return math.Mod(toFloat(c.Args[0]), 1) == 0 }),
		"as_integer_ratio": Define("self", func(c *Call) Value {
			r := new(big.Rat).SetFloat64(toFloat(c.Args[0]))
			if r == nil {
				Fail("cannot convert %s to an integer ratio", c.Str(0))
			}
			return value.Tuple{value.Int(r.Num()), value.Int(r.Denom())}
		}),
	}
}
