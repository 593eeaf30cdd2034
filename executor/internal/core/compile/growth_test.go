package compile

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

func linked(t *testing.T, sls string) ([]*Node, error) {
	t.Helper()
	data, err := yaml.LoadOrdered(sls)
	if err != nil {
		t.Fatal(err)
	}
	high := NewHigh()
	high.Add(data.(*value.Dict), Origin{"main.sls", "main", "base"})
	high.Resolve()
	if err := high.Err(); err != nil {
		t.Fatal(err)
	}
	return Link(high.Chunks(), high.Includes)
}

func repeated(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

func TestMemoryGrowsWithTheStates(t *testing.T) {
	for name, sls := range map[string]func(n int) string{
		"require_in on names": func(n int) string {
			return "all: {test.nop: [names: [" + repeated(n, "n#, ") + "]]}\n" + repeated(n, "s#: {test.nop: [require_in: [test: all]]}\n")
		},
		"one glob for all": func(n int) string { return repeated(n, "t#: test.nop\ns#: {test.nop: [require: [test: t*]]}\n") },
		"missing":          func(n int) string { return repeated(n, "state-#: {test.nop: [require: [test: stale-#]]}\n") },
	} {
		allocated := func(n int) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, _ = linked(t, sls(n))
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if few, many := allocated(100), allocated(1000); many > 13*few {
			t.Errorf("%s: %d bytes for 100, and %d for 1,000", name, few, many)
		}
	}
}

func TestNamesShareRequisitesButKeepTheirOwn(t *testing.T) {
	nodes, err := linked(t, `
all: {test.nop: [require: [a], listen: [a], names: [one, two, three: [require: [b]], four]]}
a: {test.nop: [listen_in: [four]]}
b: {test.nop: [listen_in: [four]]}
c: {test.nop: [require_in: [all]]}
"d[1]": {test.nop: [require_in: [all]]}`)
	var got []string
	for _, n := range nodes {
		if n.ID != "all" {
			continue
		}
		line := n.Name + " as " + n.Alike.Name + ":"
		for _, kind := range Requisites {
			for _, other := range n.Needs[kind] {
				line += " " + kind[:1] + other.ID
			}
		}
		got = append(got, line)
	}
	want := "four as four: ra rc rd[1] la lb la, one as one: ra rc rd[1] la, three as three: rb la, two as one: ra rc rd[1] la"
	if err != nil || strings.Join(got, ", ") != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEachMissingRequisiteHasItsHint(t *testing.T) {
	_, err := linked(t, repeated(200, "state-#: {test.nop: [require: [test: stale-#]]}\n"))
	faults := fault.List(err)
	if len(faults) != 200 {
		t.Fatalf("%d faults", len(faults))
	}
	for _, err := range faults {
		f := fault.Of(err)
		if want := "did you mean " + strings.Replace(f.Subject, "stale", "state", 1) + "?"; f.Hint != want {
			t.Errorf("%s has the hint %q", f.Subject, f.Hint)
		}
	}
}
