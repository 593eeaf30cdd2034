package jinja

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// Func is a filter, a test, a method or a global function.
type Func struct {
	names        []string
	defaults     []Value // For the last names.
	rest, extras bool
	run          func(*Call) Value
}

// Funcs is a table of functions by name.
type Funcs map[string]*Func

// Define makes a function. Its signature is written as in Python, with ", "
// between parameters: "text, width=4, fill=' ', *args, **kwargs".
func Define(signature string, run func(*Call) Value) *Func {
	f := &Func{run: run}
	for parameter := range strings.SplitSeq(signature, ", ") {
		switch name, fallback, optional := strings.Cut(parameter, "="); {
		case strings.HasPrefix(name, "**"):
			f.extras = true
		case strings.HasPrefix(name, "*"):
			f.rest = true
		case optional:
			f.names, f.defaults = append(f.names, name), append(f.defaults, defaultValue(fallback))
		case name != "":
			f.names = append(f.names, name)
		}
	}
	return f
}

// absent is the default written "name=?": there is none, yet the argument may be left out.
type absent struct{}

func defaultValue(text string) Value {
	switch text {
	case "None":
		return nil
	case "?":
		return absent{}
	case "True", "False":
		return text == "True"
	}
	if text[0] == '\'' {
		return text[1 : len(text)-1]
	}
	return Must(strconv.ParseInt(text, 10, 64))
}

// TypeName implements value.Object.
func (*Func) TypeName() string { return "function" }

// Repr implements value.Object.
func (*Func) Repr() string { return "<function>" }

func (f *Func) call(s *state, vars *scope, args value.Args) Value {
	return f.callAs("function", s, vars, args)
}

func (f *Func) callAs(name string, s *state, vars *scope, args value.Args) Value {
	s.step()
	s.descend()
	c := &Call{state: s, vars: vars, name: name, fn: f}
	c.bind(args)
	result := f.run(c)
	s.depth--
	switch result := result.(type) {
	case int:
		return int64(result)
	case []Value:
		return s.built(&value.List{Items: result})
	case []string:
		return s.built(value.ListOf(result...))
	case string, Markup, value.Bytes:
		return s.built(result)
	}
	return result
}

// Call is one call of a Func. Beside a Value, the function may return an int, a []Value or a []string.
type Call struct {
	Args     []Value     // One for each named parameter.
	Rest     []Value     // For *args.
	Keywords *value.Dict // For **kwargs. May be nil.

	state *state
	vars  *scope
	name  string
	fn    *Func
}

func (c *Call) bind(args value.Args) {
	f, given := c.fn, min(len(c.fn.names), len(args.Positional))
	c.Args, c.Rest, c.Keywords = args.Positional[:given:given], args.Positional[given:], args.Keywords
	if len(c.Rest) > 0 && !f.rest {
		Fail("%s() was given %d argument(s) too many", c.name, len(c.Rest))
	}
	if c.Keywords.Len() > 0 {
		c.Keywords = c.Keywords.Copy()
	}
	if given < len(f.names) {
		c.Args = append(make([]Value, 0, len(f.names)), c.Args...)
	}
	for i, required := given, len(f.names)-len(f.defaults); i < len(f.names); i++ {
		v, ok := Value(nil), false
		if c.Keywords.Len() > 0 {
			v, ok = c.Keywords.Delete(f.names[i])
		}
		if !ok {
			if i < required {
				Fail("%s() is missing the argument '%s'", c.name, f.names[i])
			}
			v = f.defaults[i-required]
		}
		c.Args = append(c.Args, v)
	}
	if c.Keywords.Len() > 0 && !f.extras {
		name := Str(c.Keywords.Keys()[0])
		if slices.Contains(f.names, name) {
			Fail("%s() got multiple values for argument '%s'", c.name, name)
		}
		Fail("%s() got an unexpected keyword argument '%s'%s", c.name, name, didYouMean(name, f.names))
	}
}

// Context returns the context of the render.
func (c *Call) Context() context.Context { return c.state.ctx }

// Global returns one of the environment's Vars.
func (c *Call) Global(name string) Value { return c.state.Vars[name] }

// Variables returns every variable that the caller can see.
func (c *Call) Variables() *value.Dict {
	all := value.NewDict()
	for _, name := range c.vars.names() {
		v, _ := c.vars.get(name)
		all.Set(name, v)
	}
	return all
}

// Invoke calls a macro, a method or a function.
func (c *Call) Invoke(callee Value, args value.Args) Value {
	return c.state.invoke(callee, c.vars, args)
}

// Extra returns the arguments that matched no named parameter.
func (c *Call) Extra() value.Args { return value.Args{Positional: c.Rest, Keywords: c.Keywords} }

// Given reports whether a parameter declared as "name=?" got an argument.
func (c *Call) Given(i int) bool {
	_, left := c.Args[i].(absent)
	return !left
}

// WrongType fails because argument i is not what is wanted.
func (c *Call) WrongType(i int, want string) Value {
	return Fail("%s(): '%s' must be %s, not %s", c.name, c.fn.names[i], want, value.TypeName(defined(c.Args[i])))
}

// Str returns str() of argument i.
func (c *Call) Str(i int) string { return Str(c.Args[i]) }

// Bool returns bool() of argument i.
func (c *Call) Bool(i int) bool { return value.Truth(c.Args[i]) }

// Text returns argument i, which must be a string.
func (c *Call) Text(i int) string {
	text, ok := Text(c.Args[i])
	if !ok {
		c.WrongType(i, "a string")
	}
	return text
}

// Bytes returns argument i, which must be a string or bytes.
func (c *Call) Bytes(i int) string {
	text, ok := textOrBytes(c.Args[i])
	if !ok {
		c.WrongType(i, "a string or bytes")
	}
	return text
}

// Int returns argument i, which must be an integer. One that is past every limit on size is clamped.
func (c *Call) Int(i int) int {
	n, ok := smallInt(c.Args[i])
	if !ok {
		c.WrongType(i, "an integer")
	}
	return int(max(math.MinInt32/2, min(n, math.MaxInt32/2)))
}

// Dict returns argument i, which must be a dict.
func (c *Call) Dict(i int) *value.Dict {
	d, ok := c.Args[i].(*value.Dict)
	if !ok {
		c.WrongType(i, "a dict")
	}
	return d
}

// Items returns the items of argument i in a new slice.
func (c *Call) Items(i int) []Value { return c.state.items(c.Args[i]) }

// ItemsOf returns the items of any iterable in a new slice.
func (c *Call) ItemsOf(v Value) []Value { return c.state.items(v) }

// Contains is Python's "item in container".
func (c *Call) Contains(container, item Value) bool { return c.state.contains(container, item) }

// Step counts one round of a function's own loop against the limits.
func (c *Call) Step() { c.state.step() }
