package fnmatch

import (
	"strings"
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

func TestAgreesWithPython(t *testing.T) {
	for _, c := range recorded.Cases(t, "fnmatch-cases.jsonl") {
		for _, name := range value.OneOrMany(c.At("names")) {
			if want := value.Contains(value.OneOrMany(c.At("matches")), name); Match(c.StringAt("pattern"), value.Str(name)) != want {
				t.Errorf("Match(%q, %q) must be %v", c.At("pattern"), name, want)
			}
		}
	}
}

func TestManyStarsEnd(t *testing.T) {
	if Match(strings.Repeat("a*", 200)+"b", strings.Repeat("a", 1000)) {
		t.Error("matched without a b")
	}
}
