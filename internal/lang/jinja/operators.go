package jinja

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

// Operate applies one of Python's + - * / // % ** to two values.
func Operate(operator string, a, b Value) Value {
	if isNumber(a) && isNumber(b) {
		return arithmetic(operator, a, b)
	}
	if text, ok := textOrBytes(a); ok && operator == "%" {
		_, escaping := a.(Markup)
		return withTypeOf(a, percentFormat(text, b, escaping))
	}
	var result Value
	switch a, b := defined(a), defined(b); {
	case operator == "+":
		result = add(a, b)
	case operator == "*" && isNumber(a):
		result = repeat(b, a)
	case operator == "*":
		result = repeat(a, b)
	case operator == "-":
		result = subtractSets(a, b)
	}
	if result == nil {
		Fail("unsupported operand type(s) for %s: '%s' and '%s'", operator, value.TypeName(a), value.TypeName(b))
	}
	return result
}

func add(a, b Value) Value {
	_, aSafe := a.(Markup)
	_, bSafe := b.(Markup)
	_, aText := Text(a)
	_, bText := Text(b)
	anySafe := aSafe || bSafe
	if aText && bText && anySafe {
		return escape(a) + escape(b)
	}
	if value.TypeName(a) != value.TypeName(b) {
		return nil
	}
	if x, ok := textOrBytes(a); ok {
		y, _ := textOrBytes(b)
		return withTypeOf(a, x+y)
	}
	if xs, ok := value.Items(a); ok {
		ys, _ := listed(b)
		return sequenceLike(a, slices.Concat(xs, ys))
	}
	return nil
}

func sequenceLike(model Value, items []Value) Value {
	if _, ok := model.(value.Tuple); ok {
		return value.Tuple(items)
	}
	return &value.List{Items: items}
}

func repeat(v, times Value) Value {
	n, ok := smallInt(times)
	if !ok {
		return nil
	}
	n = max(0, min(n, MaxTextBytes+1))
	if text, ok := textOrBytes(v); ok {
		return withTypeOf(v, repeatText(text, int(n)))
	}
	if items, ok := value.Items(v); ok {
		CheckItems(n * int64(len(items)))
		return sequenceLike(v, slices.Repeat(items, int(n)))
	}
	return nil
}

func repeatText(text string, n int) string {
	checkText(int64(n) * int64(len(text)))
	return strings.Repeat(text, max(0, n))
}

func asSet(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *value.Set:
		return v.Items(), true
	case *view:
		return v.items(), v.part != "values"
	}
	return nil, false
}

// NewSet is Python's set(items).
func NewSet(items []Value) *value.Set {
	set := value.SetOf()
	for _, item := range items {
		set.Add(Hashable(item))
	}
	return set
}

func isSubset(some, all []Value) bool {
	set := value.SetOf()
	for _, item := range all {
		if value.CheckHashable(item) == nil {
			set.Add(item)
		}
	}
	return !slices.ContainsFunc(some, func(item Value) bool { return !set.Has(item) && !value.Contains(all, item) })
}

func subtractSets(a, b Value) Value {
	_, aView := a.(*view)
	_, bView := b.(*view)
	xs, aSet := asSet(a)
	ys, bSet := asSet(b)
	if aView && !bSet {
		ys, bSet = listed(b)
	} else if bView && !aSet {
		xs, aSet = listed(a)
	}
	if !aSet || !bSet {
		return nil
	}
	return NewSet(slices.DeleteFunc(slices.Clone(xs), NewSet(ys).Has))
}

func isContainer(v Value) bool {
	switch v.(type) {
	case *value.List, value.Tuple, *value.Dict, *view, *group:
		return true
	}
	return false
}

// checkComparable checks that comparing a with b ends in reasonable time.
func checkComparable(a, b Value) {
	if isContainer(a) && isContainer(b) && value.Truth(b) {
		Bounded(a)
	}
}

func equal(a, b Value) bool {
	checkComparable(a, b)
	return value.Equal(a, b)
}

// order is value.Compare for sorting.
func order(a, b Value) int {
	checkComparable(defined(a), defined(b))
	return Must(value.Compare(a, b))
}

func (s *state) compare(operator string, a, b Value) bool {
	switch operator {
	case "==":
		return equal(a, b)
	case "!=":
		return !equal(a, b)
	case "in":
		return s.contains(b, a)
	case "not in":
		return !s.contains(b, a)
	}
	orEqual := len(operator) == 2
	checkComparable(defined(a), defined(b))
	xs, aSet := asSet(a)
	if ys, bSet := asSet(b); aSet && bSet {
		if operator[0] == '>' {
			xs, ys = ys, xs
		}
		return isSubset(xs, ys) && (orEqual || len(xs) < len(ys))
	}
	sign, err := value.Compare(a, b)
	if err != nil && (!isNumber(a) || !isNumber(b)) { // Two numbers fail only over a NaN, and then the answer is no.
		Fail("%s", strings.Replace(err.Error(), "<", operator, 1))
	}
	return err == nil && (sign == 0 && orEqual || sign != 0 && sign < 0 == (operator[0] == '<'))
}

