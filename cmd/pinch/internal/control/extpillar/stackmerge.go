package extpillar

import (
	"slices"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// strategyKey names how a dict is merged. In a list it stands in a dict that is the first item.
const strategyKey = "__"

const (
	mergeLast  = "merge-last"
	mergeFirst = "merge-first"
	overwrite  = "overwrite"
	remove     = "remove"
)

// takeStrategy removes the strategy from a dict, and returns it.
func takeStrategy(from *value.Dict) (string, error) {
	line := from.Line(strategyKey)
	written, isGiven := from.Delete(strategyKey)
	if !isGiven {
		return mergeLast, nil
	}
	return knownStrategy(written, line)
}

func knownStrategy(written value.Value, line int) (string, error) {
	name, _ := written.(string)
	if !slices.Contains([]string{mergeLast, mergeFirst, overwrite, remove}, name) {
		unknown := fault.Data.Errorf("unknown strategy %s", value.Repr(written)).At(fault.Place{Line: line})
		return "", unknown.WithHint("use merge-last, merge-first, overwrite or remove")
	}
	return name, nil
}

// takeMarker removes a list's first item if that names a strategy, and returns it.
func takeMarker(list *value.List) *value.Dict {
	if list.Len() == 0 {
		return nil
	}
	marker, _ := list.Items[0].(*value.Dict)
	if !marker.Has(strategyKey) {
		return nil
	}
	list.Items = list.Items[1:]
	return marker
}

// stackDicts merges upper over lower, and changes both. That is Salt's way, and it shows:
// what is merged into a dict reaches each YAML alias of that dict too.
func stackDicts(lower, upper *value.Dict, depth int) (*value.Dict, error) {
	if depth > value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	strategy, err := takeStrategy(upper)
	if err != nil {
		return nil, err
	}
	if strategy == overwrite {
		dropStrategies(upper, depth)
		return upper, nil
	}
	for _, key := range upper.Keys() {
		if strategy == remove {
			lower.Delete(key)
			continue
		}
		below, above := lower.At(key), upper.At(key)
		if strategy == mergeFirst && lower.Has(key) {
			// So a strategy deeper within merge-first has no effect.
			dropStrategies(above, depth)
			below, above = above, below
		}
		merged, err := stackValues(below, above, depth+1)
		if err != nil {
			return nil, err
		}
		lower.Set(key, merged)
	}
	return lower, nil
}

func stackValues(lower, upper value.Value, depth int) (value.Value, error) {
	switch upper := upper.(type) {
	case *value.Dict:
		if lower, isDict := lower.(*value.Dict); isDict {
			return stackDicts(lower, upper, depth)
		}
	case *value.List:
		if lower, isList := lower.(*value.List); isList {
			return stackLists(lower, upper)
		}
	}
	dropStrategies(upper, depth)
	return upper, nil
}

func stackLists(lower, upper *value.List) (*value.List, error) {
	strategy := mergeLast
	if marker := takeMarker(upper); marker != nil {
		var err error
		strategy, err = knownStrategy(marker.At(strategyKey), marker.Line(strategyKey))
		if err != nil {
			return nil, err
		}
	}
	switch strategy {
	case overwrite:
		return upper, nil
	case remove:
		isRemoved := func(item value.Value) bool { return value.Contains(upper.Items, item) }
		return &value.List{Items: slices.DeleteFunc(slices.Clone(lower.Items), isRemoved)}, nil
	case mergeFirst:
		return &value.List{Items: slices.Concat(upper.Items, lower.Items)}, nil
	}
	return &value.List{Items: slices.Concat(lower.Items, upper.Items)}, nil
}

// dropStrategies is for data that has nothing to be merged with. As in Salt, it does not look into the items of a list.
func dropStrategies(data value.Value, depth int) {
	switch data := data.(type) {
	case *value.List:
		takeMarker(data)
	case *value.Dict:
		data.Delete(strategyKey)
		if depth < value.MaxDepth {
			for _, item := range data.All() {
				dropStrategies(item, depth+1)
			}
		}
	}
}
