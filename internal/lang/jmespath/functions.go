package jmespath

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"pinch/internal/base/sorting"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

// reference is &expression.
type reference struct{ apply node }

func (*reference) TypeName() string { return "expression" }
func (*reference) Repr() string     { return "<expression>" }

func typeOf(v value.Value) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int64, float64, *big.Int:
		return "number"
	case string:
		return "string"
	case *value.List, value.Tuple:
		return "array"
	case *value.Dict:
		return "object"
	}
	return value.TypeName(v)
}

// signatureOf gives the types that each argument may have. "..." repeats the last.
func signatureOf(function string) []string {
	return strings.Fields(map[string]string{
		"abs": "number", "ceil": "number", "floor": "number", "avg": "array", "sum": "array", "min": "array", "max": "array", "sort": "array",
		"contains": "array|string any", "starts_with": "string string", "ends_with": "string string", "join": "string array",
		"keys": "object", "values": "object", "length": "string|array|object", "map": "expression array", "merge": "object ...",
		"min_by": "array expression", "max_by": "array expression", "sort_by": "array expression", "not_null": "any ...",
		"reverse": "array|string", "to_array": "any", "to_string": "any", "to_number": "any", "type": "any",
	}[function])
}

func (p *parser) function(function string, nodes []node) node {
	types := signatureOf(function)
	if len(types) == 0 {
		fail("unknown function %s()", function)
	}
	if types[len(types)-1] == "..." {
		types = slices.Repeat(types[:1], max(1, len(nodes)))
	}
	if len(types) != len(nodes) {
		fail("%s() takes %d argument(s), not %d", function, len(types), len(nodes))
	}
	return func(v value.Value) value.Value {
		args := p.evaluate(nodes, v)
		for i, arg := range args {
			if types[i] != "any" && !slices.Contains(strings.Split(types[i], "|"), typeOf(p.measure(arg, 0))) {
				fail("%s() wants %s, not %s", function, types[i], typeOf(arg))
			}
		}
		return value.From(p.call(function, args))
	}
}

func (p *parser) call(function string, args []value.Value) any {
	first, last := args[0], args[len(args)-1]
	items, _ := value.Items(first)
	text, isText := first.(string)
	switch function {
	case "abs", "ceil", "floor", "to_number", "sum", "avg":
		return numeric(function, first)
	case "sort", "sort_by", "min", "min_by", "max", "max_by":
		return ordered(function, items, last)
	case "contains":
		part, ok := last.(string)
		return isText && ok && strings.Contains(text, part) || value.Contains(items, last)
	case "starts_with":
		return strings.HasPrefix(text, last.(string))
	case "ends_with":
		return strings.HasSuffix(text, last.(string))
	case "join":
		parts := allOf("string", value.OneOrMany(last))
		p.spend(int(min(int64(len(parts))*int64(len(text))/8, MaxSteps)))
		return strings.Join(value.Strings(parts), text)
	case "keys":
		return value.AsDict(first).Keys()
	case "values":
		return value.AsDict(first).Values()
	case "length":
		return len(items) + value.AsDict(first).Len() + utf8.RuneCountInString(text)
	case "map":
		return each(first.(*reference).apply, value.OneOrMany(last))
	case "merge":
		merged := value.NewDict()
		for _, arg := range args {
			merged.Update(value.AsDict(arg))
		}
		return merged
	case "not_null":
		return append(slices.DeleteFunc(args, func(v value.Value) bool { return v == nil }), nil)[0]
	case "reverse":
		runes, reversed := []rune(text), slices.Clone(items)
		slices.Reverse(runes)
		slices.Reverse(reversed)
		if isText {
			return string(runes)
		}
		return reversed
	case "to_array":
		if typeOf(first) == "array" {
			return first
		}
		return args
	case "to_string":
		if isText {
			return text
		}
		dumped, err := pyjson.Dump(p.measure(first, 0), pyjson.Options{ASCII: true, ItemSeparator: ",", KeySeparator: ":"})
		if err != nil {
			fail("%w", err)
		}
		return dumped
	}
	return typeOf(first)
}

func each(apply node, items []value.Value) []value.Value {
	results := make([]value.Value, len(items))
	for i, item := range items {
		results[i] = apply(item)
	}
	return results
}

func allOf(kind string, items []value.Value) []value.Value {
	for _, item := range items {
		if typeOf(item) != kind {
			fail("wanted an array of %ss, and found %s in it", kind, typeOf(item))
		}
	}
	return items
}

func ordered(function string, items []value.Value, by value.Value) any {
	keys, kind := items, "number"
	if r, ok := by.(*reference); ok {
		keys = each(r.apply, items)
	}
	if len(keys) > 0 && typeOf(keys[0]) == "string" {
		kind = "string"
	}
	positions := make([]int, len(allOf(kind, keys)))
	for i := range positions {
		positions[i] = i
	}
	sorting.Stable(positions, func(a, b int) int {
		if strings.HasPrefix(function, "max") {
			a, b = b, a
		}
		sign, _ := value.Compare(keys[a], keys[b])
		return sign
	})
	var sorted []value.Value
	for _, i := range positions {
		sorted = append(sorted, items[i])
	}
	if strings.HasPrefix(function, "sort") {
		return sorted
	}
	return append(sorted, nil)[0]
}

func numeric(function string, v value.Value) value.Value {
	text := value.Str(v)
	whole, isWhole := new(big.Int).SetString(text, 10)
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case function == "sum" || function == "avg":
		return total(allOf("number", value.OneOrMany(v)), function == "avg")
	case isWhole && function == "abs":
		return value.Int(whole.Abs(whole))
	case isWhole:
		return value.Int(whole)
	case err != nil:
		return nil
	case function == "abs":
		return math.Abs(f)
	case function == "ceil":
		return int64(math.Ceil(f))
	case function == "floor":
		return int64(math.Floor(f))
	}
	return f
}

func total(numbers []value.Value, average bool) value.Value {
	exact, sum, allWhole := new(big.Int), 0.0, true
	for _, text := range value.Strings(numbers) {
		f, _ := strconv.ParseFloat(text, 64)
		n, isWhole := new(big.Int).SetString(text, 10)
		if sum, allWhole = sum+f, allWhole && isWhole; allWhole {
			exact.Add(exact, n)
		}
	}
	switch {
	case average && len(numbers) == 0:
		return nil
	case average:
		return sum / float64(len(numbers))
	case allWhole:
		return value.Int(exact)
	}
	return sum
}
