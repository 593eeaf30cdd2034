package engine

import (
	"fmt"

	"pinch/internal/base/excerpt"
	"pinch/internal/lang/value"
)

// All results of a run travel in one message, whose bytes and items the controller
// limits. So that no output can cost a run its outcome, a state gets half of what is left.
const (
	runBytes      = 56 << 20
	bytesPerItem  = 64
	leastPerState = 2 << 10
	// leastPerEntry is what is worth keeping of one entry of a list or a dict.
	leastPerEntry = 512
)

// A budget lasts for the job, since a state may start a run of its own.
type budget struct{ spent int }

// Pack implements host.Portable.
func (b *budget) Pack() value.Value { return int64(b.spent) }

// Unpack implements host.Portable.
func (b *budget) Unpack(packed value.Value) { b.spent = int(packed.(int64)) }

// fit cuts the changes, comment and warnings of a state's result to its share.
func (b *budget) fit(result *value.Dict) {
	allowance := max((runBytes-b.spent)/2, leastPerState)
	size := sizeOf(result, 0)
	if size > allowance {
		keys := []string{"changes", "comment", "warnings"}
		var parts []value.Value
		for _, key := range keys {
			parts = append(parts, result.At(key))
		}
		for i, part := range cutToFit(parts, allowance, 0) {
			if part != nil {
				result.Set(keys[i], part)
			}
		}
		size = sizeOf(result, 0)
	}
	b.spent += size
}

func sizeOf(v value.Value, depth int) int {
	size := bytesPerItem
	if depth > value.MaxDepth {
		return size
	}
	switch v := v.(type) {
	case string:
		return size + len(v)
	case value.Bytes:
		return size + len(v)
	case *value.Dict:
		for key, item := range v.All() {
			size += sizeOf(key, depth+1) + sizeOf(item, depth+1)
		}
	case *value.List, value.Tuple:
		for _, item := range value.OneOrMany(v) {
			size += sizeOf(item, depth+1)
		}
	}
	return size
}

// cutToFit keeps the small items whole, and cuts the others to equal parts of the rest.
func cutToFit(items []value.Value, allowance, depth int) []value.Value {
	evenShare, rest, large := allowance/max(len(items), 1), allowance, 0
	for _, item := range items {
		if size := sizeOf(item, depth); size <= evenShare {
			rest -= size
		} else {
			large++
		}
	}
	cutItems := make([]value.Value, len(items))
	for i, item := range items {
		cutItems[i] = cut(item, rest/max(large, 1), depth)
	}
	return cutItems
}

func cut(v value.Value, allowance, depth int) value.Value {
	if sizeOf(v, depth) <= allowance {
		return v
	}
	kept := max(allowance/leastPerEntry, 4)
	switch v := v.(type) {
	case string:
		return excerpt.Of(v, allowance)
	case value.Bytes:
		return value.Bytes(excerpt.Of(string(v), allowance))
	case *value.List, value.Tuple:
		items := value.OneOrMany(v)
		list := value.ListOf(cutToFit(items[:min(kept, len(items))], allowance, depth+1)...)
		if len(items) > kept {
			list.Append(leftOut(len(items) - kept))
		}
		return list
	case *value.Dict:
		keys, d := v.Keys(), value.NewDict()
		keys = keys[:min(kept, len(keys))]
		allowance -= sizeOf(value.Tuple(keys), depth)
		for i, item := range cutToFit(v.Values()[:len(keys)], max(allowance, 0), depth+1) {
			d.Set(keys[i], item)
		}
		if v.Len() > kept {
			d.Set("...", leftOut(v.Len()-kept))
		}
		return d
	}
	return v
}

func leftOut(entries int) string {
	return fmt.Sprintf("[pinch: %d more entries are left out]", entries)
}
