package fnmatch

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIndexAgreesWithMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters []rune) (text string) {
		for range random.IntN(6) {
			text += string(letters[random.IntN(len(letters))])
		}
		return text
	}
	var names []string
	for range 300 {
		names = append(names, word([]rune("aaébb[]")))
	}
	index := NewIndex(names)
	for range 3000 {
		pattern := word([]rune("aébb**?[]!"))
		want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !Match(pattern, name) })
		if got := index.Filter(pattern); !slices.Equal(got, want) {
			t.Fatalf("%q gave %q, want %q", pattern, got, want)
		}
	}
}
