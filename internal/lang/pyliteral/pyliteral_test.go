package pyliteral

import (
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

// The roster's tests compare many more with Ansible's answers.
func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"- 0x_f # note": "-15", "(1)": "1", "1,": "[1]", "()": "[]", "{1, 1}": "[1]", "{'a': [None],}": "{'a': [None]}", `'a' r'\n'`: `'a\\n'`,
		"": "", "01": "", "1 2": "", "[1": "", "{1: 2, 3}": "", "{[]: 1}": "", `'\x4'`: "", `'a\`: "", "Nonesuch": "", strings.Repeat("[", 100_000): "",
	} {
		v, ok := Parse(text)
		if ok != (want != "") || ok && value.Repr(v) != want {
			t.Errorf("%.20q gave %s, %v; want %q", text, value.Repr(v), ok, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{'a': [1, -2.5e3, (True, b"\101\u00e9")], 0b1: {None}} # note`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, ok := Parse(text); ok && strings.TrimSpace(text) == "" {
			t.Fatal("nothing is no literal")
		}
	})
}
