package value

import (
	"iter"
	"maps"
	"slices"
)

// Up to this many entries, a scan is quicker than a map.
const scanLimit = 12

// Dict is Python's dict. The zero Dict is empty, and a nil *Dict reads as empty.
// Reading never changes it, so goroutines may share one that nobody writes to.
type Dict struct {
	// Ordered marks an OrderedDict. Every Dict keeps insertion order; the mark
	// matters to writers that sort a plain dict's keys.
	Ordered bool
	// Aggregate marks what the renderer yamlex read with the tag !aggregate.
	Aggregate bool

	entries []entry
	index   map[any]int
}

type entry struct {
	hash       any
	key, value Value
	line       int
}

// NewDict returns an empty plain dict.
func NewDict() *Dict { return &Dict{} }

// NewDictFor returns an empty plain dict with room for n entries.
func NewDictFor(n int) *Dict { return &Dict{entries: make([]entry, 0, n)} }

// AsDict returns v if it is a dict, and otherwise nil, which reads as an empty one.
func AsDict(v Value) *Dict {
	d, _ := v.(*Dict)
	return d
}

// DictOf builds a plain dict from alternating keys and values.
func DictOf(pairs ...Value) *Dict {
	d := NewDictFor(len(pairs) / 2)
	for pair := range slices.Chunk(pairs, 2) {
		d.Set(pair[0], pair[1])
	}
	return d
}

// Len returns the number of entries.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.entries)
}

func (d *Dict) find(key Value) int {
	hash, ok := hashOf(key)
	if !ok || d == nil {
		return -1
	}
	return d.findHash(hash)
}

func (d *Dict) findHash(hash any) int {
	if d.index != nil {
		if i, ok := d.index[hash]; ok {
			return i
		}
		return -1
	}
	for i := range d.entries {
		if d.entries[i].hash == hash {
			return i
		}
	}
	return -1
}

// Get returns the value under key, and whether there is one.
func (d *Dict) Get(key Value) (Value, bool) {
	if i := d.find(key); i >= 0 {
		return d.entries[i].value, true
	}
	return nil, false
}

// Has reports whether key is present.
func (d *Dict) Has(key Value) bool { return d.find(key) >= 0 }

// At returns the value under key, or None.
func (d *Dict) At(key Value) Value {
	v, _ := d.Get(key)
	return v
}

// DictAt returns the dict under key, or nil when something else or nothing is there.
func (d *Dict) DictAt(key Value) *Dict {
	v, _ := d.At(key).(*Dict)
	return v
}

// StringAt returns str() of the value under key, or "" for None or no value.
func (d *Dict) StringAt(key Value) string {
	if v := d.At(key); v != nil {
		return Str(v)
	}
	return ""
}

// Set stores v under key, converting both with From. An existing key keeps its
// place. A key that comes from a user must first pass CheckHashable.
func (d *Dict) Set(key, v Value) { d.SetAtLine(key, v, 0) }

// SetAtLine is Set for a key that was read from the given line of a file.
func (d *Dict) SetAtLine(key, v Value, line int) {
	key, v = From(key), From(v)
	hash, ok := hashOf(key)
	if !ok {
		panic(CheckHashable(key))
	}
	if i := d.findHash(hash); i >= 0 {
		d.entries[i].value = v
		if line > 0 {
			d.entries[i].line = line
		}
		return
	}
	d.entries = append(d.entries, entry{hash, key, v, line})
	switch {
	case d.index != nil:
		d.index[hash] = len(d.entries) - 1
	case len(d.entries) > scanLimit:
		d.index = make(map[any]int, 2*scanLimit)
		d.reindex(0)
	}
}

func (d *Dict) reindex(from int) {
	for i := from; i < len(d.entries); i++ {
		d.index[d.entries[i].hash] = i
	}
}

// Line returns the line of the file that key was read from, or 0.
func (d *Dict) Line(key Value) int {
	if i := d.find(key); i >= 0 {
		return d.entries[i].line
	}
	return 0
}

// Delete removes key and returns the value that it had.
func (d *Dict) Delete(key Value) (Value, bool) {
	i := d.find(key)
	if i < 0 {
		return nil, false
	}
	gone := d.entries[i]
	d.entries = slices.Delete(d.entries, i, i+1)
	if d.index != nil {
		delete(d.index, gone.hash)
		d.reindex(i)
	}
	return gone.value, true
}

// Clear removes every entry.
func (d *Dict) Clear() { d.entries, d.index = nil, nil }

// All walks the entries in order. A loop that deletes entries ranges over Keys instead.
func (d *Dict) All() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := 0; i < d.Len(); i++ { //nolint:intrange // The loop's body may change the length.
			if !yield(d.entries[i].key, d.entries[i].value) {
				return
			}
		}
	}
}

// Keys returns the keys in order, in a new slice.
func (d *Dict) Keys() []Value {
	keys := make([]Value, 0, d.Len())
	for key := range d.All() {
		keys = append(keys, key)
	}
	return keys
}

// Values returns the values in order, in a new slice.
func (d *Dict) Values() []Value {
	values := make([]Value, 0, d.Len())
	for _, v := range d.All() {
		values = append(values, v)
	}
	return values
}

// Copy returns a shallow copy.
func (d *Dict) Copy() *Dict {
	if d == nil {
		return NewDict()
	}
	return &Dict{Ordered: d.Ordered, Aggregate: d.Aggregate, entries: slices.Clone(d.entries), index: maps.Clone(d.index)}
}

// CopyWith returns a copy in which each value has been through convert.
func (d *Dict) CopyWith(convert func(Value) Value) *Dict {
	c := d.Copy()
	for i := range c.entries {
		c.entries[i].value = convert(c.entries[i].value)
	}
	return c
}

// Update sets every entry of other in d.
func (d *Dict) Update(other *Dict) {
	for i := range other.Len() {
		e := other.entries[i]
		d.SetAtLine(e.key, e.value, e.line)
	}
}

// Set is Python's set. It keeps insertion order, so that results repeat.
type Set struct{ members Dict }

// SetOf builds a set. Items that come from a user must first pass CheckHashable.
func SetOf(items ...Value) *Set {
	s := &Set{}
	for _, item := range items {
		s.Add(item)
	}
	return s
}

// Add puts item in the set.
func (s *Set) Add(item Value) { s.members.Set(item, nil) }

// Has reports whether item is in the set.
func (s *Set) Has(item Value) bool { return s.members.Has(item) }

// Remove takes item out, and reports whether it was there.
func (s *Set) Remove(item Value) bool {
	_, ok := s.members.Delete(item)
	return ok
}

// Len returns the number of members.
func (s *Set) Len() int { return s.members.Len() }

// Items returns the members in a new slice.
func (s *Set) Items() []Value { return s.members.Keys() }
