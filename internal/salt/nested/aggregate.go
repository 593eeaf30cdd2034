package nested

import (
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

// Strategy returns what the strategy smart stands for under a default renderer, and any other as it is.
func Strategy(strategy, renderer string) string {
	isYamlex := strings.HasSuffix(renderer, "yamlex") || strings.HasPrefix(renderer, "yamlex_")
	if strategy == "smart" && isYamlex {
		return "aggregate"
	}
	return strategy
}

// Aggregate returns b over a by the rules of yamlex, and changes neither. Two dicts or two lists
// are joined if both are marked Aggregate. Otherwise b wins, though marked values within two dicts are still joined.
func Aggregate(a, b value.Value) value.Value { return aggregate(a, b, 0) }

func aggregate(a, b value.Value, depth int) value.Value {
	if depth > value.MaxDepth {
		return b
	}
	switch old := a.(type) {
	case *value.Dict:
		added, ok := b.(*value.Dict)
		switch {
		case ok && old.Aggregate && added.Aggregate:
			return aggregateDicts(old.Copy(), old, added, depth)
		case ok && old != added:
			return aggregateDicts(added.Copy(), old, added, depth)
		}
	case *value.List:
		if added, ok := b.(*value.List); ok && old.Aggregate && added.Aggregate {
			isKnown := func(item value.Value) bool { return value.Contains(old.Items, item) }
			fresh := slices.DeleteFunc(slices.Clone(added.Items), isKnown)
			return &value.List{Items: slices.Concat(old.Items, fresh), Aggregate: true}
		}
	}
	return b
}

// aggregateDicts sets each entry of b in into, joined with that of a.
func aggregateDicts(into, a, b *value.Dict, depth int) *value.Dict {
	for key, v := range b.All() {
		into.SetAtLine(key, aggregate(a.At(key), v, depth+1), b.Line(key))
	}
	return into
}
