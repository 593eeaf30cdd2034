package saltjinja

import (
	"slices"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

// isMutable tells the types that are not Hashable to Python. Salt's set
// filters keep the order of those, and make a set of anything else.
func isMutable(v Value) bool {
	switch v.(type) {
	case *value.List, *value.Dict, *value.Set:
		return true
	}
	switch value.TypeName(v) {
	case "dict_keys", "dict_items", "odict_keys", "odict_items":
		return true
	}
	return false
}

func listFilters() jinja.Funcs {
	return jinja.Funcs{
		"sequence": jinja.Define("data", func(c *jinja.Call) Value {
			switch c.Args[0].(type) {
			case *value.List, value.Tuple, *value.Set, *value.Dict:
				return c.Args[0]
			}
			return value.ListOf(c.Args[0])
		}),
		"is_list": jinja.Define("value", func(c *jinja.Call) Value {
			_, ok := c.Args[0].(*value.List)
			return ok
		}),
		"is_iter": jinja.Define("thing", func(c *jinja.Call) Value { return isCollection(c.Args[0]) }),
		"unique": jinja.Define("values", func(c *jinja.Call) Value {
			if isMutable(c.Args[0]) {
				return distinct(c, c.Items(0))
			}
			return setOf(c.Items(0))
		}),
		"min": extreme(-1), "max": extreme(1),
		"avg": jinja.Define("lst", average),

		"union":                setFilter(func(bool, bool) bool { return true }),
		"intersect":            setFilter(func(a, b bool) bool { return a && b }),
		"difference":           setFilter(func(_, b bool) bool { return !b }),
		"symmetric_difference": setFilter(func(a, b bool) bool { return a != b }),

		"flatten": jinja.Define("data, levels=None, preserve_nulls=False", func(c *jinja.Call) Value {
			levels := value.MaxDepth
			if c.Args[1] != nil {
				levels = c.Int(1)
			}
			return flatten(c, nil, jinja.Bounded(c.Args[0]), min(levels, value.MaxDepth))
		}),
		"exactly_n_true":   jinja.Define("iterable, amount=1", func(c *jinja.Call) Value { return countTrue(c) == c.Int(1) }),
		"exactly_one_true": jinja.Define("iterable", func(c *jinja.Call) Value { return countTrue(c) == 1 }),
		"substring_in_list": jinja.Define("string_to_search_for, list_to_search", func(c *jinja.Call) Value {
			return slices.ContainsFunc(c.Items(1), func(item Value) bool { return c.Contains(item, c.Args[0]) })
		}),
		"sorted_ignorecase": jinja.Define("to_sort", func(c *jinja.Call) Value {
			return c.SortBy(c.Items(0), false, func(item Value) Value {
				text, ok := jinja.Text(item)
				if !ok {
					c.WrongType(0, "a list of strings")
				}
				return jinja.Lower(text)
			})
		}),
		"compare_lists": jinja.Define("old, new", func(c *jinja.Call) Value {
			changes := value.NewDict()
			for i, side := range []string{"new", "old"} {
				if only := slices.DeleteFunc(c.Items(1-i), func(item Value) bool { return c.Contains(c.Args[i], item) }); len(only) > 0 {
					changes.Set(side, only)
				}
			}
			return changes
		}),
	}
}

func isCollection(v Value) bool {
	_, isText := jinja.Text(v)
	return !isText && jinja.IsIterable(v)
}

// setOf puts integers in the order in which Python's set holds small ones.
func setOf(items []Value) *value.Set {
	if !slices.ContainsFunc(items, func(item Value) bool { return value.TypeName(item) != "int" }) {
		jinja.Raise(value.Sort(items))
	}
	return jinja.NewSet(items)
}

func distinct(c *jinja.Call, items []Value) []Value {
	seen, unhashable := value.SetOf(), value.NewList()
	return slices.DeleteFunc(items, func(item Value) bool {
		if value.CheckHashable(jinja.Bounded(item)) == nil {
			defer seen.Add(item)
			return seen.Has(item)
		}
		c.Step()
		defer unhashable.Append(item)
		return c.Contains(unhashable, item)
	})
}

func setFilter(keep func(inFirst, inSecond bool) bool) *jinja.Func {
	return jinja.Define("lst1, lst2", func(c *jinja.Call) Value {
		first, second := value.Tuple(c.Items(0)), value.Tuple(c.Items(1))
		kept := distinct(c, slices.Concat(first, second))
		ordered, other := isMutable(c.Args[0]) || isMutable(c.Args[1]), Value(second)
		if _, isText := jinja.Text(c.Args[1]); isText && ordered {
			other = c.Args[1] // Salt asks "item in text", which finds any substring.
		}
		kept = slices.DeleteFunc(kept, func(item Value) bool {
			c.Step()
			return !keep(c.Contains(first, item), c.Contains(other, item))
		})
		if ordered {
			return kept
		}
		return setOf(kept)
	})
}

// extreme is Python's min or max, which unlike Jinja's mind the case of letters.
func extreme(sign int) *jinja.Func {
	return jinja.Define("obj", func(c *jinja.Call) Value {
		items := c.Items(0)
		jinja.Bounded(value.Tuple(items))
		if len(items) == 0 {
			jinja.Fail("min and max need a sequence that is not empty")
		}
		return slices.MaxFunc(items, func(a, b Value) int { return sign * jinja.Must(value.Compare(a, b)) })
	})
}

func average(c *jinja.Call) Value {
	if f, ok := jinja.ToFloat(c.Args[0]); ok {
		return f
	}
	total, items := Value(int64(0)), c.Items(0)
	for _, item := range items {
		total = jinja.Operate("+", total, item)
	}
	return jinja.Operate("/", total, int64(len(items)))
}

func flatten(c *jinja.Call, into []Value, data Value, levels int) []Value {
	for _, item := range c.ItemsOf(data) {
		switch {
		case !c.Bool(2) && value.Contains([]Value{nil, "None", "null"}, item):
		case levels > 0 && isCollection(item):
			into = flatten(c, into, item, levels-1)
		default:
			into = append(into, item)
			jinja.CheckItems(int64(len(into)))
		}
	}
	return into
}

func countTrue(c *jinja.Call) int {
	return len(slices.DeleteFunc(c.Items(0), func(item Value) bool { return !value.Truth(item) }))
}
