package packager

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// described makes a package of "name version; Field: text; Field: text".
func described(text string) Package {
	head, fields, _ := strings.Cut(text, "; ")
	name, version, _ := strings.Cut(head, " ")
	p := Package{Name: name, Version: version, record: strings.ReplaceAll(fields, "; ", "\n")}
	p.Provides = bareNames(strings.Split(field(p.record, "Provides"), ","))
	return p
}

func TestDivide(t *testing.T) {
	for _, c := range []struct {
		name                     string
		have, arrivals, removals []string
		offers                   map[string]Offer
		pinned                   string // By the order of b.
		want                     string
	}{
		{
			name:     "a dependency belongs to the first that needs it",
			arrivals: []string{"a 1", "b 1; Depends: x:any (>= 1),\n y", "c 1; Pre-Depends: x", "x 1", "y 1"},
			want:     "a | b x y | c, cuts []",
		},
		{
			name:     "an upgrade brings those that it breaks, and those of its source",
			have:     []string{"x 1", "x-bin 1", "z 1"},
			arrivals: []string{"a 1; Depends: x", "b 1; Depends: x (>> 1)", "c 1", "x 2; Breaks: z (<< 2)", "x-bin 2; Source: x (2)", "z 2"},
			want:     "a | b x x-bin z | c, cuts []",
		},
		{
			name:     "an upgrade follows only new wishes",
			have:     []string{"a 1; Recommends: x"},
			arrivals: []string{"a 2; Recommends: x, y", "b 1; Recommends: x", "c 1", "x 1", "y 1"},
			want:     "a y | b x | c, cuts []",
		},
		{
			name:     "the only provider is no choice",
			arrivals: []string{"a 1; Depends: gone | api (>= 2)", "b 1", "c 1", "x 1; Provides: api (= 2)"},
			offers:   map[string]Offer{"api": {Providers: []string{"x"}}},
			want:     "a x | b | c, cuts []",
		},
		{
			name:     "one of several is",
			arrivals: []string{"a 1; Depends: api", "b 1", "c 1", "x 1; Provides: api"},
			offers:   map[string]Offer{"api": {Providers: []string{"x", "y"}}},
			want:     "a x | b | c, cuts [1]",
		},
		{
			name:     "so is a second alternative",
			arrivals: []string{"a 1", "b 1; Depends: x | y", "c 1; Conflicts: x", "y 1"},
			offers:   map[string]Offer{"x": {Candidate: "1"}},
			want:     "a | b y | c, cuts [2]",
		},
		{
			name: "what is removed isolates its rival",
			have: []string{"x 1; Provides: clock"}, removals: []string{"x"},
			arrivals: []string{"a 1; Conflicts: clock", "b 1", "c 1"},
			want:     "a | b | c, cuts [1]",
		},
		{
			name: "a removal without a cause isolates all",
			have: []string{"x 1"}, removals: []string{"x"}, arrivals: []string{"a 1", "b 1", "c 1"},
			want: "a | b | c, cuts [1 2]",
		},
		{
			name:     "so does an arrival without one",
			arrivals: []string{"a 1", "b 1", "c 1", "x 1"},
			want:     "a | b | c, cuts [1 2]",
		},
		{
			name: "a version that a state asks for must not move under it",
			have: []string{"x 1"}, pinned: "x", arrivals: []string{"a 1; Depends: x (= 2)", "b 1", "c 1", "x 2"},
			want: "a x | b | c, cuts [1]",
		},
	} {
		have, p := Inventory{}, proposal{arrivals: map[string]arrival{}, removals: c.removals, wishes: []string{"Recommends"}}
		for _, text := range c.have {
			have.add(described(text))
		}
		for _, text := range c.arrivals {
			p.arrivals[described(text).Name] = arrival{Package: described(text)}
		}
		orders := []Order{{Items: []Item{{Name: "a"}}}, {Items: []Item{{Name: "b"}}, Pinned: strings.Fields(c.pinned)}, {Items: []Item{{Name: "c"}}}}
		d := divide(p, have, orders, func(name string) (Offer, error) { return c.offers[name], nil })
		shares := make([]string, len(orders))
		for _, name := range sortedKeys(d.owner) {
			shares[d.owner[name]] = strings.TrimSpace(shares[d.owner[name]] + " " + name)
		}
		if got := fmt.Sprint(strings.Join(shares, " | "), ", cuts ", slices.Sorted(maps.Keys(d.cuts))); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
