package shlex

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSplit(t *testing.T) {
	got, err := Split(`a "b \"c\" \d" 'e\'f\ g '' #h`)
	if want := []string{"a", `b "c" \d`, `e\f g`, "", "#h"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := Split(`a "b`); err == nil {
		t.Error("an open quote was accepted")
	}
}

func TestSplitUndoesJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.String()).Draw(t, "words")
		if got, err := Split(Join(words)); err != nil || !slices.Equal(got, words) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
