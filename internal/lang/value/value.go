// Package value is the one data model of pinch. Templates, YAML, arguments, the wire and the outputters all
// use it, and it behaves as Python's built-in types do. It touches nothing.
//
// A Value holds one of:
//
//	nil       None
//	bool      bool
//	int64     int
//	*big.Int  int, only when it does not fit an int64
//	float64   float
//	string    str; it may hold bytes that are not UTF-8, which pass through
//	Bytes     bytes
//	*List     list, shared by reference
//	Tuple     tuple
//	*Dict     dict, in insertion order and shared by reference
//	*Set      set, in insertion order
//	Object    anything else, such as a macro or a date
package value

import (
	"fmt"
	"iter"
	"math/big"
	"slices"
)

// Value is a Python value. See the package comment for the types that it may hold.
type Value = any

// MaxDepth is the deepest nesting that code walking a Value follows. A Go stack
// overflow cannot be recovered, and a template can build a list that holds itself.
const MaxDepth = 400

// ErrTooDeep reports a value that is nested past MaxDepth or holds itself.
var ErrTooDeep = fmt.Errorf("data is nested more than %d levels deep, or contains itself", MaxDepth)

// Bytes is Python's bytes.
type Bytes string

// Tuple is Python's tuple. It is never changed once built.
type Tuple []Value

// List is Python's list.
type List struct {
	Items []Value
	// Aggregate marks what the renderer yamlex read with the tag !aggregate.
	Aggregate bool
}

// Object is a value of a type that this package does not know. It may add the
// abilities Stringer (from fmt), Truther, Equaler and Iterable.
type Object interface {
	// TypeName is the name of the Python type, for messages.
	TypeName() string
	// Repr is what Python's repr() gives.
	Repr() string
}

// Truther is an Object that can be false.
type Truther interface{ Truth() bool }

// Equaler is an Object that compares by more than identity.
type Equaler interface{ Equal(other Value) bool }

// Iterable is an Object that a loop can walk.
type Iterable interface{ Iter() iter.Seq[Value] }

// ListOf builds a list, converting each item with From.
func ListOf[T any](items ...T) *List {
	l := &List{Items: make([]Value, len(items))}
	for i, item := range items {
		l.Items[i] = From(item)
	}
	return l
}

// NewList returns an empty list.
func NewList() *List { return &List{} }

// Append adds items, converting each with From.
func (l *List) Append(items ...Value) {
	for _, item := range items {
		l.Items = append(l.Items, From(item))
	}
}

// Len returns the number of items. A nil list is empty.
func (l *List) Len() int {
	if l == nil {
		return 0
	}
	return len(l.Items)
}

// Int returns n in its one valid form: an int64 when it fits.
func Int(n *big.Int) Value {
	if n.IsInt64() {
		return n.Int64()
	}
	return n
}

// TypeName returns the name of v's Python type.
func TypeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int64, *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case Bytes:
		return "bytes"
	case *List:
		return "list"
	case Tuple:
		return "tuple"
	case *Dict:
		return "dict"
	case *Set:
		return "set"
	case Object:
		return v.TypeName()
	}
	return fmt.Sprintf("%T", v)
}

// Truth is Python's bool(v).
func Truth(v Value) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case int64:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case Bytes:
		return v != ""
	case *List:
		return v.Len() > 0
	case Tuple:
		return len(v) > 0
	case *Dict:
		return v.Len() > 0
	case *Set:
		return v.Len() > 0
	case Truther:
		return v.Truth()
	}
	return true
}

// Items returns the items of a list or a tuple, without copying them.
func Items(v Value) ([]Value, bool) {
	switch v := v.(type) {
	case *List:
		return v.Items, true
	case Tuple:
		return v, true
	}
	return nil, false
}

// OneOrMany reads an argument that users write as one item or as a list of
// them. None gives no items.
func OneOrMany(v Value) []Value {
	if items, ok := Items(v); ok || v == nil {
		return items
	}
	return []Value{v}
}

// Iterate is Python's iter(v): a string gives its characters and a dict its keys.
func Iterate(v Value) (iter.Seq[Value], bool) {
	switch v := v.(type) {
	case *List:
		return func(yield func(Value) bool) {
			// The length is read each time round: a loop sees what it appends.
			for i := 0; i < len(v.Items) && yield(v.Items[i]); i++ { //nolint:revive // The condition does the work.
			}
		}, true
	case Tuple:
		return slices.Values(v), true
	case *Dict:
		return slices.Values(v.Keys()), true
	case *Set:
		return slices.Values(v.Items()), true
	case string:
		return func(yield func(Value) bool) {
			for char := range Chars(v) {
				if !yield(char) {
					return
				}
			}
		}, true
	case Bytes:
		return func(yield func(Value) bool) {
			for i := range len(v) {
				if !yield(int64(v[i])) {
					return
				}
			}
		}, true
	case Iterable:
		return v.Iter(), true
	}
	return nil, false
}
