package jinja

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
)

// source is a template as one render knows it.
type source struct {
	File
	*template
	module *module // What importing it without context gave.
}

type position struct {
	file *source
	line int
	unit *unit
	how  string
}

// state is one render.
type state struct {
	*Environment
	ctx           context.Context
	base, globals *scope
	loaded        map[string]*source

	at         position
	stack      []position
	out        *strings.Builder
	autoescape bool
	finished   bool

	root    *source
	rootOut *strings.Builder
	marks   []mark

	steps, depth int
	closures     int // Counts what may keep a scope beyond its end: macros and loops.

	// For the limit on memory: the scopes of the bodies that are running, and bytes.
	scopes                     []*scope
	spent, weighedAt, captured int64
}

// enter moves to another template or macro, until leave.
func (s *state) enter(how string, to position) {
	s.step()
	if len(s.stack) >= MaxRecursion {
		Fail("macros, includes and imports are nested deeper than the recursion limit of %d", MaxRecursion)
	}
	s.at.how = how
	s.stack, s.at = append(s.stack, s.at), to
}

func (s *state) leave() { s.at, s.stack = s.stack[len(s.stack)-1], s.stack[:len(s.stack)-1] }

func (s *state) write(text string, literal bool) {
	if text == "" {
		return
	}
	if s.out.Len()+len(text) > MaxTextBytes {
		Fail("the output is longer than the limit of %d bytes", MaxTextBytes)
	}
	if s.out == s.rootOut {
		s.mark(literal)
	}
	s.spend(len(text))
	s.out.WriteString(text)
}

func (s *state) mark(literal bool) {
	at := s.at
	for i := len(s.stack) - 1; at.file != s.root; i-- {
		at, literal = s.stack[i], false
	}
	if len(s.marks) < MaxItems {
		s.marks = append(s.marks, mark{s.out.Len(), at.line, literal})
	}
}

// capture returns what run writes.
func (s *state) capture(run func()) string {
	outer, inner := s.out, &strings.Builder{}
	s.out, s.captured = inner, s.captured+int64(outer.Len())
	run()
	s.out, s.captured = outer, s.captured-int64(outer.Len())
	return inner.String()
}

// safe marks captured output, which was escaped as it was written.
func (s *state) safe(text string) Value {
	if s.autoescape {
		return Markup(text)
	}
	return text
}

func (s *state) run(body []statement, vars *scope) (ended flow) {
	s.descend()
	outer := len(s.scopes)
	s.scopes = append(s.scopes, vars)
	for i := 0; i < len(body) && ended == proceed; i++ {
		s.at.line = body[i].line
		ended = body[i].run(s, vars)
	}
	s.scopes = s.scopes[:outer]
	s.depth--
	return ended
}

func (s *state) eval(e expression, vars *scope) Value {
	s.descend()
	v := e.eval(s, vars)
	s.depth--
	return v
}

// Up to this many variables, a scan is quicker than a map.
const smallScope = 12

type binding struct {
	name  string
	value Value
}

// scope holds the variables of a template, a macro call or one round of a loop.
type scope struct {
	parent   *scope
	small    []binding
	large    map[string]Value
	shared   bool            // It and its parents never change.
	imported map[string]bool // Names that an import set, which a module does not export.
}

func (c *scope) child() *scope { return &scope{parent: c} }

func (c *scope) own(name string) (Value, bool) {
	for i := range c.small {
		if c.small[i].name == name {
			return c.small[i].value, true
		}
	}
	v, ok := c.large[name]
	return v, ok
}

func (c *scope) get(name string) (Value, bool) {
	for ; c != nil; c = c.parent {
		if v, ok := c.own(name); ok {
			return v, true
		}
	}
	return nil, false
}

func (c *scope) set(name string, v Value) {
	delete(c.imported, name)
	for i := range c.small {
		if c.small[i].name == name {
			c.small[i].value = v
			return
		}
	}
	switch {
	case len(c.small) < smallScope:
		if c.small == nil {
			c.small = make([]binding, 0, 4)
		}
		c.small = append(c.small, binding{name, v})
	case c.large == nil:
		c.large = map[string]Value{name: v}
	default:
		c.large[name] = v
	}
}

// snapshot fixes the variables as they are now, for a module whose macros run later.
func (c *scope) snapshot() *scope {
	if c.shared {
		return c
	}
	return &scope{parent: c.parent.snapshot(), small: slices.Clone(c.small), large: maps.Clone(c.large), shared: true}
}

func (c *scope) ownNames() iter.Seq[string] {
	names := slices.Sorted(maps.Keys(c.large))
	for _, b := range c.small {
		names = append(names, b.name)
	}
	return slices.Values(names)
}

func (c *scope) names() (names []string) {
	for ; c != nil; c = c.parent {
		names = slices.AppendSeq(names, c.ownNames())
	}
	return names
}
