package jinja

import (
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"pinch/internal/lang/value"
)

// cursor gives the next item of an iteration, until it reports false.
type cursor func() (Value, bool)

func cursorOver(items []Value) cursor {
	return func() (item Value, ok bool) {
		if ok = len(items) > 0; ok {
			item, items = items[0], items[1:]
		}
		return item, ok
	}
}

// listed returns the items of a container that holds them all at once, maybe without copying.
func listed(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *value.Set:
		return v.Items(), true
	case *view:
		return v.items(), true
	case numberRange:
		return v.items(), true
	case *group:
		return v.pair, true
	}
	return value.Items(v)
}

// IsIterable reports whether a loop can walk v.
func IsIterable(v Value) bool {
	switch v.(type) {
	case string, value.Bytes, *value.List, value.Tuple, *value.Dict, *value.Set:
		return true
	case *undefined:
		return !value.Truth(v)
	}
	_, ok := v.(value.Iterable)
	return ok
}

// iterate is Python's iter(v). Each item counts as a step.
func (s *state) iterate(v Value) cursor {
	next := openCursor(v)
	return func() (Value, bool) {
		s.step()
		s.descend()
		item, ok := next()
		s.depth--
		return item, ok
	}
}

func openCursor(v Value) cursor {
	i := 0
	switch v := v.(type) {
	case *generator:
		return v.next
	case *value.List:
		return func() (Value, bool) {
			i++
			if i > len(v.Items) {
				return nil, false
			}
			return v.Items[i-1], true
		}
	case numberRange:
		return func() (Value, bool) { i++; return v.start + int64(i-1)*v.step, int64(i) <= v.count }
	case string:
		return func() (Value, bool) {
			_, size := utf8.DecodeRuneInString(v[i:])
			i += size
			return v[i-size : i], size > 0
		}
	case *value.Dict:
		return openCursor(&view{v, "keys"})
	case *view:
		size, next := v.dict.Len(), cursorOver(v.dict.Keys())
		return func() (Value, bool) {
			if v.dict.Len() != size {
				Fail("dictionary changed size during iteration")
			}
			key, ok := next()
			switch v.part {
			case "values":
				return v.dict.At(key), ok
			case "items":
				return value.Tuple{key, v.dict.At(key)}, ok
			}
			return key, ok
		}
	}
	all, ok := value.Iterate(v)
	if !ok {
		Fail("'%s' object is not iterable", value.TypeName(v))
	}
	var items []Value
	for item := range all {
		items = append(items, item)
		CheckItems(int64(len(items)))
	}
	return cursorOver(items)
}

// items is Python's list(v).
func (s *state) items(v Value) (items []Value) {
	if known, ok := listed(v); ok {
		s.grew(len(known), 0)
		return slices.Clone(known)
	}
	for next := s.iterate(v); ; {
		item, ok := next()
		if !ok {
			return items
		}
		items = append(items, item)
		CheckItems(int64(len(items)))
	}
}

func size(v Value) (int, bool) {
	switch v := v.(type) {
	case string:
		return utf8.RuneCountInString(v), true
	case Markup:
		return size(string(v))
	case value.Bytes:
		return len(v), true
	case *value.Dict:
		return v.Len(), true
	case *value.Set:
		return v.Len(), true
	case *view:
		return v.dict.Len(), true
	case numberRange:
		return int(v.count), true
	case *undefined:
		v.use()
		return 0, true
	case *loop:
		return int(v.index + 1 + v.remaining()), true
	}
	items, ok := listed(v)
	return len(items), ok
}

// Len is Python's len(v).
func Len(v Value) int {
	n, ok := size(v)
	if !ok {
		Fail("object of type '%s' has no len()", value.TypeName(v))
	}
	return n
}

// Hashable returns v, or fails when it cannot be a key.
func Hashable(v Value) Value {
	if _, ok := v.(string); !ok {
		Raise(value.CheckHashable(Bounded(v)))
	}
	return v
}

func isIndexable(v Value) bool {
	switch v.(type) {
	case string, Markup, value.Bytes, *value.List, value.Tuple, numberRange, *group:
		return true
	}
	return false
}

