package transport

import (
	"strings"
	"testing"
)

func TestOnlySuItselfCanAskForThePassword(t *testing.T) {
	for stream, want := range map[string]int{
		"<N:su\nPassword: ":                             1,
		"<N:su\nPassword for root@EXAMPLE.ORG: ":        1,
		"<N:su\nPassword: \nCurrent password: ":         2,
		"Password: ":                                    0,
		"<N:su\nWelcome: ":                              0,
		"<N:su\n<N:became\nPassword: ":                  0,
		"<N:su\nnoise<N:became\n<N:su\nPassword: ":      0,
		"<N:su\nPassword: <N:became\nPassword: \nPass:": 1,
	} {
		prompts, got := suPrompts{marker: "<N:"}, 0
		for _, piece := range strings.Split(stream, "") {
			if prompts.endsInPrompt([]byte(piece)) {
				got++
			}
		}
		if got != want {
			t.Errorf("%q has %d prompts, want %d", stream, got, want)
		}
	}
}
