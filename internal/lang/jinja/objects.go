package jinja

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// Attributer is an object with attributes.
type Attributer interface {
	Attr(name string) (Value, bool)
}

// Mapping is an object that answers object[key] and "key in object".
type Mapping interface {
	Item(key Value) (Value, bool)
}

// Explainer is an object that can say why it lacks a key or an attribute.
type Explainer interface{ WhyMissing(key Value) error }

// undefined is what a missing variable, key or attribute gives. It can be
// passed around and tested, but almost any other use is an error.
type undefined struct {
	state    *state // Nil when it is lenient.
	describe func() error
}

func errorOf(message string) error { return errors.New(message) }

func (s *state) undefined(message string) Value {
	return &undefined{s, func() error { return errorOf(message) }}
}

func (s *state) missing(object, key Value) Value {
	return &undefined{s, func() error {
		if e, ok := object.(Explainer); ok {
			return e.WhyMissing(key)
		}
		kind := value.TypeName(object) + " object"
		if object == nil {
			kind = "None"
		}
		name, ok := Text(key)
		if !ok {
			return fmt.Errorf("Jinja variable '%s' has no element %s", kind, Repr(key))
		}
		hint := ""
		if d, ok := object.(*value.Dict); ok {
			hint = didYouMean(name, value.Strings(d.Keys()))
			if first, _, isPath := strings.Cut(name, ":"); isPath && d.Has(first) {
				hint = "; only functions such as salt['pillar.get'] follow a path with colons"
			}
		}
		return fmt.Errorf("Jinja variable '%s' has no attribute '%s'%s", kind, name, hint)
	}}
}

// IsUndefined reports whether v stands for something missing.
func IsUndefined(v Value) bool {
	_, ok := v.(*undefined)
	return ok
}

// defined returns v, or fails when it is undefined, even leniently so.
func defined(v Value) Value {
	if u, ok := v.(*undefined); ok {
		Raise(u.describe())
	}
	return v
}

// use fails for a strict value. One that a template left in shared data is harmless once its render is over.
func (u *undefined) use() {
	if u.state != nil && !u.state.AllowUndefined && !u.state.finished {
		Raise(u.describe())
	}
}

func (*undefined) TypeName() string         { return "Undefined" }
func (*undefined) Repr() string             { return "Undefined" }
func (u *undefined) String() string         { u.use(); return "" }
func (u *undefined) Truth() bool            { u.use(); return false }
func (u *undefined) HashAs() Value          { u.use(); return value.Bytes("Undefined") }
func (u *undefined) Iter() iter.Seq[Value]  { u.use(); return slices.Values([]Value(nil)) }
func (u *undefined) Equal(other Value) bool { u.use(); return IsUndefined(other) }

// Markup is a string that is safe in HTML. It matters even without autoescape:
// text that is added to it or formatted into it gets escaped.
type Markup string

// TypeName implements value.Object.
func (Markup) TypeName() string { return "Markup" }

// Repr implements value.Object.
func (m Markup) Repr() string { return "Markup(" + value.Repr(string(m)) + ")" }

func (m Markup) String() string { return string(m) }

// Truth implements value.Truther.
func (m Markup) Truth() bool { return m != "" }

// HashAs implements value.Hasher.
func (m Markup) HashAs() Value { return string(m) }

// Equal implements value.Equaler.
func (m Markup) Equal(other Value) bool { return value.Equal(string(m), other) }

// Compare implements value.Orderer.
func (m Markup) Compare(other Value) (int, bool) {
	text, ok := Text(other)
	return cmp.Compare(string(m), text), ok
}

// Iter implements value.Iterable.
func (m Markup) Iter() iter.Seq[Value] {
	chars, _ := value.Iterate(string(m))
	return chars
}

// Text returns the text of a string or of Markup.
func Text(v Value) (string, bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case Markup:
		return string(v), true
	}
	return "", false
}

func textOrBytes(v Value) (string, bool) {
	if b, ok := v.(value.Bytes); ok {
		return string(b), true
	}
	return Text(v)
}

// withTypeOf gives text the type of the string that it came from.
func withTypeOf(model Value, text string) Value {
	switch model.(type) {
	case Markup:
		return Markup(text)
	case value.Bytes:
		return value.Bytes(text)
	}
	return text
}

