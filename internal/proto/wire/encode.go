package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"reflect"

	"pinch/internal/lang/value"
)

// A message is its fields in order, without names: numbers as varints, text and
// slices after their length, pointers after a byte that says whether they are
// set. Only a value.Value carries a type tag.
const (
	tagNone byte = iota
	tagFalse
	tagTrue
	tagInt
	tagBigInt
	tagFloat
	tagString
	tagBytes
	tagList
	tagTuple
	tagSet
	tagDict
	tagOrderedDict
)

var dictType = reflect.TypeFor[*value.Dict]()

type encoder struct {
	out []byte
	err error
	// spill, if set, takes out between two values once that is a block long. spilled counts what it has taken.
	spill   func([]byte) error
	spilled int
}

func (e *encoder) count(n int) { e.out = binary.AppendUvarint(e.out, uint64(n)) }

func (e *encoder) text(s string) {
	e.count(len(s))
	e.out = append(e.out, s...)
}

func (e *encoder) flag(b bool) {
	if b {
		e.count(1)
	} else {
		e.count(0)
	}
}

func (e *encoder) field(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		e.text(v.String())
	case kind == reflect.Bool:
		e.flag(v.Bool())
	case v.CanInt():
		e.out = binary.AppendVarint(e.out, v.Int())
	case v.CanUint():
		e.out = binary.AppendUvarint(e.out, v.Uint())
	case kind == reflect.Interface:
		e.value(v.Interface(), 0)
	case kind == reflect.Pointer:
		e.flag(!v.IsNil())
		if !v.IsNil() && v.Type() == dictType {
			e.value(v.Interface(), 0)
		} else if !v.IsNil() {
			e.field(v.Elem())
		}
	case kind == reflect.Slice:
		e.count(v.Len())
		for i := range v.Len() {
			e.field(v.Index(i))
		}
	default:
		for i := range v.NumField() {
			e.field(v.Field(i))
		}
	}
}

func (e *encoder) tag(t byte) { e.out = append(e.out, t) }

func (e *encoder) value(v value.Value, depth int) {
	if e.spill != nil && e.err == nil && len(e.out) >= blockBytes {
		e.err = e.spill(e.out)
		e.out, e.spilled = e.out[:0], e.spilled+len(e.out)
	}
	if depth > value.MaxDepth {
		e.err = value.ErrTooDeep
	} else if e.spilled+len(e.out) > MaxMessageBytes {
		e.err = ErrTooLarge
	}
	if e.err != nil {
		return
	}
	switch v := v.(type) {
	case nil:
		e.tag(tagNone)
	case bool:
		if v {
			e.tag(tagTrue)
		} else {
			e.tag(tagFalse)
		}
	case int64:
		e.out = binary.AppendVarint(append(e.out, tagInt), v)
	case *big.Int:
		e.tag(tagBigInt)
		e.text(v.Text(16))
	case float64:
		e.out = binary.AppendUvarint(append(e.out, tagFloat), math.Float64bits(v))
	case string:
		e.tag(tagString)
		e.text(v)
	case value.Bytes:
		e.tag(tagBytes)
		e.text(string(v))
	case *value.List:
		e.items(tagList, v.Items, depth)
	case value.Tuple:
		e.items(tagTuple, v, depth)
	case *value.Set:
		e.items(tagSet, v.Items(), depth)
	case *value.Dict:
		e.dict(v, depth)
	case value.Object:
		e.value(value.Str(v), depth)
	default:
		e.err = fmt.Errorf("a %T is not a value", v)
	}
}

func (e *encoder) items(tag byte, items []value.Value, depth int) {
	e.tag(tag)
	e.count(len(items))
	for _, item := range items {
		e.value(item, depth+1)
	}
}

func (e *encoder) dict(d *value.Dict, depth int) {
	if d != nil && d.Ordered {
		e.tag(tagOrderedDict)
	} else {
		e.tag(tagDict)
	}
	e.count(d.Len())
	for key, item := range d.All() {
		e.value(key, depth+1)
		e.value(item, depth+1)
	}
}
