package jinja

import (
	"maps"
	"slices"

	"pinch/internal/base/sorting"
	"pinch/internal/lang/value"
)

func tupleMethods() Funcs {
	return Funcs{
		"count": Define("self, value", func(c *Call) Value {
			return len(slices.DeleteFunc(c.Items(0), func(item Value) bool { return !equal(item, c.Args[1]) }))
		}),
		"index": Define("self, value, start=None, stop=None", func(c *Call) Value {
			items, _ := listed(c.Args[0])
			n := len(items)
			start := bound(c.Args[2], n, 0, 0, n)
			return start + indexOf(items[start:bound(c.Args[3], n, n, start, n)], c.Args[1])
		}),
	}
}

func indexOf(items []Value, wanted Value) int {
	Bounded(wanted)
	i := slices.IndexFunc(items, func(item Value) bool { return value.Equal(item, wanted) })
	if i < 0 {
		Fail("%s is not in the list", Repr(wanted))
	}
	return i
}

// listChange makes a method that replaces the items of a list and returns None.
func listChange(signature string, change func(c *Call, items []Value) []Value) *Func {
	return Define(signature, func(c *Call) Value {
		list := c.Args[0].(*value.List)
		before := list.Len()
		list.Items = change(c, list.Items)
		c.state.grew(max(0, list.Len()-before), list.Len())
		return nil
	})
}

func listMethods() Funcs {
	table := Funcs{
		"append": listChange("self, item", func(c *Call, items []Value) []Value { return append(items, c.Args[1]) }),
		"extend": listChange("self, iterable", func(c *Call, items []Value) []Value { return append(items, c.Items(1)...) }),
		"clear":  listChange("self", func(*Call, []Value) []Value { return nil }),
		"insert": listChange("self, index, item", func(c *Call, items []Value) []Value {
			return slices.Insert(items, bound(int64(c.Int(1)), len(items), 0, 0, len(items)), c.Args[2])
		}),
		"remove": listChange("self, item", func(c *Call, items []Value) []Value {
			i := indexOf(items, c.Args[1])
			return slices.Delete(items, i, i+1)
		}),
		"reverse": listChange("self", func(_ *Call, items []Value) []Value {
			slices.Reverse(items)
			return items
		}),
		"sort": listChange("self, key=None, reverse=False", func(c *Call, _ []Value) []Value {
			return c.SortBy(c.Items(0), c.Bool(2), func(item Value) Value {
				if c.Args[1] == nil {
					return item
				}
				return c.Invoke(c.Args[1], value.ArgsOf(item))
			})
		}),
		"copy": Define("self", func(c *Call) Value { return c.Items(0) }),
		"pop": Define("self, index=-1", func(c *Call) Value {
			list, i := c.Args[0].(*value.List), c.Int(1)
			v, ok := item(list, int64(i))
			if !ok {
				Fail("pop index %d is out of range for a list of %d", i, list.Len())
			}
			i = (i + list.Len()) % list.Len()
			list.Items = slices.Delete(list.Items, i, i+1)
			return v
		}),
	}
	maps.Copy(table, tupleMethods())
	return table
}

// SortBy sorts items in place, stably, by a key that it computes once for each.
func (c *Call) SortBy(items []Value, reverse bool, key func(Value) Value) []Value {
	pairs := make([][2]Value, len(items))
	for i, item := range items {
		pairs[i] = [2]Value{key(item), item}
	}
	sorting.Stable(pairs, func(a, b [2]Value) int {
		c.Step()
		if reverse {
			a, b = b, a
		}
		return order(a[0], b[0])
	})
	for i, pair := range pairs {
		items[i] = pair[1]
	}
	return items
}

// UpdateDict is dict.update with the call's extra arguments.
func (c *Call) UpdateDict(d *value.Dict) *value.Dict {
	if len(c.Rest) > 1 {
		Fail("%s() takes at most 1 positional argument, got %d", c.name, len(c.Rest))
	}
	before := d.Len()
	for _, from := range c.Rest {
		if other, ok := defined(from).(*value.Dict); ok {
			d.Update(other)
			continue
		}
		for _, entry := range c.ItemsOf(from) {
			pair := c.ItemsOf(entry)
			if len(pair) != 2 {
				Fail("an element of a dictionary update sequence has length %d; 2 is required", len(pair))
			}
			d.Set(Hashable(pair[0]), pair[1])
		}
	}
	d.Update(c.Keywords)
	c.state.grew(2*(d.Len()-before), d.Len())
	return d
}

func fromKeys(c *Call) Value {
	d := value.NewDict()
	for _, key := range c.Items(1) {
		d.Set(Hashable(key), c.Args[2])
	}
	return c.state.built(d)
}

