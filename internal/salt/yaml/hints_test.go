package yaml

import (
	"strings"
	"testing"

	"pinch/internal/base/fault"
)

func TestLikelyCause(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1":                      "not tabs",
		"base:\n  *: [a]":                 "in quotes",
		"a: %s":                           "in quotes",
		`a: "\d"`:                         "single quotes",
		"a: \"b\nc: d":                    "never closed",
		"a: 1\nb = 2\n":                   "KEY: VALUE",
		"a: echo b: c":                    "holds a colon",
		"a:\n  b.c\n\n    - e: f":         "line 2 may lack a colon",
		"a:\n  host:b\n  user: c":         "line 2 may lack a colon",
		"a: 1\nb: \"c\" d":                "around all of it",
		"a:\n  b: 1\n   c: 'quoted: yes'": "indentation",
		"a:\n  b: 1\n c: 'quoted'":        "indentation",
	} {
		_, err := Load(text)
		if err == nil || !strings.Contains(fault.Of(err).Hint, want) {
			t.Errorf("%q: got %v, want a hint with %q", text, err, want)
		}
	}
}
