package nested

import (
	"errors"
	"fmt"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

// After this many dicts, Update merges each pair only once: data that holds
// itself twice would take for ever otherwise.
const visitsBeforeMemo = 10_000

// Update is dictupdate.update: it merges upd into dest, in place. What dest
// takes over stays shared with upd. With mergeLists, a list gains the items
// that it lacks instead of being replaced. Dicts past value.MaxDepth are replaced.
func Update(dest, upd *value.Dict, mergeLists bool) {
	u := updater{mergeLists: mergeLists}
	u.update(dest, upd, 0)
}

type updater struct {
	mergeLists bool
	visits     int
	merged     map[[2]*value.Dict]bool
}

func (u *updater) update(dest, upd *value.Dict, depth int) {
	u.visits++
	if u.visits == visitsBeforeMemo {
		u.merged = map[[2]*value.Dict]bool{}
	}
	if pair := [2]*value.Dict{dest, upd}; u.merged[pair] {
		return
	} else if u.merged != nil {
		u.merged[pair] = true
	}
	for key, v := range upd.All() {
		switch old := dest.At(key).(type) {
		case *value.Dict:
			if d, ok := v.(*value.Dict); ok && depth < value.MaxDepth {
				u.update(old, d, depth+1)
				continue
			}
		case *value.List:
			if list, ok := v.(*value.List); ok && u.mergeLists {
				v = union(old, list)
			}
		}
		dest.SetAtLine(key, v, upd.Line(key))
	}
}

func union(old, added *value.List) *value.List {
	merged := value.DeepCopy(old)
	for _, item := range added.Items {
		if !value.Contains(old.Items, item) {
			merged.Append(item)
		}
	}
	return merged
}

// Merge is dictupdate.merge: it returns b merged over a. As in Salt, the
// strategy "overwrite" also changes a, and the result shares values with b.
func Merge(a, b *value.Dict, strategy string, mergeLists bool) (*value.Dict, error) {
	a = value.From(a).(*value.Dict)
	switch strategy {
	case "", "smart", "recurse":
	case "none":
		mergeLists = false
	case "overwrite":
		for key, v := range b.All() {
			if a.Has(key) {
				a.Set(key, v)
			}
		}
	case "list":
		merged := value.NewDict()
		for key, v := range a.All() {
			if b.Has(key) {
				v = value.ListOf(v, b.At(key))
			}
			merged.Set(key, v)
		}
		return merged, nil
	case "aggregate":
		merged := aggregateDicts(a.Copy(), a, b, 0)
		merged.Ordered = true
		return merged, nil
	default:
		return nil, fmt.Errorf("%w '%s': use smart, recurse, overwrite, list, aggregate or none", ErrUnknownStrategy, strategy)
	}
	merged := value.DeepCopy(a)
	Update(merged, b, mergeLists)
	return merged, nil
}

// Filter holds the arguments of grains.filter_by and its kin.
type Filter struct {
	Lookup  value.Value // The path, in the data, of what to look up.
	Merge   value.Value // A dict to merge over the result, or anything false.
	Default value.Value // The key to fall back on. Salt's functions pass "default".
	Base    value.Value // The key of the values to merge the result over, or None.
}

// FilterBy is salt.utils.data.filter_by: it returns the entry of table whose
// key, a shell pattern, matches the value at f.Lookup in data.
func FilterBy(table *value.Dict, data value.Value, f Filter) (value.Value, error) {
	result := pick(table, data, f.Lookup)
	if result == nil {
		result = table.At(f.Default)
	}
	if base, ok := table.Get(f.Base); ok && value.Truth(f.Base) {
		defaults, isDict := base.(*value.Dict)
		if result == nil {
			result = base
		} else if isDict {
			chosen, ok := result.(*value.Dict)
			if !ok {
				return nil, errors.New("filter_by default and look-up values must both be dictionaries.")
			}
			defaults = value.DeepCopy(defaults)
			Update(defaults, chosen, false)
			result = defaults
		}
	}
	if !value.Truth(f.Merge) {
		return result, nil
	}
	merge, ok := f.Merge.(*value.Dict)
	if !ok {
		return nil, errors.New("filter_by merge argument must be a dictionary.")
	}
	if result == nil {
		return merge, nil
	}
	chosen, ok := result.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("filter_by cannot merge a dictionary into a %s.", value.TypeName(result))
	}
	Update(chosen, value.DeepCopy(merge), false)
	return chosen, nil
}

func pick(table *value.Dict, data, lookup value.Value) value.Value {
	found, ok := Traverse(data, lookup, "")
	if !ok {
		return nil
	}
	candidates := []value.Value{found}
	if list, ok := found.(*value.List); ok {
		candidates = list.Items
	}
	for _, candidate := range value.Strings(candidates) {
		for pattern, entry := range table.All() {
			if key := value.Str(pattern); key != candidate && !fnmatch.Match(key, candidate) {
				continue
			}
			if entry != nil {
				return entry
			}
			break
		}
	}
	return nil
}

// ErrUnknownStrategy is a name that Merge does not know.
var ErrUnknownStrategy = errors.New("unknown merging strategy")
