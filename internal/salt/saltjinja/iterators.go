package saltjinja

import (
	"slices"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

// iteratorFilters are those of Python's itertools.
func iteratorFilters() jinja.Funcs {
	return jinja.Funcs{
		"zip": jinja.Define("*iterables", func(c *jinja.Call) Value { return zip(c, slices.Min, nil) }),
		"zip_longest": jinja.Define("*iterables, **kwargs", func(c *jinja.Call) Value {
			return zip(c, slices.Max, onlyKeyword(c, "fillvalue", nil))
		}),
		"compress": jinja.Define("data, selectors", func(c *jinja.Call) Value {
			var kept []Value
			items, selectors := c.Items(0), c.Items(1)
			for i := range min(len(items), len(selectors)) {
				if value.Truth(selectors[i]) {
					kept = append(kept, items[i])
				}
			}
			return jinja.Generator(kept)
		}),
		"product": jinja.Define("*iterables, **kwargs", func(c *jinja.Call) Value {
			pools := jinja.Operate("*", value.Tuple(itemsOfEach(c)), onlyKeyword(c, "repeat", int64(1))).(value.Tuple)
			return choose(c, pools, func([]int, int) bool { return true })
		}),
		"permutations":                  choices(func(taken []int, i int) bool { return !slices.Contains(taken, i) }),
		"combinations":                  choices(func(taken []int, i int) bool { return len(taken) == 0 || i > taken[len(taken)-1] }),
		"combinations_with_replacement": choices(func(taken []int, i int) bool { return len(taken) == 0 || i >= taken[len(taken)-1] }),
	}
}

func onlyKeyword(c *jinja.Call, name string, fallback Value) Value {
	for key, v := range c.Keywords.All() {
		fallback = v
		if key != name {
			jinja.Fail("unexpected keyword argument '%s'", key)
		}
	}
	return fallback
}

// itemsOfEach returns a tuple for each argument.
func itemsOfEach(c *jinja.Call) []Value {
	pools := make([]Value, len(c.Rest))
	for i, arg := range c.Rest {
		pools[i] = value.Tuple(c.ItemsOf(arg))
	}
	return pools
}

func zip(c *jinja.Call, length func([]int) int, fill Value) Value {
	pools := itemsOfEach(c)
	lengths := make([]int, len(pools))
	for i, pool := range pools {
		lengths[i] = jinja.Len(pool)
	}
	rows := make([]Value, length(lengths))
	jinja.CheckItems(int64(len(rows)) * int64(len(pools)))
	for n := range rows {
		row := make(value.Tuple, len(pools))
		for i, pool := range pools {
			row[i] = fill
			if n < lengths[i] {
				row[i] = pool.(value.Tuple)[n]
			}
		}
		c.Step()
		rows[n] = row
	}
	return jinja.Generator(rows)
}

func choices(allowed func(taken []int, i int) bool) *jinja.Func {
	return jinja.Define("iterable, r=None", func(c *jinja.Call) Value {
		items := c.Items(0)
		size := len(items)
		if c.Args[1] != nil {
			size = c.Int(1)
		}
		return choose(c, jinja.Operate("*", value.Tuple{value.Tuple(items)}, int64(size)).(value.Tuple), allowed)
	})
}

// choose lists the ways to take one item from each pool, given the positions taken so far.
func choose(c *jinja.Call, pools []Value, allowed func(taken []int, i int) bool) Value {
	if len(pools) > value.MaxDepth {
		jinja.Fail("a combination is longer than the limit of %d items", value.MaxDepth)
	}
	var rows []Value
	var extend func(taken []int, row value.Tuple)
	extend = func(taken []int, row value.Tuple) {
		if len(taken) == len(pools) {
			rows = append(rows, slices.Clone(row))
			jinja.CheckItems(int64(len(rows) * len(row)))
			return
		}
		for i, item := range pools[len(taken)].(value.Tuple) {
			c.Step()
			if allowed(taken, i) {
				extend(append(taken, i), append(row, item))
			}
		}
	}
	extend(nil, nil)
	return jinja.Generator(rows)
}
