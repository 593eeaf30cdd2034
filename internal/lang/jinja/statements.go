package jinja

import "pinch/internal/lang/value"

func (t textStatement) run(s *state, _ *scope) flow {
	if !s.printsOnlyBlocks() {
		s.write(string(t), true)
	}
	return proceed
}

func (p *printStatement) run(s *state, vars *scope) flow {
	if !s.printsOnlyBlocks() {
		line := s.at.line
		v := s.eval(p.value, vars)
		s.at.line = line
		s.print(v)
	}
	return proceed
}

func (s *state) print(v Value) {
	text := printed(v, printStyle{plainDicts: s.Language.PrintDictsPlainly, linesAsYAML: s.PrintLinesAsYAML})
	if _, safe := v.(Markup); s.autoescape && !safe {
		text = string(escape(text))
	}
	s.write(text, false)
}

func (d *doStatement) run(s *state, vars *scope) flow {
	s.eval(d.value, vars)
	return proceed
}

func (j jumpStatement) run(*state, *scope) flow { return flow(j) }

func (f *ifStatement) run(s *state, vars *scope) flow {
	for i, body := range f.bodies {
		if i == len(f.tests) || value.Truth(s.eval(f.tests[i], vars)) {
			return s.run(body, vars)
		}
	}
	return proceed
}

func (a *setStatement) run(s *state, vars *scope) flow {
	s.assign(&a.target, s.eval(a.value, vars), vars)
	return proceed
}

// itemsHint is for a text that was to be unpacked, which is nearly always the key of a dict.
func itemsHint(v Value) string {
	if _, isText := v.(string); isText {
		return "; a loop over the keys and values of a dict needs .items()"
	}
	return ""
}

func (s *state) assign(t *target, v Value, vars *scope) {
	switch {
	case t.parts != nil:
		items := s.items(v)
		if len(items) > len(t.parts) {
			Fail("too many values to unpack (expected %d)%s", len(t.parts), itemsHint(v))
		} else if len(items) < len(t.parts) {
			Fail("not enough values to unpack (expected %d, got %d)%s", len(t.parts), len(items), itemsHint(v))
		}
		for i := range t.parts {
			s.assign(&t.parts[i], items[i], vars)
		}
	case t.attribute != "":
		holder, _ := vars.get(t.name)
		space, ok := holder.(*namespace)
		if !ok {
			Fail("cannot assign an attribute of '%s', which is not a namespace", t.name)
		}
		space.attributes.Set(t.attribute, v)
	default:
		vars.set(t.name, v)
	}
}

func (c *captureStatement) run(s *state, vars *scope) (ended flow) {
	line, inner := s.at.line, vars.child()
	v := s.safe(s.capture(func() { ended = s.run(c.body, inner) }))
	if ended != proceed {
		return ended
	}
	for _, f := range c.filters {
		v = f.apply(s, inner, v)
	}
	s.at.line = line
	if c.target != nil {
		s.assign(c.target, v, vars)
	} else {
		s.write(Str(v), false)
	}
	return proceed
}

func (w *withStatement) run(s *state, vars *scope) flow {
	inner := vars.child()
	for _, a := range w.assignments {
		s.assign(&a.target, s.eval(a.value, vars), inner)
	}
	return s.run(w.body, inner)
}

func (a *autoescapeStatement) run(s *state, vars *scope) flow {
	outer := s.autoescape
	s.autoescape = value.Truth(s.eval(a.enabled, vars))
	ended := s.run(a.body, vars.child())
	s.autoescape = outer
	return ended
}

func (f *forStatement) run(s *state, vars *scope) flow {
	return f.over(s, vars, s.eval(f.items, vars), 0)
}

func (f *forStatement) over(s *state, vars *scope, items Value, depth int64) flow {
	s.closures++
	l := &loop{statement: f, at: s.at, vars: vars, depth: depth, index: -1, pull: s.iterate(items), state: s}
	var inner *scope
	finishedOne, closures := false, 0
	for l.advance() {
		// A macro that the last round defined may still hold its scope.
		if inner == nil || s.closures != closures {
			inner, closures = vars.child(), s.closures
		}
		inner.small, inner.large, inner.imported = append(inner.small[:0], binding{"loop", l}), nil, nil
		s.at.line = l.at.line
		s.assign(&f.target, l.current, inner)
		ended := s.run(f.body, inner)
		if ended == breakLoop {
			break
		}
		// As in Jinja, a round that is cut short does not keep the else branch from running.
		finishedOne = finishedOne || ended == proceed
		s.at.line = l.at.line
	}
	if finishedOne || f.otherwise == nil {
		return proceed
	}
	return s.run(f.otherwise, vars.child())
}

// loop is the variable of that name. It reads ahead only when asked to, because
// the loop's condition may depend on what the body does.
type loop struct {
	state             *state
	statement         *forStatement
	at                position
	vars              *scope
	pull              cursor
	ahead             []Value
	previous, current Value
	lastChanged       Value
	index, depth      int64
}

func (*loop) TypeName() string { return "LoopContext" }
func (*loop) Repr() string     { return "<LoopContext>" }

func (l *loop) readAhead() bool {
	for l.pull != nil {
		item, ok := l.pull()
		if !ok {
			l.pull = nil
			break
		}
		if test := l.statement.test; test != nil {
			inner := l.vars.child()
			l.state.assign(&l.statement.target, item, inner)
			if !value.Truth(l.state.eval(test, inner)) {
				continue
			}
		}
		l.ahead = append(l.ahead, item)
		return true
	}
	return false
}

func (l *loop) hasNext() bool { return len(l.ahead) > 0 || l.readAhead() }

func (l *loop) advance() bool {
	if !l.hasNext() {
		return false
	}
	l.previous, l.current, l.index = l.current, l.ahead[0], l.index+1
	if len(l.ahead) == 1 {
		l.ahead = l.ahead[:0]
	} else {
		l.ahead = l.ahead[1:]
	}
	return true
}

func (l *loop) remaining() int64 {
	for l.readAhead() {
		CheckItems(int64(len(l.ahead)))
	}
	return int64(len(l.ahead))
}

func (l *loop) Attr(name string) (Value, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.hasNext(), true
	case "length":
		return l.index + 1 + l.remaining(), true
	case "revindex":
		return l.remaining() + 1, true
	case "revindex0":
		return l.remaining(), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "previtem":
		return l.previous, l.index > 0
	case "nextitem":
		if l.hasNext() {
			return l.ahead[0], true
		}
	case "cycle":
		return Define("*items", func(c *Call) Value {
			if len(c.Rest) == 0 {
				Fail("no items for cycling given")
			}
			return c.Rest[l.index%int64(len(c.Rest))]
		}), true
	case "changed":
		return Define("*values", func(c *Call) Value {
			same := equal(l.lastChanged, value.Tuple(c.Rest))
			l.lastChanged = value.Tuple(c.Rest)
			return !same
		}), true
	}
	return nil, false
}

func (l *loop) call(s *state, _ *scope, args value.Args) Value {
	if !l.statement.recursive || len(args.Positional) != 1 {
		Fail("only a loop marked 'recursive' can be called, with one argument")
	}
	s.enter("called", l.at)
	text := s.capture(func() { l.statement.over(s, l.vars, args.Positional[0], l.depth+1) })
	s.leave()
	return s.safe(text)
}