func moveToEnd(c *Call) Value {
	d, key := c.Dict(0), c.Args[1]
	if !d.Ordered {
		c.WrongType(0, "an OrderedDict")
	}
	v := lookUp(d, key)
	d.Delete(key)
	rest := c.state.built(d.Copy()).(*value.Dict)
	if !c.Bool(2) {
		d.Clear()
	}
	d.Set(key, v)
	d.Update(rest)
	return nil
}

func dictMethods() Funcs {
	viewOf := func(part string) *Func { return Define("self", func(c *Call) Value { return &view{c.Dict(0), part} }) }
	return Funcs{
		"keys": viewOf("keys"), "values": viewOf("values"), "items": viewOf("items"),
		"copy":     Define("self", func(c *Call) Value { return c.state.built(c.Dict(0).Copy()) }),
		"fromkeys": Define("self, keys, value=None", fromKeys),
		"get": Define("self, key, default=None", func(c *Call) Value {
			if v, ok := c.Dict(0).Get(Hashable(c.Args[1])); ok {
				return v
			}
			return c.Args[2]
		}),
		"update": Define("self, *args, **kwargs", func(c *Call) Value {
			c.UpdateDict(c.Dict(0))
			return nil
		}),
		"clear": Define("self", func(c *Call) Value {
			c.Dict(0).Clear()
			return nil
		}),
		"setdefault": Define("self, key, default=None", func(c *Call) Value {
			d, key := c.Dict(0), Hashable(c.Args[1])
			if !d.Has(key) {
				d.Set(key, c.Args[2])
				c.state.grew(2, d.Len())
			}
			return d.At(key)
		}),
		"pop": Define("self, key, default=?", func(c *Call) Value {
			if v, ok := c.Dict(0).Delete(Hashable(c.Args[1])); ok {
				return v
			}
			if !c.Given(2) {
				Fail("there is no key %s", Repr(c.Args[1]))
			}
			return c.Args[2]
		}),
		"move_to_end": Define("self, key, last=True", moveToEnd),
		"popitem": Define("self, last=True", func(c *Call) Value {
			keys := c.Items(0)
			if len(keys) == 0 {
				Fail("popitem(): dictionary is empty")
			}
			if c.Bool(1) {
				keys = keys[len(keys)-1:]
			}
			v, _ := c.Dict(0).Delete(keys[0])
			return value.Tuple{keys[0], v}
		}),
	}
}

func setMethods() Funcs {
	self := func(c *Call) *value.Set { return c.Args[0].(*value.Set) }
	table := Funcs{
		"copy":       Define("self", func(c *Call) Value { return NewSet(c.Items(0)) }),
		"issubset":   Define("self, other", func(c *Call) Value { return isSubset(c.Items(0), c.Items(1)) }),
		"issuperset": Define("self, other", func(c *Call) Value { return isSubset(c.Items(1), c.Items(0)) }),
		"isdisjoint": Define("self, other", func(c *Call) Value { return !slices.ContainsFunc(c.Items(1), self(c).Has) }),
		"add": Define("self, item", func(c *Call) Value {
			self(c).Add(Hashable(c.Args[1]))
			c.state.grew(2, self(c).Len())
			return nil
		}),
		"discard": Define("self, item", func(c *Call) Value {
			self(c).Remove(Hashable(c.Args[1]))
			return nil
		}),
		"remove": Define("self, item", func(c *Call) Value {
			if !self(c).Remove(Hashable(c.Args[1])) {
				Fail("%s is not in the set", Repr(c.Args[1]))
			}
			return nil
		}),
		"clear": Define("self", func(c *Call) Value {
			*self(c) = value.Set{}
			return nil
		}),
		"pop": Define("self", func(c *Call) Value {
			if self(c).Len() == 0 {
				Fail("pop from an empty set")
			}
			first := c.Items(0)[0]
			self(c).Remove(first)
			return first
		}),
	}
	for _, operation := range []struct {
		name, inPlace string
		keep          func(inFirst, inSecond bool) bool
	}{
		{"union", "update", func(bool, bool) bool { return true }},
		{"intersection", "intersection_update", func(a, b bool) bool { return a && b }},
		{"difference", "difference_update", func(_, b bool) bool { return !b }},
		{"symmetric_difference", "symmetric_difference_update", func(a, b bool) bool { return a != b }},
	} {
		combine := func(c *Call) *value.Set {
			set := NewSet(c.Items(0))
			for _, arg := range c.Rest {
				other := NewSet(c.ItemsOf(arg))
				set = NewSet(slices.DeleteFunc(append(set.Items(), other.Items()...), func(item Value) bool {
					return !operation.keep(set.Has(item), other.Has(item))
				}))
				c.state.grew(set.Len(), set.Len())
			}
			return set
		}
		table[operation.name] = Define("self, *others", func(c *Call) Value { return combine(c) })
		table[operation.inPlace] = Define("self, *others", func(c *Call) Value {
			*self(c) = *combine(c)
			return nil
		})
	}
	return table
}
