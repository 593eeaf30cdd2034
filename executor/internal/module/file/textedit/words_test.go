package textedit

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWordIndexAgreesWithReadingEachLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sample := func(most int) (text string) {
		for range random.IntN(most) {
			text += string("aab \t\r\n\n"[random.IntN(8)])
		}
		return text
	}
	for range 500 {
		text := sample(30)
		plain, indexed := newWordIndex(text, 1), newWordIndex(text, 1000)
		for range 30 {
			words := strings.Fields(sample(8))
			if got, want := indexed.holds(words), plain.holds(words); got != want {
				t.Fatalf("%q in %q gave %v", words, text, got)
			}
		}
	}
}
