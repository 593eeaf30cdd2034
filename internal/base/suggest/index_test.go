package suggest

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIndexAgreesWithClosest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string {
		letters := make([]byte, 1+random.IntN(10))
		for i := range letters {
			letters[i] = "abcA-"[random.IntN(5)]
		}
		return string(letters)
	}
	for range 100 {
		var candidates []string
		for range random.IntN(200) {
			candidates = append(candidates, word())
		}
		index := NewIndex(candidates)
		for range 30 {
			name := word()
			if got, want := index.Closest(name), Closest(name, slices.Values(candidates)); got != want {
				t.Fatalf("%q gave %q, want %q, among %q", name, got, want, candidates)
			}
		}
	}
}
