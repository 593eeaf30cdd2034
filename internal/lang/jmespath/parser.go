package jmespath

import (
	"strings"

	"pinch/internal/lang/value"
)

type parser struct {
	tokens []token
	steps  int
}

// How tightly each symbol binds to its left.
const (
	pipePower = iota + 1
	orPower
	andPower
	comparisonPower
	flattenPower // A projection takes in all that binds more tightly.
	starPower
	filterPower
	dotPower
	notPower
	bracketPower
)

func powerOf(kind string) int {
	switch kind {
	case "==", "!=", "<", "<=", ">", ">=":
		return comparisonPower
	}
	return map[string]int{"|": pipePower, "||": orPower, "&&": andPower, "[]": flattenPower, "[?": filterPower, ".": dotPower, "[": bracketPower}[kind]
}

func (p *parser) at(kind string) bool { return p.tokens[0].kind == kind }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) take(kind string) bool { return p.at(kind) && p.next().kind == kind }

func (p *parser) expect(kind string) {
	if !p.take(kind) {
		fail("expected %s, got %s", kind, p.tokens[0].kind)
	}
}

func (p *parser) spend(steps int) {
	p.steps += steps
	if p.steps > MaxSteps {
		fail("it passed the limit of %d steps", MaxSteps)
	}
}

func then(first, second node) node {
	return func(v value.Value) value.Value { return second(first(v)) }
}

func (p *parser) expression(power int) node {
	left := p.prefix(p.next())
	for power < powerOf(p.tokens[0].kind) {
		left = p.infix(p.next().kind, left)
	}
	return left
}

func truth(v value.Value) bool { return value.Truth(v) || typeOf(v) == "number" }

func (p *parser) prefix(t token) node {
	switch t.kind {
	case literal:
		return func(value.Value) value.Value { return t.value }
	case name, quoted:
		if t.kind == name && p.take("(") {
			return p.function(t.value.(string), p.list(")"))
		}
		return func(v value.Value) value.Value { return value.AsDict(v).At(t.value) }
	case "@":
		return identity
	case "*":
		return p.project(valuesOf, starPower)
	case "[]", "[?":
		return p.infix(t.kind, identity)
	case "[":
		isWildcard := p.at("*") && p.tokens[1].kind == "]"
		if p.at(number) || p.at(":") || isWildcard {
			return p.bracket()
		}
		return p.selectList()
	case "{":
		return p.selectDict()
	case "(":
		inner := p.expression(0)
		p.expect(")")
		return inner
	case "!":
		return then(p.expression(notPower), func(v value.Value) value.Value { return !truth(v) })
	case "&":
		reference := &reference{p.expression(0)}
		return func(value.Value) value.Value { return reference }
	}
	fail("did not expect %s", t.kind)
	return nil
}

func (p *parser) infix(kind string, left node) node {
	switch kind {
	case ".":
		if p.take("*") {
			return then(left, p.project(valuesOf, dotPower))
		}
		return then(left, p.afterDot(dotPower))
	case "[":
		return then(left, p.bracket())
	case "[]":
		return then(left, p.project(p.flatten, flattenPower))
	case "[?":
		test := p.expression(0)
		p.expect("]")
		return then(left, p.project(func(v value.Value) (kept []value.Value, ok bool) {
			items, ok := value.Items(v)
			p.spend(len(items))
			for _, item := range items {
				if truth(test(item)) {
					kept = append(kept, item)
				}
			}
			return kept, ok
		}, filterPower))
	}
	right := p.expression(powerOf(kind))
	if kind == "|" {
		return then(left, right)
	}
	return func(v value.Value) value.Value {
		a := left(v)
		if powerOf(kind) == comparisonPower {
			return compare(kind, p.measure(a, 0), right(v))
		}
		if truth(a) == (kind == "||") {
			return a
		}
		return right(v)
	}
}

// measure counts a walk over all of v, which may hold one list many times.
func (p *parser) measure(v value.Value, depth int) value.Value {
	items, _ := value.Items(v)
	text, _ := v.(string)
	p.spend(1 + len(text)/8)
	if depth > 2*value.MaxDepth {
		fail("%w", value.ErrTooDeep)
	}
	for _, item := range append(value.AsDict(v).Values(), items...) {
		p.measure(item, depth+1)
	}
	return v
}

