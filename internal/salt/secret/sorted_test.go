package secret

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSearchAgreesWithTryingEachSecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string {
		text := strings.Repeat("a", shortest+random.IntN(2)*(tellingPrefix-8))
		for range random.IntN(9) {
			text += string("ab"[random.IntN(2)])
		}
		return text
	}
	for range 5000 {
		var secrets []string
		for range random.IntN(12) {
			secrets = append(secrets, word())
		}
		slices.Sort(secrets)
		text, want := word(), 0
		for _, secret := range secrets {
			if n := common(secret, text); n >= min(len(secret), tellingPrefix) {
				want = max(want, n)
			}
		}
		if got := lengthIn(slices.Compact(secrets), text); got != want {
			t.Fatalf("%q gave %d, want %d, with %q", text, got, want, secrets)
		}
	}
}
