package nested

import (
	"strings"
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

func TestAgreesWithSalt(t *testing.T) {
	for i, c := range recorded.Cases(t, "nested-cases.jsonl") {
		var err error
		got, data, path := c.At("data"), c.DictAt("data"), Path{Keys: c.StringAt("key")}
		switch op := c.StringAt("op"); op {
		case "traverse":
			var found bool
			if got, found = Traverse(data, c.At("key"), ":"); found != c.Has("result") {
				t.Errorf("line %d: found is %v", i+1, found)
			}
		case "merge":
			got, err = Merge(c.DictAt("a"), c.DictAt("b"), c.StringAt("strategy"), c.At("merge_lists") == true)
			if !recorded.Same(c.At("a"), c.At("a_after")) {
				t.Errorf("line %d: the first argument became %s", i+1, value.Repr(c.At("a")))
			}
		case "filter_by":
			got, err = FilterBy(c.DictAt("table"), data, Filter{c.At("lookup"), c.At("merge"), c.At("default"), c.At("base")})
		default:
			ops := map[string]func(*value.Dict, value.Value) error{"set": path.Set, "append": path.Append, "extend": path.Extend, "update": path.Update}
			err = ops[op](data, c.At("value"))
		}
		if (err != nil) != c.Has("error") || err == nil && !recorded.Same(got, c.At("result")) {
			t.Errorf("line %d: got %s, %v; want %s", i+1, value.Repr(got), err, value.Repr(c.At("result")))
		}
	}
}

func TestUpdateIsInPlaceAndShares(t *testing.T) {
	inner, added := value.DictOf("x", 1), value.NewList()
	dest := value.DictOf("a", inner)
	Update(dest, value.DictOf("a", value.DictOf("y", added)), false)
	if dest.At("a") != inner || inner.At("y") != added {
		t.Errorf("got %s", value.Repr(dest))
	}
}

func TestDataThatHoldsItself(t *testing.T) {
	loop := func(key string) *value.Dict {
		d := value.DictOf(key, 1)
		d.Set("l", d)
		d.Set("r", d)
		return d
	}
	a := loop("a")
	if SubdictMatch(a, strings.Repeat("*:", 30)+"nothing", "", nil) {
		t.Error("matched what is not there")
	}
	Update(a, loop("b"), true)
	if !a.Has("b") {
		t.Error("b was not merged")
	}
}

func TestUnknownStrategy(t *testing.T) {
	if _, err := Merge(nil, nil, "deep", false); err == nil || !strings.Contains(err.Error(), "'deep'") {
		t.Errorf("got %v", err)
	}
}
