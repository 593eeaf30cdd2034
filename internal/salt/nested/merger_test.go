package nested

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"pinch/internal/lang/value"
)

// A sampler makes small documents whose keys meet often. With aliases, a dict may stand in two places.
type sampler struct {
	*rand.Rand
	aliases bool
	made    []*value.Dict
}

func (s *sampler) dict(depth int) *value.Dict {
	d := &value.Dict{Aggregate: s.IntN(2) == 0}
	for range s.IntN(4) {
		d.Set(string(rune('a'+s.IntN(3))), s.value(depth+1))
	}
	s.made = append(s.made, d)
	return d
}

func (s *sampler) value(depth int) value.Value {
	switch choice := s.IntN(8); {
	case depth > 3 || choice < 2:
		return []value.Value{int64(1), 1.0, true, "x", "y", nil}[s.IntN(6)]
	case choice < 4:
		return value.ListOf(s.value(depth+1), s.value(depth+1))
	case choice == 4 && s.aliases && len(s.made) > 0:
		return s.made[s.IntN(len(s.made))]
	}
	return s.dict(depth)
}

func TestMergerAgreesWithMergeAndChangesNothing(t *testing.T) {
	for seed := range uint64(4000) {
		s := sampler{Rand: rand.New(rand.NewPCG(seed, 0))}
		m := Merger{Strategy: []string{"smart", "none", "overwrite", "aggregate", "list"}[seed%5], MergeLists: seed%2 == 0}
		want, added, before := value.NewDict(), value.NewList(), value.NewList()
		_ = m.Add(value.NewDict())
		for i := range 5 {
			s.made, s.aliases = nil, i == 0
			data := s.dict(0)
			if i > 2 && s.IntN(2) == 0 {
				data = added.Items[1].(*value.Dict) // As a file that is included again.
			}
			added.Append(data)
			before.Append(value.DeepCopy(data))
			want, _ = Merge(want, value.DeepCopy(data), m.Strategy, m.MergeLists)
			if err := m.Add(data); err != nil {
				t.Fatal(err)
			}
		}
		if got := m.Result(); value.Repr(got) != value.Repr(want) {
			t.Fatalf("seed %d, %s: %s gave\n%s, want\n%s", seed, m.Strategy, value.Repr(before), value.Repr(got), value.Repr(want))
		}
		if value.Repr(added) != value.Repr(before) {
			t.Fatalf("seed %d: %s became %s", seed, value.Repr(before), value.Repr(added))
		}
	}
}

func TestMergerAllocatesForWhatIsAdded(t *testing.T) {
	allocations := func(n int) float64 {
		return testing.AllocsPerRun(1, func() {
			m := Merger{MergeLists: true}
			for i := range n {
				key := fmt.Sprint("k", i)
				_ = m.Add(value.DictOf("all", value.DictOf(key, value.DictOf("a", 1)), "list", value.ListOf(value.DictOf(key, 1))))
			}
			m.Result()
		})
	}
	if few, many := allocations(100), allocations(1000); many > 12*few {
		t.Errorf("%v allocations for 100 dicts, and %v for 1,000", few, many)
	}
}
