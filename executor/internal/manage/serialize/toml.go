package serialize

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

type table struct {
	name string
	*value.Dict
}

// dumpTOML has the layout of Python's toml package: tables come level by level.
func dumpTOML(data value.Value) (string, error) {
	data, err := plain(data)
	if err != nil {
		return "", err
	}
	top, ok := data.(*value.Dict)
	if !ok {
		return "", errors.New("toml can only serialize dictionaries")
	}
	text, queue := tomlBody(table{"", top})
	for ; len(queue) > 0; queue = queue[1:] {
		body, inner := tomlBody(queue[0])
		if body != "" || inner == nil {
			if text != "" && !strings.HasSuffix(text, "\n\n") {
				text += "\n"
			}
			text += "[" + queue[0].name + "]\n" + body
		}
		queue = append(queue, inner...)
	}
	return text, nil
}

func isTable(v value.Value) bool {
	_, ok := v.(*value.Dict)
	return ok
}

// tomlBody returns a table's keys and arrays of tables, and the tables that it holds.
func tomlBody(t table) (text string, inner []table) {
	var keys, arrays strings.Builder
	for key, v := range t.All() {
		name := strings.TrimPrefix(t.name+"."+tomlKey(key), ".")
		items, _ := value.Items(v)
		switch {
		case isTable(v):
			inner = append(inner, table{name, v.(*value.Dict)})
		case len(items) > 0 && !slices.ContainsFunc(items, func(item value.Value) bool { return !isTable(item) }):
			for _, item := range items {
				arrays.WriteString(tomlArrayItem(table{name, item.(*value.Dict)}))
			}
		case v != nil:
			fmt.Fprintf(&keys, "%s = %s\n", tomlKey(key), tomlValue(v))
		}
	}
	return keys.String() + arrays.String(), inner
}

func tomlArrayItem(t table) string {
	body, queue := tomlBody(t)
	if strings.HasPrefix(body, "[") {
		body = "\n" + body
	} else {
		body += "\n"
	}
	for ; len(queue) > 0; queue = queue[1:] {
		text, inner := tomlBody(queue[0])
		if text != "" {
			body += "[" + queue[0].name + "]\n" + text
		}
		queue = append(queue, inner...)
	}
	return "[[" + t.name + "]]\n" + body
}

func tomlKey(key value.Value) string {
	name := value.Str(key)
	if name != "" && strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == "" {
		return name
	}
	return tomlValue(name)
}

func tomlValue(v value.Value) string {
	var parts []string
	switch v := v.(type) {
	case *value.List:
		for _, item := range v.Items {
			parts = append(parts, " "+tomlValue(item)+",")
		}
		return "[" + strings.Join(parts, "") + "]"
	case *value.Dict:
		for key, item := range v.All() {
			parts = append(parts, tomlKey(key)+" = "+tomlValue(item))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	case string, nil:
		quoted, _ := pyjson.Dump(value.Str(v), pyjson.Options{}) // Text always can be.
		return quoted
	}
	return strings.NewReplacer("e+0", "e+", "e-0", "e-").Replace(strings.ToLower(value.Str(v)))
}
