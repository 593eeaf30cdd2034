package yaml

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"pinch/internal/lang/value"
)

// A node is a value made ready for the emitter.
type node struct {
	tag, text   string
	style       byte // 0 for plain.
	*collection      // Nil for a scalar. An alias shares it.
}

type collection struct {
	isMapping, flow, written bool
	children                 []node // Of a mapping: key, value, key, value.
	anchor                   string
}

type representer struct {
	Options
	seen           map[any]*collection
	anchors, bytes int
	nodes          []node // The children of all collections are cut from this.
}

// Formulas write their whole map into a log call in each SLS, and fresh memory is most of what that costs.
var representers = sync.Pool{New: func() any { return &representer{seen: map[any]*collection{}} }}

// release hands r on to the next Dump. Its nodes must be out of use.
func (r *representer) release() {
	clear(r.seen)
	clear(r.nodes)
	*r = representer{seen: r.seen, nodes: r.nodes[:0]}
	representers.Put(r)
}

func (r *representer) newNodes(n int) []node {
	if len(r.nodes)+n > cap(r.nodes) {
		r.nodes = make([]node, 0, max(n, 2*cap(r.nodes)))
	}
	r.nodes = r.nodes[:len(r.nodes)+n]
	return r.nodes[len(r.nodes)-n:]
}

type tupleIdentity struct {
	first  *value.Value
	length int
}

func (r *representer) represent(v value.Value, depth int) (node, error) {
	if depth > value.MaxDepth {
		return node{}, value.ErrTooDeep
	}
	switch x := v.(type) {
	case nil:
		return r.scalar(tagNull, "null")
	case bool:
		return r.scalar(tagBool, strconv.FormatBool(x))
	case int64, *big.Int:
		return r.scalar(tagInt, value.Repr(x))
	case float64:
		return r.scalar(tagFloat, formatFloat(x))
	case string:
		if !utf8.ValidString(x) {
			return r.binary(x)
		}
		return r.scalar(tagString, x)
	case value.Bytes:
		return r.binary(string(x))
	case *value.List:
		return r.collection(v, x.Items, nil, depth)
	case value.Tuple:
		var identity any = new(int)
		if len(x) > 0 {
			identity = tupleIdentity{&x[0], len(x)}
		}
		return r.collection(identity, x, nil, depth)
	case *value.Dict:
		if x == nil {
			x = value.NewDict()
		}
		return r.collection(v, nil, x, depth)
	case *value.Set:
		members := value.NewDict()
		for _, item := range x.Items() {
			members.Set(item, nil)
		}
		n, err := r.collection(v, nil, members, depth)
		n.tag = "!!set"
		return n, err
	case value.Hasher:
		// Salt's dumper goes by exact type, so to it even a kind of string is unknown.
		if !r.UnknownAsNull {
			return r.represent(x.HashAs(), depth+1)
		}
	}
	switch name := value.TypeName(v); {
	case name == "date" || name == "datetime":
		return r.scalar(tagTime, value.Str(v))
	case r.UnknownAsNull:
		return r.scalar(tagNull, "NULL")
	default:
		return node{}, fmt.Errorf("cannot represent a %s in YAML", name)
	}
}

func (r *representer) scalar(tag, text string) (node, error) {
	r.bytes += len(text)
	if r.bytes > MaxDumpBytes {
		return node{}, errTooLong()
	}
	n := node{tag: tag, text: text}
	if len(r.DefaultStyle) == 1 && strings.Contains(`'"|>`, r.DefaultStyle) {
		n.style = r.DefaultStyle[0]
	}
	return n, nil
}

func (r *representer) binary(data string) (node, error) {
	const bytesPerLine = 57
	var b strings.Builder
	for chunk := range slices.Chunk([]byte(data), bytesPerLine) {
		b.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
	}
	n, err := r.scalar(tagBinary, b.String())
	if err == nil {
		n.style = '|'
	}
	return n, err
}

func (r *representer) keys(d *value.Dict) []value.Value {
	keys := d.Keys()
	sorted := r.SortKeys == SortAll || r.SortKeys == SortPlain && !d.Ordered
	if sorted && len(keys) > 1 && value.Sort(keys) != nil {
		return d.Keys()
	}
	return keys
}

// collection represents a mapping or, if that is nil, a sequence of items.
func (r *representer) collection(identity any, items []value.Value, mapping *value.Dict, depth int) (node, error) {
	if first := r.seen[identity]; first != nil {
		if first.anchor == "" {
			r.anchors++
			first.anchor = fmt.Sprintf("id%03d", r.anchors)
		}
		return node{collection: first}, nil
	}
	c, step := &collection{isMapping: mapping != nil}, 1
	if c.isMapping {
		items, step = r.keys(mapping), 2
	}
	r.seen[identity], c.children = c, r.newNodes(step*len(items))
	allPlain := true
	for i := range c.children {
		item := items[i/step]
		if i%step == 1 {
			item = mapping.At(item)
		}
		child, err := r.represent(item, depth+1)
		if err != nil {
			return node{}, err
		}
		allPlain = allPlain && child.collection == nil && child.style == 0
		c.children[i] = child
	}
	c.flow = r.Flow == FlowAlways || r.Flow == FlowAuto && allPlain || len(items) == 0
	return node{collection: c}, nil
}
