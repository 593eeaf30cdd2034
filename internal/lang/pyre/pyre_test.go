package pyre

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAgainstPython(t *testing.T) {
	data, err := os.ReadFile("testdata/python.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		var c struct {
			Pattern, Text, Sub         string
			Search, Match, Full, Split []string
			Error                      bool
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		re, err := Compile(c.Pattern, 0)
		if (err != nil) != c.Error {
			t.Errorf("%s: error %v", c.Pattern, err)
		}
		if err != nil {
			continue
		}
		check := func(what string, got, want []string, err error) {
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%s of %q in %q = %q, %v; want %q", what, c.Pattern, c.Text, got, err, want)
			}
		}
		for mode, want := range [][]string{c.Search, c.Match, c.Full} {
			var got []string
			m, err := re.first(c.Text, anchoring(mode))
			if m != nil {
				got = append([]string{m.Text()}, m.Groups()...)
			}
			check("match", got, want, err)
		}
		text, _, err := re.Sub(`<\g<0>\t\.`+strings.Repeat(`\1`, min(1, re.Groups()))+`>`, c.Text, 0)
		check("sub", []string{text}, []string{c.Sub}, err)
		parts, err := re.Split(c.Text, 2)
		check("split", parts, c.Split, err)
	}
}

func TestBytesThatAreNotTextPassThrough(t *testing.T) {
	re, _ := Compile(`(?<=\w)b`, 0)
	if got, n, err := re.Sub("X", "\xffab\xfe", 0); got != "\xffaX\xfe" || n != 1 || err != nil {
		t.Errorf("got %q, %d, %v", got, n, err)
	}
}

func TestBadReplacements(t *testing.T) {
	re, _ := Compile(`(a)`, 0)
	for _, replacement := range []string{`\2`, `\q`, `\g<x>`, `\g`, `\`} {
		if _, _, err := re.Sub(replacement, "", 0); err == nil {
			t.Errorf("%s was accepted", replacement)
		}
	}
}

func TestTimeLimit(t *testing.T) {
	re, _ := Compile(`^(a|aa|(?=b))+\1$`, 0)
	if _, err := re.Search(strings.Repeat("a", 90) + "secret"); err == nil ||
		!strings.Contains(err.Error(), "time limit") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestLongText(t *testing.T) {
	re, _ := Compile(`^(.|\n)*x$`, 0)
	engine, _ := re.backtracking[anywhere]()
	engine.MatchTimeout = time.Hour // This is about the limit on memory, however slow the machine.
	if m, err := re.Search(strings.Repeat("line\n", 100_000) + "x\n"); m == nil || err != nil {
		t.Errorf("got no match: %v", err)
	}
}