func escape(v Value) Markup {
	if m, ok := v.(Markup); ok {
		return m
	}
	text := Str(v)
	for _, pair := range [...][2]string{{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {`"`, "&#34;"}} {
		text = replace(text, pair[0], pair[1], -1)
	}
	return Markup(text)
}

// view is what a dict's keys, values and items methods give. It follows the dict.
type view struct {
	dict *value.Dict
	part string
}

func (v *view) items() []Value {
	switch v.part {
	case "keys":
		return v.dict.Keys()
	case "values":
		return v.dict.Values()
	}
	pairs := make([]Value, 0, v.dict.Len())
	for key, item := range v.dict.All() {
		pairs = append(pairs, value.Tuple{key, item})
	}
	return pairs
}

func (v *view) TypeName() string {
	if v.dict.Ordered {
		return "odict_" + v.part
	}
	return "dict_" + v.part
}

func (v *view) Repr() string          { return Repr(Bounded(v)) }
func (v *view) Truth() bool           { return v.dict.Len() > 0 }
func (v *view) Iter() iter.Seq[Value] { return slices.Values(v.items()) }

func (v *view) Equal(other Value) bool {
	theirs, ok := asSet(other)
	if !ok || v.part == "values" {
		return v == other
	}
	mine := v.items()
	return len(mine) == len(theirs) && isSubset(mine, theirs)
}

// numberRange is Python's range.
type numberRange struct{ start, stop, step, count int64 }

func (r numberRange) items() []Value {
	items := make([]Value, r.count)
	for i := range items {
		items[i] = r.start + int64(i)*r.step
	}
	return items
}

func (numberRange) TypeName() string        { return "range" }
func (r numberRange) Truth() bool           { return r.count > 0 }
func (r numberRange) Iter() iter.Seq[Value] { return slices.Values(r.items()) }

func (r numberRange) Repr() string {
	if r.step == 1 {
		return fmt.Sprintf("range(%d, %d)", r.start, r.stop)
	}
	return fmt.Sprintf("range(%d, %d, %d)", r.start, r.stop, r.step)
}

func (r numberRange) Attr(name string) (Value, bool) {
	v, ok := map[string]Value{"start": r.start, "stop": r.stop, "step": r.step}[name]
	return v, ok
}

// group is an item of the groupby filter: a pair whose halves have names.
type group struct{ pair value.Tuple }

func (*group) TypeName() string         { return "tuple" }
func (g *group) Repr() string           { return Repr(Bounded(g)) }
func (g *group) Iter() iter.Seq[Value]  { return slices.Values(g.pair) }
func (g *group) Equal(other Value) bool { return value.Equal(g.pair, other) }

func (g *group) Attr(name string) (Value, bool) {
	if i := slices.Index([]string{"grouper", "list"}, name); i >= 0 {
		return g.pair[i], true
	}
	return nil, false
}

// generator gives its items once, on demand. Like Python's, it has no length and is always true.
type generator struct{ next cursor }

func (*generator) TypeName() string { return "generator" }
func (*generator) Repr() string     { return "<generator object>" }

func (g *generator) Iter() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for {
			if item, ok := g.next(); !ok || !yield(item) {
				return
			}
		}
	}
}

// Generator returns an iterator over items, as Python's zip and its kin do.
func Generator(items []Value) Value { return &generator{cursorOver(items)} }

// IsGenerator reports whether v is an iterator.
func IsGenerator(v Value) bool {
	_, ok := v.(*generator)
	return ok
}

type namespace struct{ attributes *value.Dict }

func (*namespace) TypeName() string                 { return "Namespace" }
func (n *namespace) Repr() string                   { return Repr(n) }
func (n *namespace) Attr(name string) (Value, bool) { return n.attributes.Get(name) }

// Str is Python's str(v). Unlike value.Str it writes an OrderedDict as one, and keeps to the limit on text.
func Str(v Value) string { return printed(v, printStyle{}) }

// Repr is Python's repr(v), with the same differences.
func Repr(v Value) string {
	var p printer
	p.print(v)
	return p.String()
}

// printStyle is how {{ }} departs from Python's str().
type printStyle struct{ plainDicts, linesAsYAML bool }

func printed(v Value, style printStyle) string {
	switch v := v.(type) {
	case string:
		return v
	case *value.List, value.Tuple, *value.Dict, *value.Set:
		p := printer{printStyle: style}
		p.print(v)
		return p.String()
	}
	return value.Str(v)
}

type printer struct {
	strings.Builder
	printStyle
	open []Value
}

func (p *printer) print(v Value) {
	checkText(int64(p.Len()))
	switch v := v.(type) {
	case *value.List:
		p.items(v, "[", v.Items, "]", p.print)
	case value.Tuple:
		end := ")"
		if len(v) == 1 {
			end = ",)"
		}
		p.items(nil, "(", v, end, p.print)
	case *value.Set:
		if v.Len() == 0 {
			p.WriteString("set()")
			return
		}
		p.items(v, "{", v.Items(), "}", p.print)
	case *value.Dict:
		p.dict(v)
	case *view:
		p.items(v, v.TypeName()+"([", v.items(), "])", p.print)
	case *group:
		p.print(v.pair)
	case *namespace:
		p.items(v, "<Namespace ", []Value{v.attributes}, ">", p.print)
	default:
		p.WriteString(value.Repr(v))
	}
}

func (p *printer) dict(d *value.Dict) {
	switch {
	case !d.Ordered || p.plainDicts:
		p.items(d, "{", d.Keys(), "}", func(key Value) {
			p.print(key)
			p.WriteString(": ")
			// Printing a dict takes str() of its values, which an undefined one refuses.
			if u, ok := d.At(key).(*undefined); ok && p.plainDicts && !slices.ContainsFunc(p.open, isNotDict) {
				u.use()
			}
			if text, ok := d.At(key).(string); ok && p.linesAsYAML && strings.Contains(text, "\n") {
				p.WriteString(strconv.Quote(text)) // Each of Go's escapes is also one of YAML's.
				return
			}
			p.print(d.At(key))
		})
	case d.Len() == 0:
		p.WriteString("OrderedDict()")
	default:
		p.items(d, "OrderedDict([", (&view{d, "items"}).items(), "])", p.print)
	}
}

func isNotDict(v Value) bool {
	_, ok := v.(*value.Dict)
	return !ok
}

func (p *printer) items(identity Value, start string, items []Value, end string, each func(Value)) {
	if len(p.open) > value.MaxDepth || identity != nil && slices.Contains(p.open, identity) {
		Raise(value.ErrTooDeep)
	}
	p.open = append(p.open, identity)
	p.WriteString(start)
	for i, item := range items {
		if i > 0 {
			p.WriteString(", ")
		}
		each(item)
	}
	p.WriteString(end)
	p.open = p.open[:len(p.open)-1]
}
