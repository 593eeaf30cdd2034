package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"

	"pinch/internal/lang/value"
)

const (
	// A message may hold one item for each bytesPerItem of its size limit. An item
	// of one byte on the wire takes many in memory, so the size alone would not do.
	bytesPerItem = 64
	// roomyDict is the most entries that room is made for before they have arrived.
	roomyDict = 16
	// maxIntDigits bounds a big integer, since printing one takes quadratic time.
	maxIntDigits = 1 << 14
)

var errMalformed = errors.New("malformed message")

type decoder struct {
	in              []byte
	items, maxItems int
	err             error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.in = nil
}

func (d *decoder) uvarint() uint64 {
	n, size := binary.Uvarint(d.in)
	if size <= 0 {
		d.fail(errMalformed)
		return 0
	}
	d.in = d.in[size:]
	return n
}

func (d *decoder) varint() int64 {
	n := d.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// length reads a number of things that take at least one byte each.
func (d *decoder) length() int {
	n := d.uvarint()
	if n > uint64(len(d.in)) {
		d.fail(errMalformed)
		return 0
	}
	return int(n)
}

func (d *decoder) count() int {
	n := d.length()
	d.items += n
	if d.items > d.maxItems {
		d.fail(fmt.Errorf("a message holds more than the limit of %d items", d.maxItems))
		return 0
	}
	return n
}

func (d *decoder) text() string {
	n := d.length()
	s := string(d.in[:n])
	d.in = d.in[n:]
	return s
}

func (d *decoder) field(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(d.text())
	case kind == reflect.Bool:
		v.SetBool(d.uvarint() != 0)
	case v.CanInt():
		n := d.varint()
		if v.OverflowInt(n) {
			d.fail(errMalformed)
		}
		v.SetInt(n)
	case v.CanUint():
		v.SetUint(d.uvarint())
	case kind == reflect.Interface:
		if x := d.value(0); x != nil {
			v.Set(reflect.ValueOf(x))
		}
	case kind == reflect.Pointer:
		d.pointer(v)
	case kind == reflect.Slice:
		if n := d.count(); n > 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			d.field(v.Index(i))
		}
	default:
		for i := range v.NumField() {
			d.field(v.Field(i))
		}
	}
}

func (d *decoder) pointer(v reflect.Value) {
	if d.uvarint() == 0 {
		return
	}
	if v.Type() != dictType {
		v.Set(reflect.New(v.Type().Elem()))
		d.field(v.Elem())
	} else if dict, ok := d.value(0).(*value.Dict); ok {
		v.Set(reflect.ValueOf(dict))
	} else {
		d.fail(errMalformed)
	}
}

func (d *decoder) value(depth int) value.Value {
	if depth > value.MaxDepth {
		d.fail(value.ErrTooDeep)
	}
	switch tag := byte(min(d.uvarint(), math.MaxUint8)); tag {
	case tagNone:
		return nil
	case tagFalse, tagTrue:
		return tag == tagTrue
	case tagInt:
		return d.varint()
	case tagBigInt:
		if digits := d.text(); len(digits) <= maxIntDigits {
			if n, ok := new(big.Int).SetString(digits, 16); ok {
				return value.Int(n)
			}
		}
	case tagFloat:
		return math.Float64frombits(d.uvarint())
	case tagString:
		return d.text()
	case tagBytes:
		return value.Bytes(d.text())
	case tagList:
		return &value.List{Items: d.values(depth, d.value)}
	case tagTuple:
		return value.Tuple(d.values(depth, d.value))
	case tagSet:
		return value.SetOf(d.values(depth, d.key)...)
	case tagDict, tagOrderedDict:
		n := d.count()
		dict := value.NewDictFor(min(n, roomyDict))
		for dict.Ordered = tag == tagOrderedDict; n > 0 && d.err == nil; n-- {
			dict.Set(d.key(depth+1), d.value(depth+1))
		}
		return dict
	}
	d.fail(errMalformed)
	return nil
}

func (d *decoder) values(depth int, read func(depth int) value.Value) []value.Value {
	items := make([]value.Value, d.count())
	for i := range items {
		items[i] = read(depth + 1)
	}
	return items
}

func (d *decoder) key(depth int) value.Value {
	// Hashing a tuple copies its text once for each level, so keys stay shallow.
	const maxKeyDepth = 4
	key := d.value(max(depth, value.MaxDepth-maxKeyDepth))
	if err := value.CheckHashable(key); err != nil {
		d.fail(err)
		return nil
	}
	return key
}

func decode(data []byte, message any, limit int) error {
	d := decoder{in: data, maxItems: limit / bytesPerItem}
	d.field(reflect.ValueOf(message).Elem())
	if len(d.in) > 0 {
		return errMalformed
	}
	return d.err
}
