package value

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"pinch/internal/base/sorting"
)

type (
	bigHash   string
	tupleHash string
)

// Hasher is an Object that stands for another value when it is a dict key.
type Hasher interface{ HashAs() Value }

// CheckHashable returns Python's error when v cannot be a dict key.
func CheckHashable(v Value) error {
	if _, ok := hashOf(v); !ok {
		return fmt.Errorf("unhashable type: '%s'", TypeName(v))
	}
	return nil
}

// hashOf maps equal values, such as 1, 1.0 and True, to one comparable Go value.
func hashOf(v Value) (any, bool) {
	if _, ok := v.(string); ok {
		return v, true
	}
	return hashAtDepth(v, 0)
}

func hashAtDepth(v Value, depth int) (any, bool) {
	switch x := v.(type) {
	case nil, string, int64, Bytes:
		return v, true
	case int:
		return int64(x), true
	case bool:
		return boolToInt(x), true
	case *big.Int:
		return bigHash(x.String()), true
	case float64:
		if x != math.Trunc(x) || math.IsInf(x, 0) {
			return v, true
		}
		n, _ := big.NewFloat(x).Int(nil)
		return hashAtDepth(Int(n), depth)
	case Tuple:
		var b strings.Builder
		for _, item := range x {
			if depth > MaxDepth {
				return nil, false
			}
			hash, ok := hashAtDepth(item, depth+1)
			if !ok {
				return nil, false
			}
			text := fmt.Sprint(hash)
			fmt.Fprintf(&b, "%T:%d:%s", hash, len(text), text)
		}
		return tupleHash(b.String()), true
	case Hasher:
		return hashAtDepth(x.HashAs(), depth+1)
	case Object:
		return v, reflect.ValueOf(v).Comparable()
	}
	return nil, false
}

func boolToInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// Equal is Python's a == b. Values nested past MaxDepth are unequal.
func Equal(a, b Value) bool { return equal(a, b, 0) }

func equal(a, b Value, depth int) bool {
	if depth > MaxDepth {
		return false
	}
	if x, ok := a.(Equaler); ok {
		return x.Equal(b)
	}
	if y, ok := b.(Equaler); ok {
		return y.Equal(a)
	}
	same := func(x, y Value) bool { return equal(x, y, depth+1) }
	switch x := a.(type) {
	case nil, string, Bytes:
		return a == b
	case bool, int64, float64, *big.Int:
		order, ok := compareNumbers(a, b)
		return ok && order == 0
	case *List:
		y, ok := b.(*List)
		return ok && (x == y || slices.EqualFunc(x.Items, y.Items, same))
	case Tuple:
		y, ok := b.(Tuple)
		return ok && slices.EqualFunc(x, y, same)
	case *Dict:
		y, ok := b.(*Dict)
		return ok && equalDicts(x, y, depth)
	case *Set:
		y, ok := b.(*Set)
		return ok && equalDicts(&x.members, &y.members, depth)
	}
	return reflect.ValueOf(a).Comparable() && a == b
}

func equalDicts(a, b *Dict, depth int) bool {
	if a == b {
		return true
	}
	if a.Len() != b.Len() {
		return false
	}
	for key, x := range a.All() {
		if y, ok := b.Get(key); !ok || !equal(x, y, depth+1) {
			return false
		}
	}
	return true
}

// Contains reports whether items holds a value equal to v.
func Contains(items []Value, v Value) bool {
	return slices.ContainsFunc(items, func(item Value) bool { return Equal(item, v) })
}

// exact returns a number without rounding, or nil for NaN and for other types.
func exact(v Value) *big.Float {
	switch x := v.(type) {
	case bool:
		return new(big.Float).SetInt64(boolToInt(x))
	case int64:
		return new(big.Float).SetInt64(x)
	case *big.Int:
		return new(big.Float).SetInt(x)
	case float64:
		if !math.IsNaN(x) {
			return big.NewFloat(x)
		}
	}
	return nil
}

func compareNumbers(a, b Value) (int, bool) {
	if x, ok := a.(int64); ok {
		if y, ok := b.(int64); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, y := exact(a), exact(b)
	if x == nil || y == nil {
		return 0, false
	}
	return x.Cmp(y), true
}

// Orderer is an Object that can be sorted. It reports false for a value of another kind.
type Orderer interface {
	Compare(other Value) (order int, ok bool)
}

// Compare orders two values as Python's < does, and fails where Python raises TypeError.
func Compare(a, b Value) (int, error) { return compare(a, b, 0) }

func compare(a, b Value, depth int) (int, error) {
	if depth > MaxDepth {
		return 0, ErrTooDeep
	}
	if order, ok := compareScalars(a, b); ok {
		return order, nil
	}
	xs, aIsSequence := Items(a)
	ys, _ := Items(b)
	if !aIsSequence || TypeName(a) != TypeName(b) {
		return 0, fmt.Errorf("'<' not supported between instances of '%s' and '%s'", TypeName(a), TypeName(b))
	}
	for i := range min(len(xs), len(ys)) {
		if !equal(xs[i], ys[i], depth+1) {
			return compare(xs[i], ys[i], depth+1)
		}
	}
	return cmp.Compare(len(xs), len(ys)), nil
}

func compareScalars(a, b Value) (int, bool) {
	if y, ok := b.(Orderer); ok {
		order, ok := y.Compare(a)
		return -order, ok
	}
	switch x := a.(type) {
	case string:
		y, ok := b.(string)
		return cmp.Compare(x, y), ok
	case Bytes:
		y, ok := b.(Bytes)
		return cmp.Compare(x, y), ok
	case Orderer:
		return x.Compare(b)
	}
	return compareNumbers(a, b)
}

// Sort sorts items in place, stably, as Python's sorted() does.
func Sort(items []Value) error {
	var failure error
	sorting.Stable(items, func(a, b Value) int {
		order, err := Compare(a, b)
		failure = cmp.Or(failure, err)
		return order
	})
	return failure
}
