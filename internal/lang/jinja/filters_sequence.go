package jinja

import (
	"math/rand/v2"
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

func sequenceFilters() Funcs {
	length := Define("obj", func(c *Call) Value { return Len(c.Args[0]) })
	return Funcs{
		"length": length, "count": length,
		"list":  Define("value", func(c *Call) Value { return c.Items(0) }),
		"first": Define("seq", func(c *Call) Value { return c.orEmpty(c.state.iterate(c.Args[0])()) }),
		"last": Define("seq", func(c *Call) Value {
			if IsGenerator(c.Args[0]) {
				Fail("last() cannot take a generator: put |list before it")
			}
			if isIndexable(c.Args[0]) {
				return c.orEmpty(item(c.Args[0], int64(-1)))
			}
			return c.orEmpty(item(value.Tuple(c.Items(0)), int64(-1)))
		}),
		"random": Define("seq", func(c *Call) Value {
			return c.orEmpty(item(c.Args[0], rand.Int64N(int64(max(1, Len(c.Args[0]))))))
		}),
		"reverse": Define("value", reverseFilter),
		"join": Define("value, d='', attribute=None", func(c *Call) Value {
			return c.state.join(c.attributes(2), c.Args[1])
		}),
		"sum": Define("iterable, attribute=None, start=0", func(c *Call) Value {
			total := c.Args[2]
			if is[string](total) {
				Fail("sum() can't sum strings: use join")
			}
			for _, item := range c.attributes(1) {
				total = c.state.built(Operate("+", total, item))
			}
			return total
		}),
		"min":      extreme(-1),
		"max":      extreme(1),
		"sort":     Define("value, reverse=False, case_sensitive=False, attribute=None", sortFilter),
		"dictsort": Define("value, case_sensitive=False, by='key', reverse=False", dictSort),
		"groupby":  Define("value, attribute, default=None, case_sensitive=False", groupBy),
		"unique": Define("value, case_sensitive=False, attribute=None", func(c *Call) Value {
			seen, key := value.SetOf(), c.getter(c.Args[2], nil, !c.Bool(1))
			return Generator(slices.DeleteFunc(c.Items(0), func(item Value) bool {
				before := seen.Len()
				seen.Add(Hashable(key(item)))
				return seen.Len() == before
			}))
		}),
		"items": Define("value", func(c *Call) Value {
			if IsUndefined(c.Args[0]) {
				return Generator(nil)
			}
			return &generator{c.state.iterate(&view{c.Dict(0), "items"})}
		}),
		"batch":      Define("value, linecount, fill_with=None", batch),
		"slice":      Define("value, slices, fill_with=None", columns),
		"map":        Define("value, *args, **kwargs", mapFilter),
		"select":     selection(true, false),
		"reject":     selection(false, false),
		"selectattr": selection(true, true),
		"rejectattr": selection(false, true),
	}
}

func (c *Call) orEmpty(v Value, ok bool) Value {
	if !ok {
		return c.state.undefined("no " + c.name + " item: the sequence is empty")
	}
	return v
}

// getter follows a path such as "a.0.b". A fallback of None is none.
func (c *Call) getter(attribute, fallback Value, foldCase bool) func(Value) Value {
	var path []Value
	if text, ok := Text(attribute); ok {
		for part := range strings.SplitSeq(text, ".") {
			path = append(path, keyOrIndex(part))
		}
	} else if attribute != nil {
		path = []Value{attribute}
	}
	return func(v Value) Value {
		for _, key := range path {
			if v = c.state.subscript(v, key); fallback != nil && IsUndefined(v) {
				v = fallback
			}
		}
		if text, ok := Text(v); ok && foldCase {
			return c.state.built(Lower(text))
		}
		return v
	}
}

// attributes returns the attribute that argument i names, of each item of the first argument.
func (c *Call) attributes(i int) []Value {
	items, get := c.Items(0), c.getter(c.Args[i], nil, false)
	for n, item := range items {
		items[n] = get(item)
	}
	return items
}

func reverseFilter(c *Call) Value {
	if is[string](c.Args[0]) || is[Markup](c.Args[0]) {
		return slice(c.Args[0], nil, nil, int64(-1))
	}
	items := c.Items(0)
	slices.Reverse(items)
	if IsGenerator(c.Args[0]) || is[*value.Set](c.Args[0]) {
		return items
	}
	return Generator(items)
}

func extreme(sign int) *Func {
	return Define("value, case_sensitive=False, attribute=None", func(c *Call) Value {
		items, key := c.Items(0), c.getter(c.Args[2], nil, !c.Bool(1))
		if len(items) == 0 {
			return c.orEmpty(nil, false)
		}
		return slices.MaxFunc(items, func(a, b Value) int { return sign * order(key(a), key(b)) })
	})
}

func sortFilter(c *Call) Value {
	paths := []Value{c.Args[3]}
	if text, ok := Text(c.Args[3]); ok {
		paths = value.ListOf(strings.Split(text, ",")...).Items
	}
	getters := make([]func(Value) Value, len(paths))
	for i, path := range paths {
		getters[i] = c.getter(path, nil, !c.Bool(2))
	}
	return c.SortBy(c.Items(0), c.Bool(1), func(item Value) Value {
		key := make(value.Tuple, len(getters))
		for i, get := range getters {
			key[i] = get(item)
		}
		return c.state.built(key)
	})
}

func dictSort(c *Call) Value {
	position := slices.Index([]string{"key", "value"}, c.Text(2))
	if position < 0 {
		Fail(`dictsort(): you can only sort by either "key" or "value"`)
	}
	return c.SortBy((&view{c.Dict(0), "items"}).items(), c.Bool(3), c.getter(int64(position), nil, !c.Bool(1)))
}

func groupBy(c *Call) Value {
	key, label := c.getter(c.Args[1], c.Args[2], !c.Bool(3)), c.getter(c.Args[1], c.Args[2], false)
	var groups []Value
	var members *value.List
	for _, item := range c.SortBy(c.Items(0), false, key) {
		if members == nil || !equal(key(members.Items[0]), key(item)) {
			members = value.NewList()
			groups = append(groups, &group{value.Tuple{label(item), members}})
		}
		members.Append(item)
	}
	return groups
}

func (c *Call) positive(i int) int {
	if c.Int(i) < 1 {
		c.WrongType(i, "an integer above 0")
	}
	CheckItems(int64(c.Int(i)))
	return c.Int(i)
}

func batch(c *Call) Value {
	var rows []Value
	for row := range slices.Chunk(c.Items(0), c.positive(1)) {
		for c.Args[2] != nil && len(row) < c.Int(1) {
			row = append(row, c.Args[2])
		}
		rows = append(rows, c.state.built(&value.List{Items: row}))
	}
	return Generator(rows)
}

func columns(c *Call) Value {
	items, result := c.Items(0), make([]Value, c.positive(1))
	short, withExtra := len(items)/len(result), len(items)%len(result)
	for i := range result {
		n := short
		c.Step()
		if i < withExtra {
			n++
		}
		column := value.ListOf(items[:n]...)
		if c.Args[2] != nil && i >= withExtra {
			column.Append(c.Args[2])
		}
		result[i], items = column, items[n:]
	}
	return Generator(result)
}

// named returns a function that applies the filter or test that rest names, with the arguments that follow.
func (c *Call) named(rest []Value, isTest bool) func(Value) Value {
	name := Str(rest[0])
	return func(v Value) Value {
		fn := c.state.Language.table(isTest)[name]
		if fn == nil {
			Fail("%s", c.state.Language.unknownName(name, isTest))
		}
		return fn.callAs(name, c.state, c.vars, value.Args{Positional: append([]Value{v}, rest[1:]...), Keywords: c.Keywords})
	}
}

// lazily walks the first argument only once an item is wanted, and takes any false value for empty.
func (c *Call) lazily(each func(Value) (result Value, keep bool)) Value {
	var next cursor
	return &generator{func() (Value, bool) {
		if next == nil {
			next = cursorOver(nil)
			if c.Bool(0) {
				next = c.state.iterate(c.Args[0])
			}
		}
		for item, ok := next(); ok; item, ok = next() {
			if result, keep := each(item); keep {
				return result, true
			}
		}
		return nil, false
	}}
}

func mapFilter(c *Call) Value {
	var change func(Value) Value
	switch {
	case len(c.Rest) > 0:
		change = c.named(c.Rest, false)
	case c.Keywords.Has("attribute"):
		options := &Call{name: c.name, fn: Define("attribute, default=None", nil)}
		options.bind(c.Extra())
		change = c.getter(options.Args[0], options.Args[1], false)
	default:
		Fail("map() needs the name of a filter, or attribute=")
	}
	return c.lazily(func(item Value) (Value, bool) { return change(item), true })
}

func selection(wanted, byAttribute bool) *Func {
	return Define("value, *args, **kwargs", func(c *Call) Value {
		get, rest := c.getter(nil, nil, false), c.Rest
		test := get
		if byAttribute {
			if len(rest) == 0 {
				Fail("%s() needs the name of an attribute", c.name)
			}
			get, rest = c.getter(rest[0], nil, false), rest[1:]
		}
		if len(rest) > 0 {
			test = c.named(rest, true)
		}
		return c.lazily(func(item Value) (Value, bool) { return item, value.Truth(test(get(item))) == wanted })
	})
}