func (s *state) contains(container, wanted Value) bool {
	switch c := container.(type) {
	case string, Markup:
		text, ok := Text(wanted)
		if !ok {
			Fail("'in <string>' requires a string as its left operand, not %s", value.TypeName(defined(wanted)))
		}
		return strings.Contains(Str(c), text)
	case value.Bytes:
		if part, ok := wanted.(value.Bytes); ok {
			return strings.Contains(string(c), string(part))
		}
	case *value.Dict:
		return c.Has(Hashable(wanted))
	case *value.Set:
		return c.Has(Hashable(wanted))
	case *view:
		if c.part == "keys" {
			return c.dict.Has(Hashable(wanted))
		}
	case Mapping:
		_, ok := c.Item(wanted)
		return ok
	}
	if items, ok := listed(container); ok {
		s.steps += len(items) / 64
		return value.Contains(items, Bounded(wanted))
	}
	for next := s.iterate(container); ; {
		if item, ok := next(); !ok || equal(item, wanted) {
			return ok
		}
	}
}

func arithmetic(operator string, a, b Value) Value {
	divides := operator[0] == '/' || operator == "%"
	if divides && !value.Truth(b) {
		Fail("division by zero")
	}
	_, aFloat := a.(float64)
	_, bFloat := b.(float64)
	negativePower := func() bool { return operator == "**" && bigInt(b).Sign() < 0 }
	if aFloat || bFloat || negativePower() {
		return floatArithmetic(operator, toFloat(a), toFloat(b))
	}
	x, _ := smallInt(a)
	y, _ := smallInt(b)
	if min(x, y) > math.MinInt32 && max(x, y) < math.MaxInt32 {
		switch operator {
		case "+":
			return x + y
		case "-":
			return x - y
		case "*":
			return x * y
		case "%":
			return (x%y + y) % y
		case "//":
			return (x - (x%y+y)%y) / y
		case "/":
			return float64(x) / float64(y)
		}
	}
	return bigArithmetic(operator, bigInt(a), bigInt(b))
}

func bigArithmetic(operator string, x, y *big.Int) Value {
	z := new(big.Int)
	switch operator {
	case "+":
		z.Add(x, y)
	case "-":
		z.Sub(x, y)
	case "*":
		z.Mul(x, y)
	case "/":
		f, _ := new(big.Rat).SetFrac(x, y).Float64()
		return f
	case "**":
		if x.BitLen() > 1 {
			exponent, _ := smallInt(value.Int(y))
			checkBits(int64(x.BitLen()-1) * min(exponent, MaxIntBits+1))
		}
		z.Exp(x, y, nil)
	default:
		_, rest := z.QuoRem(x, y, new(big.Int))
		if rest.Sign() != 0 && rest.Sign() != y.Sign() {
			z.Sub(z, big.NewInt(1))
			rest.Add(rest, y)
		}
		if operator == "%" {
			z = rest
		}
	}
	checkBits(int64(z.BitLen()))
	return value.Int(z)
}

func checkBits(bits int64) {
	if bits > MaxIntBits {
		Fail("an integer is larger than the limit of %d bits", MaxIntBits)
	}
}

func floatArithmetic(operator string, x, y float64) float64 {
	switch operator {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/":
		return x / y
	case "**":
		return floatPower(x, y)
	}
	rest := math.Mod(x, y)
	if rest != 0 && rest < 0 != (y < 0) {
		rest += y
	}
	if operator == "//" {
		return math.Round((x - rest) / y)
	}
	return math.Copysign(rest, y)
}

func floatPower(x, y float64) float64 {
	z := math.Pow(x, y)
	finite := func(f float64) bool { return !math.IsInf(f, 0) && !math.IsNaN(f) }
	if finite(x+y) && !finite(z) {
		Fail("%s ** %s has no result as a float", value.Repr(x), value.Repr(y))
	}
	// Go's Pow can be off in the last digit where C's is not; a whole exponent can be done exactly.
	smallWhole := y == math.Trunc(y) && math.Abs(y) <= 400
	if base := new(big.Rat).SetFloat64(x); base != nil && x != 0 && smallWhole {
		n := big.NewInt(int64(math.Abs(y)))
		base.SetFrac(new(big.Int).Exp(base.Num(), n, nil), new(big.Int).Exp(base.Denom(), n, nil))
		if y < 0 {
			base.Inv(base)
		}
		z, _ = base.Float64()
	}
	return z
}
