package secret

import (
	"testing"

	"pinch/internal/lang/value"
)

func setOf(secrets ...string) *Set {
	s := new(Set)
	for _, secret := range secrets {
		s.Add(secret)
	}
	return s
}

func TestText(t *testing.T) {
	s := setOf("hunter2\n", "ter2go", "42", "first line\n}\nsecond line\n", `it's "x"\y`, "0123456789abcdefghijklmnopqrstuvwxyz")
	for text, want := range map[string]string{
		"a hunter2, hunter":               "a " + Mask + ", hunter",
		"hunter2go!":                      Mask + "!",
		"42 1420 x=42":                    Mask + " 1420 x=" + Mask,
		"+first line\n+}\n+second line\n": "+" + Mask + "\n+}\n+" + Mask + "\n",
		`"it's \"x\"\\y"`:                 `"` + Mask + `"`,
		`'it'"'"'s "x"\y'`:                "'" + Mask + "'",
		"aHVudGVyMg==":                    Mask,
		"0123456789abcdefghijklmnopq...":  Mask + "...",
		"0123456789":                      "0123456789",
	} {
		if got := s.Text(text); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestValueKeepsEveryEntryAndTheShapeOfAResult(t *testing.T) {
	given := value.DictOf("a-one1", value.DictOf("result", false, "duration", 1234, "pin", 1234), "a-two2", value.Tuple{value.Bytes("one1"), "result"})
	before := value.Repr(given)
	got := value.Repr(setOf("one1", "two2", "result", "1234").Value(given))
	want := "{'a-" + Mask + "': {'result': False, 'duration': 1234, 'pin': '" + Mask + "'}, 'a-*" + Mask + "': (b'" + Mask + "', '" + Mask + "')}"
	if got != want || value.Repr(given) != before {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