func compare(operator string, a, b value.Value) value.Value {
	if operator == "==" || operator == "!=" {
		return (typeOf(a) == typeOf(b) && value.Equal(a, b)) == (operator == "==")
	}
	sign, err := value.Compare(a, b)
	kind := typeOf(a)
	ordered := kind == "number" || kind == "string"
	if err != nil || kind != typeOf(b) || !ordered {
		return nil
	}
	return strings.Contains(operator, "<=>"[sign+1:sign+2])
}

func valuesOf(v value.Value) ([]value.Value, bool) {
	return value.AsDict(v).Values(), value.AsDict(v) != nil
}

func (p *parser) flatten(v value.Value) (flat []value.Value, ok bool) {
	items, ok := value.Items(v)
	for _, item := range items {
		inner := value.OneOrMany(item)
		p.spend(len(inner))
		flat = append(flat, inner...)
	}
	return flat, ok
}

// project applies what follows to each item, and leaves out the results that are null.
func (p *parser) project(itemsOf func(value.Value) ([]value.Value, bool), power int) node {
	each := identity
	if p.take(".") {
		each = p.afterDot(power)
	} else if p.at("[") || p.at("[?") {
		each = p.expression(power)
	}
	return func(v value.Value) value.Value {
		items, ok := itemsOf(v)
		p.spend(len(items))
		if !ok {
			return nil
		}
		results := value.NewList()
		for _, item := range items {
			if result := each(item); result != nil {
				results.Append(result)
			}
		}
		return results
	}
}

func (p *parser) afterDot(power int) node {
	switch {
	case p.take("["):
		return p.selectList()
	case p.take("{"):
		return p.selectDict()
	case !p.at(name) && !p.at(quoted) && !p.at("*"):
		p.expect(name)
	}
	return p.expression(power)
}

func (p *parser) bracket() node {
	if p.take("*") {
		p.expect("]")
		return p.project(value.Items, starPower)
	}
	var parts []value.Value // Start, stop and step, each an int or nil.
	for len(parts) == 0 || len(parts) < 3 && p.take(":") {
		parts = append(parts, nil)
		if p.at(number) {
			parts[len(parts)-1] = p.next().value
		}
	}
	p.expect("]")
	if i, ok := parts[0].(int); ok && len(parts) == 1 {
		return func(v value.Value) value.Value {
			if items, _ := value.Items(v); -len(items) <= i && i < len(items) {
				return items[(i+len(items))%len(items)]
			}
			return nil
		}
	}
	parts = append(parts, nil, nil)
	return p.project(func(v value.Value) ([]value.Value, bool) {
		items, ok := value.Items(v)
		return slice(items, parts[0], parts[1], parts[2]), ok
	}, starPower)
}

func slice(items []value.Value, from, to, by value.Value) (picked []value.Value) {
	step, ok := by.(int)
	if !ok {
		step = 1
	}
	first, last := 0, len(items)
	if step < 0 {
		first, last = len(items)-1, -1
	} else if step == 0 {
		fail("the step of a slice cannot be 0")
	}
	bound := func(v value.Value, fallback int) int {
		i, ok := v.(int)
		if !ok {
			return fallback
		}
		if i < 0 {
			i += len(items)
		}
		return max(min(first, last), min(i, max(first, last)))
	}
	for i, stop := bound(from, first), bound(to, last); i != stop && i < stop == (step > 0); i += step {
		picked = append(picked, items[i])
	}
	return picked
}

func (p *parser) list(closing string) (items []node) {
	for more := !p.at(")"); more; more = p.take(",") {
		items = append(items, p.expression(0))
	}
	p.expect(closing)
	return items
}

func (p *parser) evaluate(nodes []node, v value.Value) []value.Value {
	p.spend(len(nodes))
	results := make([]value.Value, len(nodes))
	for i, n := range nodes {
		results[i] = n(v)
	}
	return results
}

func (p *parser) selectList() node {
	nodes := p.list("]")
	return func(v value.Value) value.Value {
		if v == nil {
			return nil
		}
		return &value.List{Items: p.evaluate(nodes, v)}
	}
}

func (p *parser) selectDict() node {
	var keys []value.Value
	var nodes []node
	for more := true; more; more = p.take(",") {
		keys = append(keys, p.tokens[0].value)
		if !p.take(quoted) {
			p.expect(name)
		}
		p.expect(":")
		nodes = append(nodes, p.expression(0))
	}
	p.expect("}")
	return func(v value.Value) value.Value {
		if v == nil {
			return nil
		}
		d := value.NewDict()
		for i, result := range p.evaluate(nodes, v) {
			d.Set(keys[i], result)
		}
		return d
	}
}
