package secret

import "testing"

func TestStreamMasksAsAWholeTextWhereverItIsCut(t *testing.T) {
	var s Set
	for _, secret := range []string{"hunter2", "er2go", "ab", "first line\nx\nlast line", "a secret that is longer than what tells it"} {
		s.Add(secret)
	}
	text := "hunter2go ab cab abc hunt first line\nx\nlast line aHVudGVyMg== a secret that is longer than... ab"
	const want = Mask + " " + Mask + " cab abc hunt " + Mask + " " + Mask + " " + Mask + "... " + Mask
	m := s.Stream()
	for i := range len(text) {
		for j := i; j <= len(text); j++ {
			if got := m.Next(text[:i]) + m.Next(text[i:j]) + m.Next(text[j:]) + m.End(false); got != want {
				t.Fatalf("cut at %d and %d: got %q", i, j, got)
			}
		}
	}
}

func TestStreamHoldsBackOnlyTheStartOfASecret(t *testing.T) {
	var s Set
	s.Add("hunter2")
	m := s.Stream()
	if got := m.Next("Password: "); got != "Password: " {
		t.Errorf("a prompt gave %q", got)
	}
	if got := m.Next("is hunter") + m.End(true); got != "is "+Mask {
		t.Errorf("a text that was cut off gave %q", got)
	}
}
