package cliarg

import (
	"slices"
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

// lostInSalt are words of which Salt's YAML drops the start, or all.
var lostInSalt = []string{">", ">-", "|-", "|+", ">2", "&a", "&a b", "! test -f x", "!!str", "--- x"}

func TestSyntaxStaysText(t *testing.T) {
	for _, word := range lostInSalt {
		if got := Typed(word); got != word {
			t.Errorf("%s became %s", word, value.Repr(got))
		}
	}
}

func TestAgreesWithSalt(t *testing.T) {
	for _, c := range recorded.Cases(t, "cliarg-cases.jsonl") {
		if slices.Contains(lostInSalt, c.StringAt("word")) {
			continue
		}
		args := Parse([]string{c.StringAt("word")}, []string{"pw"})
		if got := value.ListOf(args.Positional...); !recorded.Same(got, c.At("args")) || !recorded.Same(args.Keywords, c.At("kwargs")) {
			t.Errorf("got %s %s, want %s", value.Repr(got), value.Repr(args.Keywords), value.Repr(c))
		}
	}
}

func TestCommandWithCommentStaysText(t *testing.T) {
	const command = "echo note: done # why"
	if got := Typed(command); got != command {
		t.Errorf("got %s", value.Repr(got))
	}
}