// item is object[key], and reports false where Python raises a lookup or type error.
func item(object, key Value) (Value, bool) {
	switch object := defined(object).(type) {
	case *value.Dict:
		if _, ok := key.(value.Tuple); ok {
			Bounded(key)
		}
		return object.Get(key)
	case Mapping:
		return object.Item(key)
	}
	i, ok := smallInt(key)
	if !ok || !isIndexable(object) {
		return nil, false
	}
	count := int64(Len(object))
	if i < 0 {
		i += count
	}
	if i < 0 || i >= count {
		return nil, false
	}
	switch object := object.(type) {
	case value.Bytes:
		return int64(object[i]), true
	case numberRange:
		return object.start + i*object.step, true
	case string, Markup:
		return withTypeOf(object, substring(Str(object), int(i), int(i+1))), true
	}
	items, _ := listed(object)
	return items[i], true
}

// byteOffset returns where character n of text starts.
func byteOffset(text string, n int) int {
	for offset := range text {
		n--
		if n < 0 {
			return offset
		}
	}
	return len(text)
}

func substring(text string, start, stop int) string {
	text = text[byteOffset(text, start):]
	return text[:byteOffset(text, stop-start)]
}

// bound resolves one end of a slice.
func bound(v Value, count, fallback, lowest, highest int) int {
	if v == nil {
		return fallback
	}
	i, ok := smallInt(defined(v))
	if !ok {
		Fail("slice indices must be integers or None, not %s", value.TypeName(v))
	}
	if i < 0 {
		i += int64(count)
	}
	return int(max(int64(lowest), min(i, int64(highest))))
}

func slice(object, from, to, by Value) Value {
	if !isIndexable(defined(object)) {
		Fail("'%s' object cannot be sliced", value.TypeName(object))
	}
	count := Len(object)
	step := bound(by, 0, 1, -count-1, count+1)
	start, stop := bound(from, count, 0, 0, count), bound(to, count, count, 0, count)
	if step < 0 {
		start, stop = bound(from, count, count-1, -1, count-1), bound(to, count, -1, -1, count-1)
	} else if step == 0 {
		Fail("slice step cannot be zero")
	}
	switch v := object.(type) {
	case value.Bytes:
		return value.Bytes(pick([]byte(v), start, stop, step))
	case string, Markup:
		if step == 1 {
			return withTypeOf(v, substring(Str(v), start, stop))
		}
		CheckItems(int64(count))
		return withTypeOf(v, strings.Join(pick(slices.Collect(value.Chars(Str(v))), start, stop, step), ""))
	case numberRange:
		return newRange(v.start+int64(start)*v.step, v.start+int64(stop)*v.step, v.step*int64(step))
	case *value.List:
		return &value.List{Items: pick(v.Items, start, stop, step)}
	}
	items, _ := listed(object)
	return value.Tuple(pick(items, start, stop, step))
}

func pick[T any](items []T, start, stop, step int) (picked []T) {
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		picked = append(picked, items[i])
	}
	return picked
}

type methodTables struct{ text, bytes, markup, list, tuple, dict, set, integer, float Funcs }

// The tables are reached through a function, since their entries refer back to Attr.
var methods struct {
	sync.Once
	methodTables
}

func methodsOf(v Value) Funcs {
	methods.Do(func() {
		text := stringMethods()
		methods.methodTables = methodTables{
			text, bytesMethods(text), markupMethods(text), listMethods(), tupleMethods(),
			dictMethods(), setMethods(), intMethods(), floatMethods(),
		}
	})
	switch v.(type) {
	case string:
		return methods.text
	case *value.Dict:
		return methods.dict
	case *value.List:
		return methods.list
	case value.Bytes:
		return methods.bytes
	case Markup:
		return methods.markup
	case value.Tuple, numberRange, *group:
		return methods.tuple
	case *value.Set:
		return methods.set
	case float64:
		return methods.float
	}
	if isNumber(v) {
		return methods.integer
	}
	return nil
}

// Attr is Python's getattr.
func Attr(object Value, name string) (Value, bool) {
	if fn := methodsOf(defined(object))[name]; fn != nil {
		return &method{object, name, fn}, true
	}
	if a, ok := object.(Attributer); ok {
		return a.Attr(name)
	}
	return numberAttr(object, name)
}

// method is a function bound to its first argument.
type method struct {
	receiver Value
	name     string
	fn       *Func
}

func (*method) TypeName() string { return "builtin_function_or_method" }

func (m *method) Repr() string {
	return "<built-in method " + m.name + " of " + value.TypeName(m.receiver) + " object>"
}

func (m *method) call(s *state, vars *scope, args value.Args) Value {
	args.Positional = append(append(make([]Value, 0, 1+len(args.Positional)), m.receiver), args.Positional...)
	return m.fn.callAs(m.name, s, vars, args)
}
