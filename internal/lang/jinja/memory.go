package jinja

import (
	"unsafe"

	"pinch/internal/lang/value"
)

// held estimates the bytes that this render keeps alive. The heap cannot tell: other hosts' renders share it.
// What only a generator holds is missed, and is bounded by MaxSteps.
func (s *state) held() int64 {
	c := memoryCount{seen: map[any]bool{}, bytes: int64(s.out.Len()) + s.captured}
	for _, vars := range s.scopes {
		c.add(vars)
	}
	for _, file := range s.loaded {
		if file.module != nil {
			c.add(file.module)
		}
	}
	// A queue, since data may be nested deeper than a walk could recurse.
	for len(c.queue) > 0 && c.bytes <= MaxMemoryBytes {
		last := len(c.queue) - 1
		holder := c.queue[last]
		c.queue = c.queue[:last]
		c.open(holder)
	}
	return c.bytes
}

// A memoryCount counts each value once, however many places hold it.
type memoryCount struct {
	seen  map[any]bool
	queue []any
	bytes int64
}

func (c *memoryCount) isNew(identity any) bool {
	seen := c.seen[identity]
	c.seen[identity] = true
	return !seen
}

func (c *memoryCount) add(v any) {
	// Looking up a short text would cost more than to count it twice.
	const shortText = 64
	c.bytes += bytesPerItem / 2
	switch v := v.(type) {
	case string, Markup, value.Bytes:
		text, _ := textOrBytes(v)
		if len(text) <= shortText || c.isNew(unsafe.StringData(text)) {
			c.bytes += int64(len(text))
		}
	case value.Tuple:
		if len(v) > 0 && c.isNew(&v[0]) {
			c.queue = append(c.queue, v)
		}
	case *value.List, *value.Dict, *value.Set, *namespace, *macro, *module, *loop, *scope:
		if c.isNew(v) {
			c.bytes += bytesPerItem
			c.queue = append(c.queue, v)
		}
	}
}

func (c *memoryCount) addAll(items []Value) {
	for _, item := range items {
		c.add(item)
	}
}

func (c *memoryCount) open(holder any) {
	switch v := holder.(type) {
	case *value.List, value.Tuple:
		c.addAll(value.OneOrMany(v))
	case *value.Set:
		c.addAll(v.Items())
	case *value.Dict:
		for key, item := range v.All() {
			c.add(key)
			c.add(item)
		}
	case *namespace:
		c.add(v.attributes)
	case *macro:
		c.add(v.vars)
	case *module:
		c.add(v.text)
		c.add(v.vars)
	case *loop:
		c.addAll(v.ahead)
	case *scope:
		c.openScope(v)
	}
}

func (c *memoryCount) openScope(vars *scope) {
	if vars == nil {
		return
	}
	for _, b := range vars.small {
		c.add(b.value)
	}
	for _, v := range vars.large {
		c.add(v)
	}
	c.add(vars.parent)
}
