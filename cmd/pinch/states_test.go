package main

import (
	"fmt"
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

// The cases are small trees with what Salt 3007.1 returned for them, less times and
// process IDs. Salt leaves gaps in __run_num__, so that is stored as a rank.
// A case with `corrected` has instead the result that the notes of that release describe.
func TestTreesRunAsInSalt(t *testing.T) {
	for _, c := range recorded.Cases(t, "state-cases.jsonl") {
		t.Run(c.StringAt("name"), func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write(t, "minion", fmt.Sprintf("id: probe\nroot_dir: %[1]s\nfile_roots: {base: [%[1]s/base], dev: [%[1]s/dev]}\npillar_roots: {base: [%[1]s/p]}\n", s.dir))
			for name, text := range c.DictAt("files").All() {
				s.write(t, value.Str(name), value.Str(text))
			}
			output, status := s.pinch(t, append([]string{"call"}, value.Strings(value.OneOrMany(c.At("args")))...)...)
			if (status != 0) != c.At("fails") {
				t.Errorf("exit status %d", status)
			}
			compare(t, "return", c.At("return"), output.At("local"))
		})
	}
}

// compare wants got to equal want, but passes over the keys of a state's result that Salt left out.
func compare(t *testing.T, where string, want, got value.Value) {
	t.Helper()
	wanted, isDict := want.(*value.Dict)
	have, _ := got.(*value.Dict)
	if !isDict || have == nil {
		if !value.Equal(want, got) {
			t.Errorf("%s:\n Salt %s\npinch %s", where, value.Repr(want), value.Repr(got))
		}
		return
	}
	for key, item := range wanted.All() {
		compare(t, where+"."+value.Str(key), item, have.At(key))
	}
	for key := range have.All() {
		if !wanted.Has(key) && !wanted.Has("__run_num__") && key != "pid" {
			t.Errorf("%s: only pinch has %s", where, value.Repr(key))
		}
	}
}
