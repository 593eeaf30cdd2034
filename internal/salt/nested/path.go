// Package nested looks into, matches and merges nested dicts and lists, by Salt's rules. It touches nothing.
package nested

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
	"pinch/internal/salt/cliarg"
)

// DefaultDelimiter separates the keys of a path. An empty delimiter stands for it.
const DefaultDelimiter = ":"

// Traverse is Salt's traverse_dict_and_list. key is a path such as "a:b:0", a
// list of keys, or one key that is not text.
func Traverse(data, key value.Value, delimiter string) (value.Value, bool) {
	if text, ok := key.(value.Hasher); ok {
		key = text.HashAs()
	}
	steps, isList := value.Items(key)
	if path, ok := key.(string); ok {
		for step := range strings.SplitSeq(path, cmp.Or(delimiter, DefaultDelimiter)) {
			steps = append(steps, step)
		}
	} else if !isList {
		steps = []value.Value{key}
	}
	for _, step := range steps {
		var found bool
		if data, found = child(data, step); !found {
			return nil, false
		}
	}
	return data, true
}

func child(parent, key value.Value) (value.Value, bool) {
	text, isText := key.(string)
	if d, ok := parent.(*value.Dict); ok {
		if v, found := d.Get(key); found || !isText || d.Len() == 0 {
			return v, found
		}
		// The path "ports:80" finds the integer key 80.
		return d.Get(cliarg.Typed(text))
	}
	items, ok := value.Items(parent)
	if !ok {
		return nil, false
	}
	if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
		key = n
	}
	// The keys of the dicts in a list come before its indexes.
	for _, item := range items {
		if d, ok := item.(*value.Dict); ok && d.Has(key) {
			return d.At(key), true
		}
	}
	index, ok := key.(int64)
	if index < 0 {
		index += int64(len(items))
	}
	if !ok || index < 0 || index >= int64(len(items)) {
		return nil, false
	}
	return items[index], true
}

// Path names a place in nested dicts that is to be written to.
type Path struct {
	Keys      string
	Delimiter string
	Ordered   bool // Whether the dicts made on the way are Ordered.
}

// parent makes each key but the last hold a dict, whatever it held before.
func (p Path) parent(d *value.Dict) (*value.Dict, string, error) {
	keys := strings.Split(p.Keys, cmp.Or(p.Delimiter, DefaultDelimiter))
	if len(keys) >= value.MaxDepth {
		return nil, "", value.ErrTooDeep
	}
	for _, key := range keys[:len(keys)-1] {
		if d.DictAt(key) == nil {
			d.Set(key, &value.Dict{Ordered: p.Ordered})
		}
		d = d.DictAt(key)
	}
	return d, keys[len(keys)-1], nil
}

// reach returns what is at p, after putting empty there in place of None or nothing.
func reach[T any](p Path, d *value.Dict, empty T, verb string) (T, error) {
	parent, key, err := p.parent(d)
	if err != nil {
		return empty, err
	}
	if parent.At(key) == nil {
		parent.Set(key, empty)
	}
	found, ok := parent.At(key).(T)
	if !ok {
		return empty, fmt.Errorf("The last key contains a <class '%s'>, which cannot %s.", value.TypeName(parent.At(key)), verb)
	}
	return found, nil
}

// Set is set_dict_key_value.
func (p Path) Set(d *value.Dict, v value.Value) error {
	parent, key, err := p.parent(d)
	if err == nil {
		parent.Set(key, v)
	}
	return err
}

// Append is append_dict_key_value.
func (p Path) Append(d *value.Dict, v value.Value) error {
	list, err := reach(p, d, value.NewList(), "append")
	list.Append(v)
	return err
}

// Extend is extend_dict_key_value.
func (p Path) Extend(d *value.Dict, v value.Value) error {
	list, err := reach(p, d, value.NewList(), "extend")
	if err != nil {
		return err
	}
	items, ok := value.Iterate(v)
	if !ok {
		return fmt.Errorf("Cannot extend <class 'list'> with a <class '%s'>.", value.TypeName(v))
	}
	list.Append(slices.Collect(items)...)
	return nil
}

// Update is update_dict_key_value. v is a dict or a list of pairs.
func (p Path) Update(d *value.Dict, v value.Value) error {
	target, err := reach(p, d, &value.Dict{Ordered: p.Ordered}, "update")
	if err != nil {
		return err
	}
	if other, ok := v.(*value.Dict); ok {
		target.Update(other)
		return nil
	}
	pairs, ok := value.Items(v)
	for _, item := range pairs {
		pair, _ := value.Items(item)
		if ok = len(pair) == 2 && value.CheckHashable(pair[0]) == nil; !ok {
			break
		}
		target.Set(pair[0], pair[1])
	}
	if !ok {
		return fmt.Errorf("Cannot update <class 'dict'> with a <class '%s'>.", value.TypeName(v))
	}
	return nil
}
