package jinja

import (
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

func (c *constant) eval(*state, *scope) Value { return c.value }

func (v *variable) eval(s *state, vars *scope) Value {
	if found, ok := vars.get(v.name); ok {
		return found
	}
	if v.name == "self" {
		return s.at.unit
	}
	s.at.line = v.line
	return &undefined{state: s, describe: func() error {
		return errorOf("Jinja variable '" + v.name + "' is undefined" + didYouMean(v.name, vars.names()))
	}}
}

func (s *state) evalAll(into []Value, expressions []expression, vars *scope) []Value {
	if into == nil && len(expressions) > 0 {
		into = make([]Value, 0, len(expressions))
	}
	for _, e := range expressions {
		into = append(into, s.eval(e, vars))
	}
	s.spend(len(expressions) * bytesPerItem)
	return into
}

func (l listLiteral) eval(s *state, vars *scope) Value {
	return &value.List{Items: s.evalAll(nil, l, vars)}
}

func (t tupleLiteral) eval(s *state, vars *scope) Value { return value.Tuple(s.evalAll(nil, t, vars)) }

func (d dictLiteral) eval(s *state, vars *scope) Value {
	dict := value.NewDict()
	for i := 0; i < len(d); i += 2 {
		dict.Set(Hashable(s.eval(d[i], vars)), s.eval(d[i+1], vars))
	}
	return s.built(dict)
}

func (c concat) eval(s *state, vars *scope) Value {
	return s.built(s.join(s.evalAll(nil, c, vars), ""))
}

// join is Jinja's own joining, which under autoescape keeps markup apart from text.
func (s *state) join(items []Value, separator Value) Value {
	_, anySafe := separator.(Markup)
	for _, item := range items {
		_, safe := item.(Markup)
		anySafe = anySafe || safe
	}
	if s.autoescape && anySafe {
		return Markup(joinWith(items, string(escape(separator)), func(v Value) string { return string(escape(v)) }))
	}
	return joinWith(items, Str(separator), Str)
}

func joinWith(items []Value, separator string, text func(Value) string) string {
	var b strings.Builder
	for i, item := range items {
		if i > 0 {
			b.WriteString(separator)
		}
		part := text(item)
		checkText(int64(b.Len() + len(part)))
		b.WriteString(part)
	}
	return b.String()
}

func (a *attribute) eval(s *state, vars *scope) Value {
	object := s.eval(a.object, vars)
	s.at.line = a.line
	if v, ok := Attr(object, a.name); ok {
		return v
	}
	if v, ok := item(object, a.name); ok {
		return v
	}
	return s.missing(object, a.name)
}

func (e *subscript) eval(s *state, vars *scope) Value {
	object, key := s.eval(e.object, vars), s.eval(e.key, vars)
	s.at.line = e.line
	return s.subscript(object, key)
}

func (s *state) subscript(object, key Value) Value {
	if v, ok := item(object, key); ok {
		return v
	}
	if name, ok := Text(key); ok {
		if v, ok := Attr(object, name); ok {
			return v
		}
	}
	return s.missing(object, key)
}

func (e *sliceOf) eval(s *state, vars *scope) Value {
	return s.built(slice(s.eval(e.object, vars), s.eval(e.start, vars), s.eval(e.stop, vars), s.eval(e.step, vars)))
}

func (u *unary) eval(s *state, vars *scope) Value {
	v := s.eval(u.operand, vars)
	if u.operator == "not" {
		return !value.Truth(v)
	}
	if !isNumber(defined(v)) {
		Fail("bad operand type for unary %s: '%s'", u.operator, value.TypeName(v))
	}
	if u.operator == "-" {
		return Operate("*", v, int64(-1))
	}
	return Operate("*", v, int64(1))
}

func (b *binary) eval(s *state, vars *scope) Value {
	left, right := s.eval(b.left, vars), s.eval(b.right, vars)
	s.at.line = b.line
	result := s.built(Operate(b.operator, left, right))
	// Jinja works out [[]] * 2 as it compiles and writes the result as a literal, so the items are not shared.
	if list, ok := result.(*value.List); ok && b.operator == "*" && isLiteral(b.left) && isLiteral(b.right) {
		for i, item := range Bounded(list).(*value.List).Items {
			list.Items[i] = s.built(value.DeepCopy(item))
		}
	}
	return result
}

func isLiteral(e expression) bool {
	var parts []expression
	switch e := e.(type) {
	case listLiteral:
		parts = e
	case tupleLiteral:
		parts = e
	case dictLiteral:
		parts = e
	default:
		return is[*constant](e)
	}
	return !slices.ContainsFunc(parts, func(part expression) bool { return !isLiteral(part) })
}

func (l *logical) eval(s *state, vars *scope) Value {
	if left := s.eval(l.left, vars); value.Truth(left) == l.isOr {
		return left
	}
	return s.eval(l.right, vars)
}

func (c *comparison) eval(s *state, vars *scope) Value {
	left := s.eval(c.operands[0], vars)
	for i, operator := range c.operators {
		right := s.eval(c.operands[i+1], vars)
		if !s.compare(operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

func (c *conditional) eval(s *state, vars *scope) Value {
	switch {
	case value.Truth(s.eval(c.test, vars)):
		return s.eval(c.then, vars)
	case c.otherwise != nil:
		return s.eval(c.otherwise, vars)
	}
	// Jinja makes this one lenient whatever the environment says.
	return &undefined{describe: func() error { return errorOf("an inline if was false and has no else") }}
}

func (a *arguments) evaluate(s *state, vars *scope, first []Value) value.Args {
	args := value.Args{Positional: s.evalAll(first, a.positional, vars)}
	if a.star != nil {
		args.Positional = append(args.Positional, s.items(s.eval(a.star, vars))...)
	}
	if a.names != nil || a.starStar != nil {
		args.Keywords = value.NewDict()
	}
	for i, name := range a.names {
		args.Keywords.Set(name, s.eval(a.keywords[i], vars))
	}
	if a.starStar == nil {
		return args
	}
	more := defined(s.eval(a.starStar, vars))
	dict, ok := more.(*value.Dict)
	if !ok {
		Fail("the argument after ** must be a mapping, not %s", value.TypeName(more))
	}
	for key, v := range dict.All() {
		name, ok := Text(key)
		if !ok {
			Fail("keywords must be strings")
		}
		if args.Keywords.Has(name) {
			Fail("got multiple values for keyword argument '%s'", name)
		}
		args.Keywords.Set(name, v)
	}
	return args
}

func (c *call) eval(s *state, vars *scope) Value {
	callee := s.eval(c.callee, vars)
	args := c.evaluate(s, vars, nil)
	s.at.line = c.line
	return s.invoke(callee, vars, args)
}

type callable interface {
	call(s *state, vars *scope, args value.Args) Value
}

func (s *state) invoke(callee Value, vars *scope, args value.Args) Value {
	fn, ok := defined(callee).(callable)
	if !ok {
		Fail("'%s' object is not callable", value.TypeName(callee))
	}
	return fn.call(s, vars, args)
}

func (f *filter) eval(s *state, vars *scope) Value { return f.apply(s, vars, s.eval(f.operand, vars)) }

func (f *filter) apply(s *state, vars *scope, operand Value) Value {
	args := f.evaluate(s, vars, append(make([]Value, 0, 1+len(f.positional)), operand))
	s.at.line = f.line
	if f.fn == nil {
		Fail("%s", s.Language.unknownName(f.name, f.isTest))
	}
	return f.fn.callAs(f.name, s, vars, args)
}
