package saltjinja

import (
	"strings"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/jmespath"
	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
)

func dictFilters() jinja.Funcs {
	// Whatever their names say, all four of these turn strings into bytes.
	dict := jinja.Define("data", func(c *jinja.Call) Value { return toBytes(jinja.Bounded(c.Dict(0))) })
	list := jinja.Define("data", func(c *jinja.Call) Value { return toBytes(jinja.Bounded(value.Tuple(c.Items(0)))) })
	return jinja.Funcs{
		"json_encode_dict": dict, "json_decode_dict": dict, "json_encode_list": list, "json_decode_list": list,

		"set_dict_key_value":    pathFilter(nested.Path.Set),
		"update_dict_key_value": pathFilter(nested.Path.Update),
		"append_dict_key_value": pathFilter(nested.Path.Append),
		"extend_dict_key_value": pathFilter(nested.Path.Extend),
		"traverse": jinja.Define("data, key, default=None, delimiter=':'", func(c *jinja.Call) Value {
			for _, arg := range c.Args[:2] {
				if jinja.IsUndefined(arg) {
					jinja.Str(arg) // Fails, and names what is missing.
				}
			}
			if v, ok := nested.Traverse(c.Args[0], plain(c, c.Args[1]), c.Text(3)); ok {
				return v
			}
			return c.Args[2]
		}),
		"to_entries":    jinja.Define("data", toEntries),
		"from_entries":  jinja.Define("entries", fromEntries),
		"compare_dicts": jinja.Define("old, new", compareDicts),
		"mysql_to_dict": jinja.Define("data, key", mysqlToDict),
		"json_query": jinja.Define("data, expr", func(c *jinja.Call) Value {
			if jinja.IsUndefined(c.Args[0]) {
				c.WrongType(0, "data")
			}
			return jinja.Bounded(jinja.Must(jmespath.Search(c.Text(1), jinja.Bounded(c.Args[0]))))
		}),
	}
}

func pathFilter(change func(nested.Path, *value.Dict, Value) error) *jinja.Func {
	return jinja.Define("in_dict, keys, value, delimiter=':', ordered_dict=False", func(c *jinja.Call) Value {
		jinja.CheckItems(int64(len(c.Text(1))))
		jinja.Raise(change(nested.Path{Keys: c.Text(1), Delimiter: c.Text(3), Ordered: c.Bool(4)}, c.Dict(0), c.Args[2]))
		return jinja.Bounded(c.Args[0])
	})
}

func toBytes(v Value) Value {
	if text, ok := jinja.Text(v); ok {
		return value.Bytes(text)
	}
	if items, ok := value.Items(v); ok {
		list := value.NewList()
		for _, item := range items {
			list.Append(toBytes(item))
		}
		return list
	}
	dict, ok := v.(*value.Dict)
	if !ok {
		return v
	}
	encoded := value.NewDict()
	for key, item := range dict.All() {
		encoded.Set(jinja.Hashable(toBytes(key)), toBytes(item))
	}
	return encoded
}

func toEntries(c *jinja.Call) Value {
	dict, isDict := c.Args[0].(*value.Dict)
	if _, isList := c.Args[0].(*value.List); !isDict && !isList {
		c.WrongType(0, "a dict or a list")
	}
	entries := c.Items(0)
	for i, item := range entries {
		entries[i] = value.DictOf("key", i, "value", item)
		if isDict {
			entries[i] = value.DictOf("key", item, "value", dict.At(item))
		}
	}
	return entries
}

// fromEntries takes each key from "key" or else "name", in any case.
func fromEntries(c *jinja.Call) Value {
	result := value.NewDict()
	for _, item := range c.Items(0) {
		entry, ok := item.(*value.Dict)
		if !ok {
			c.WrongType(0, "a list of dicts")
		}
		fields := map[string]Value{}
		for name, v := range entry.All() {
			fields[strings.ToLower(value.Str(name))] = v
		}
		for _, name := range []string{"key", "name"} {
			if value.Truth(fields[name]) {
				result.Set(jinja.Hashable(fields[name]), fields["value"])
				break
			}
		}
	}
	return result
}

func compareDicts(c *jinja.Call) Value {
	before, after, changes := c.Dict(0), c.Dict(1), value.NewDict()
	for key, v := range jinja.Bounded(after).(*value.Dict).All() {
		if old, ok := before.Get(key); !ok {
			changes.Set(key, value.DictOf("old", "", "new", v))
		} else if !value.Equal(old, v) {
			changes.Set(key, value.DictOf("old", old, "new", v))
		}
	}
	for key, old := range before.All() {
		if !after.Has(key) {
			changes.Set(key, value.DictOf("new", "", "old", old))
		}
	}
	return changes
}

// mysqlToDict reads the lines of a table as the mysql client draws it.
func mysqlToDict(c *jinja.Call) Value {
	var headings []string
	rows := value.NewDict()
	for _, line := range value.Strings(c.Items(0)) {
		cells := strings.Split(line, "|")
		if line == "" || line[0] == '+' {
			continue
		}
		if len(headings) < 2 {
			headings = cells
			continue
		}
		row := value.NewDict()
		for i := 1; i < min(len(headings)-1, len(cells)); i++ {
			row.Set(strings.TrimSpace(headings[i]), toNumber(strings.TrimSpace(cells[i])))
		}
		if !row.Has(c.Args[1]) {
			jinja.Fail("mysql_to_dict(): a row has no column %s", jinja.Repr(c.Args[1]))
		}
		rows.Set(row.At(c.Args[1]), row)
	}
	return rows
}
