package serialize

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"pinch/internal/lang/textcodec"
	"pinch/internal/lang/value"
)

// A binary property list is the magic, its objects, a table of their offsets and a trailer. An object starts with a
// byte that has its kind and its length. Containers hold the numbers of other objects.
const (
	binaryPlistMagic = "bplist00"
	trailerBytes     = 32
	longLength       = 0x0f // The length follows, as an integer.
	maxPlistItems    = 1 << 20

	markFalse, markTrue = 0x08, 0x09

	kindInteger, kindReal, kindData, kindASCII, kindUTF16, kindArray, kindDict = 0x10, 0x20, 0x40, 0x50, 0x60, 0xa0, 0xd0
)

// widthFor returns the power of two of the bytes that a number needs.
func widthFor(n uint64) (power int) {
	for power < 3 && n>>(8<<power) != 0 {
		power++
	}
	return power
}

func appendNumber(out []byte, n uint64, power int) []byte {
	return append(out, binary.BigEndian.AppendUint64(nil, n)[8-1<<power:]...)
}

func appendInteger(out []byte, n uint64) []byte {
	return appendNumber(append(out, kindInteger|byte(widthFor(n))), n, widthFor(n))
}

func appendHead(out []byte, kind byte, length int) []byte {
	if length < longLength {
		return append(out, kind|byte(length))
	}
	return appendInteger(append(out, kind|longLength), uint64(length))
}

// plistObjects numbers objects as Python's plistlib does: parents first, and equal scalars once.
type plistObjects struct {
	all     []value.Value
	numbers map[value.Value]int
}

func childrenOf(data value.Value) []value.Value {
	d, isDict := data.(*value.Dict)
	if !isDict {
		items, _ := value.Items(data)
		return items
	}
	children := append([]value.Value(nil), d.Keys()...)
	for _, item := range d.All() {
		children = append(children, item)
	}
	return children
}

// identity lets a NaN find itself.
func identity(data value.Value) value.Value {
	if f, isFloat := data.(float64); isFloat {
		return math.Float64bits(f)
	}
	return data
}

func (p *plistObjects) add(data value.Value) {
	if _, known := p.numbers[identity(data)]; known {
		return
	}
	p.numbers[identity(data)], p.all = len(p.all), append(p.all, data)
	for _, child := range childrenOf(data) {
		p.add(child)
	}
}

func appendObject(out []byte, data value.Value) []byte {
	switch data := data.(type) {
	case bool:
		if data {
			return append(out, markTrue)
		}
		return append(out, markFalse)
	case int64:
		return appendInteger(out, uint64(data))
	case float64:
		return appendNumber(append(out, kindReal|3), math.Float64bits(data), 3)
	case value.Bytes:
		return append(appendHead(out, kindData, len(data)), data...)
	case string:
		if !strings.ContainsFunc(data, func(r rune) bool { return r > 0x7f }) {
			return append(appendHead(out, kindASCII, len(data)), data...)
		}
		units, _ := textcodec.Encode(data, "utf-16-be", "") // It has every character.
		return append(appendHead(out, kindUTF16, len(units)/2), units...)
	case *value.Dict:
		return appendHead(out, kindDict, data.Len())
	}
	return appendHead(out, kindArray, len(childrenOf(data)))
}

func dumpBinaryPlist(data value.Value) string {
	objects := plistObjects{numbers: map[value.Value]int{}}
	objects.add(data)
	count := uint64(len(objects.all))
	out := []byte(binaryPlistMagic)
	var offsets []uint64
	for _, object := range objects.all {
		offsets = append(offsets, uint64(len(out)))
		out = appendObject(out, object)
		for _, child := range childrenOf(object) {
			out = appendNumber(out, uint64(objects.numbers[identity(child)]), widthFor(count))
		}
	}
	table := uint64(len(out))
	for _, offset := range offsets {
		out = appendNumber(out, offset, widthFor(table))
	}
	out = append(out, 0, 0, 0, 0, 0, 0, 1<<widthFor(table), 1<<widthFor(count))
	for _, n := range []uint64{count, 0, table} {
		out = appendNumber(out, n, 3)
	}
	return string(out)
}

// A binaryPlist keeps its first error, after which it reads only zeros.
type binaryPlist struct {
	data                        string
	table, offsetSize, linkSize uint64
	itemsRead                   int
	err                         error
}

func (r *binaryPlist) bytes(at, size uint64) string {
	if r.err == nil && (at > uint64(len(r.data)) || size > uint64(len(r.data))-at) {
		r.err = errBadPlist
	}
	if r.err != nil {
		return ""
	}
	return r.data[at : at+size]
}

func (r *binaryPlist) number(at, size uint64) (n uint64) {
	for _, b := range []byte(r.bytes(at, size)) {
		n = n<<8 | uint64(b)
	}
	return n
}

func loadBinaryPlist(data string) (value.Value, error) {
	if len(data) < trailerBytes {
		return nil, errBadPlist
	}
	r, trailer := &binaryPlist{data: data}, uint64(len(data)-trailerBytes)
	r.offsetSize, r.linkSize, r.table = r.number(trailer+6, 1), r.number(trailer+7, 1), r.number(trailer+24, 8)
	top := r.object(r.number(trailer+16, 8), 0)
	return top, r.err
}

func (r *binaryPlist) object(number uint64, depth int) value.Value {
	r.itemsRead++
	if depth > value.MaxDepth || r.itemsRead > maxPlistItems {
		r.err = errBadPlist
	}
	at := r.number(r.table+number*r.offsetSize, r.offsetSize)
	mark := r.number(at, 1)
	kind, length := mark&0xf0, mark&0x0f
	at++
	switch {
	case r.err != nil:
		return nil
	case mark == markFalse || mark == markTrue:
		return mark == markTrue
	case kind == kindInteger && length <= 3:
		return int64(r.number(at, 1<<length))
	case kind == kindReal && length == 2:
		return float64(math.Float32frombits(uint32(r.number(at, 4))))
	case kind == kindReal && length == 3:
		return math.Float64frombits(r.number(at, 8))
	case length == longLength:
		size := uint64(1) << (r.number(at, 1) & 3)
		length, at = r.number(at+1, size), at+1+size
	}
	return r.sized(kind, at, length, depth)
}

func (r *binaryPlist) sized(kind, at, length uint64, depth int) value.Value {
	child := func(i uint64) value.Value { return r.object(r.number(at+i*r.linkSize, r.linkSize), depth+1) }
	switch kind {
	case kindData:
		return value.Bytes(r.bytes(at, length))
	case kindASCII:
		return r.bytes(at, length)
	case kindUTF16:
		text, _ := textcodec.Decode(r.bytes(at, 2*length), "utf-16-be") // Only an odd length fails.
		return text
	case kindArray:
		list := value.NewList()
		for i := uint64(0); i < length && r.err == nil; i++ {
			list.Append(child(i))
		}
		return list
	case kindDict:
		dict := value.NewDict()
		for i := uint64(0); i < length && r.err == nil; i++ {
			dict.Set(value.Str(child(i)), child(length+i))
		}
		return dict
	}
	r.err = fmt.Errorf("objects of the kind %#x in a property list, such as dates, are not supported by pinch", kind)
	return nil
}
