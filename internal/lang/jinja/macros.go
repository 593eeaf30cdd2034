package jinja

import "pinch/internal/lang/value"

type macro struct {
	*macroStatement
	at         position
	vars       *scope
	autoescape bool
}

func (m *macroStatement) close(s *state, vars *scope) *macro {
	s.closures++
	return &macro{m, s.at, vars, s.autoescape}
}

func (m *macroStatement) run(s *state, vars *scope) flow {
	vars.set(m.name, m.close(s, vars))
	return proceed
}

func (c *callStatement) run(s *state, vars *scope) flow {
	caller := c.caller.close(s, vars)
	callee := s.eval(c.call.callee, vars)
	args := c.call.arguments.evaluate(s, vars, nil).With("caller", caller)
	s.write(Str(s.invoke(callee, vars, args)), false)
	return proceed
}

func (*macro) TypeName() string { return "Macro" }
func (m *macro) Repr() string   { return "<Macro '" + m.name + "'>" }

func (m *macro) Attr(name string) (Value, bool) {
	switch name {
	case "name":
		return m.name, true
	case "arguments":
		return value.Tuple(value.ListOf(m.parameters...).Items), true
	case "catch_kwargs":
		return m.uses.kwargs, true
	case "catch_varargs":
		return m.uses.varargs, true
	case "caller":
		return m.uses.caller, true
	}
	return nil, false
}

func (m *macro) call(s *state, _ *scope, args value.Args) Value {
	vars, unset := m.bind(s, args)
	outer := s.autoescape
	s.enter("called", m.at)
	s.autoescape = m.autoescape
	for _, i := range unset {
		vars.set(m.parameters[i], s.eval(m.defaults[i], vars))
	}
	text := s.capture(func() { s.run(m.body, vars) })
	s.autoescape = outer
	s.leave()
	return s.safe(text)
}

// bind also returns the parameters whose defaults are still to be evaluated.
func (m *macro) bind(s *state, args value.Args) (vars *scope, unset []int) {
	vars = m.vars.child()
	keywords := args.Keywords.Copy()
	for i, name := range m.parameters {
		if i < len(args.Positional) {
			vars.set(name, args.Positional[i])
			continue
		}
		v, given := keywords.Delete(name)
		if !given {
			v = s.undefined("parameter '" + name + "' was not provided")
			if m.defaults[i] != nil {
				unset = append(unset, i)
			}
		}
		vars.set(name, v)
	}
	if m.uses.caller {
		caller, _ := keywords.Delete("caller")
		if caller == nil {
			caller = s.undefined("no caller is defined")
		}
		vars.set("caller", caller)
	}
	if m.uses.kwargs {
		vars.set("kwargs", keywords)
	} else if keywords.Len() > 0 {
		Fail("macro '%s' takes no keyword argument '%s'", m.name, keywords.Keys()[0])
	}
	extra := args.Positional[min(len(m.parameters), len(args.Positional)):]
	if m.uses.varargs {
		vars.set("varargs", value.Tuple(extra))
	} else if len(extra) > 0 {
		Fail("macro '%s' takes not more than %d argument(s)", m.name, len(m.parameters))
	}
	return vars, unset
}
