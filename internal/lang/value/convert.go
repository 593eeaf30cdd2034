package value

import (
	"fmt"
	"math/big"
	"reflect"
	"strings"

	"pinch/internal/base/sorting"
)

// From turns an ordinary Go value into a Value: any integer, string or bool
// type, []byte, a slice, or a map with string keys, which come out sorted. A
// Value is returned as it is, but a nil *Dict or *List becomes an empty one.
// Any other type is a mistake in the calling code, and panics.
func From(x any) Value {
	switch v := x.(type) {
	case nil, string, bool, int64, float64, Bytes, Tuple, *Set:
		return x
	case *Dict:
		if v == nil {
			return NewDict()
		}
		return x
	case *List:
		if v == nil {
			return NewList()
		}
		return x
	case int:
		return int64(v)
	case *big.Int:
		return Int(v)
	case []byte:
		return Bytes(v)
	case Object:
		return x
	}
	return fromReflected(reflect.ValueOf(x))
}

func fromReflected(v reflect.Value) Value {
	switch kind := v.Kind(); {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return Int(new(big.Int).SetUint64(v.Uint()))
	case v.CanFloat():
		return v.Float()
	case kind == reflect.String:
		return v.String()
	case kind == reflect.Bool:
		return v.Bool()
	case kind == reflect.Slice:
		l := &List{Items: make([]Value, v.Len())}
		for i := range l.Items {
			l.Items[i] = From(v.Index(i).Interface())
		}
		return l
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		keys := v.MapKeys()
		sorting.Stable(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
		d := NewDict()
		for _, key := range keys {
			d.Set(key.String(), v.MapIndex(key).Interface())
		}
		return d
	}
	panic(fmt.Sprintf("value: no Python value for a %s", v.Type()))
}

// DeepCopy is Python's copy.deepcopy: what is shared within v is shared within
// the copy. Levels past MaxDepth are not copied.
func DeepCopy[T any](v T) T {
	c, _ := copier{}.copy(v, 0).(T)
	return c
}

type copier map[Value]Value

func (seen copier) copy(v Value, depth int) Value {
	if depth > MaxDepth {
		return v
	}
	switch x := v.(type) {
	case Tuple:
		return Tuple(seen.items(x, depth))
	case *Set:
		return SetOf(x.Items()...)
	case *List:
		if c, ok := seen[v]; ok {
			return c
		}
		c := &List{Aggregate: x.Aggregate}
		seen[v] = c
		c.Items = seen.items(x.Items, depth)
		return c
	case *Dict:
		if c, ok := seen[v]; ok {
			return c
		}
		c := x.Copy()
		seen[v] = c
		for i := range c.entries {
			c.entries[i].value = seen.copy(c.entries[i].value, depth+1)
		}
		return c
	}
	return v
}

func (seen copier) items(items []Value, depth int) []Value {
	c := make([]Value, len(items))
	for i, item := range items {
		c[i] = seen.copy(item, depth+1)
	}
	return c
}

// TextOrNone returns None for an empty text.
func TextOrNone(text string) Value {
	if text == "" {
		return nil
	}
	return text
}

// Strings returns str() of each item.
func Strings(items []Value) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = Str(item)
	}
	return texts
}

// Args are the arguments of a call.
type Args struct {
	Positional []Value
	Keywords   *Dict // May be nil.
}

// ArgsOf builds positional arguments, converting each with From.
func ArgsOf(positional ...Value) Args {
	return Args{Positional: ListOf(positional...).Items}
}

// With returns a copy of a with one more keyword argument.
func (a Args) With(name string, v Value) Args {
	a.Keywords = a.Keywords.Copy()
	a.Keywords.Set(name, v)
	return a
}
