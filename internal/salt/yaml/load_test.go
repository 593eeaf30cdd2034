package yaml

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pinch/internal/base/fault"
	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

func TestLoadAgreesWithSalt(t *testing.T) {
	differences := map[string]string{
		"flow/colon-before-comma":   "{'a': ['x:', 'y']}",
		"flow/colon-before-close":   "{'a': {'k:': None}}",
		"flow/colon-before-bracket": "{'a': ['k:']}",
		"tab/comment-after-comment": "{'b': 2}",
		"quote/single-quote-escape": `{'a': "'"}`,
		"tag/bang-quoted":           "{'a': '5'}",
	}
	for _, c := range recorded.Cases(t, "yaml-cases.jsonl") {
		want := value.Repr(c.At("json"))
		if c.Has("error") {
			want = "an error"
		}
		if ours, differs := differences[c.StringAt("name")]; differs {
			want = ours
		}
		v, err := Load(c.StringAt("yaml"))
		got := value.Repr(v)
		if err != nil {
			got = "an error"
		}
		if got != want {
			t.Errorf("%s: got %s (%v), want %s", c.At("name"), got, err, want)
		}
	}
}

func TestErrorLines(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x]\n")
	for i := 1; i < 40; i++ {
		fmt.Fprintf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	nest := func(inner string) string { return strings.Repeat("[", 300) + inner + strings.Repeat("]", 300) }
	for _, c := range []struct {
		text string
		line int
		msg  string
	}{
		{"a: b: c", 1, "mapping values are not allowed"},
		{"x: 1\na:\n  b: 1\n  c: 2\n  - d\ne: 1\n", 5, "did not find expected key (while parsing a block mapping that starts on line 3)"},
		{"a:\n    b: 1\n  c: 2\n", 3, "did not find expected key"},
		{"a: 1\nb:\n\tc: 2\n", 3, `found character '\t'`},
		{"a: 1\nb\n\nc: 2\n", 2, "could not find expected ':'"},
		{"a: 1\nb: 'x\nc: 2\n", 2, "unexpected end of stream"},
		{"a: 1\nb: [1,\n  2\n", 3, "starts on line 2"},
		{"a: 1\n\nb: *x\n", 3, "unknown anchor 'x'"},
		{"a: 1\r\nb: 2\r\na: 3\r\n", 3, "conflicting ID 'a' (first on line 1)"},
		{"a: 1\nb: \x1b\n", 2, "#x001b"},
		{"a: 1\n# caf\xe9\n", 2, "0xe9 is not valid UTF-8"},
		{"a: 1\n---\nb: 2\n", 2, "single document"},
		{"a: [x?y]\nb: {{ x }}\n", 2, "not rendered"},
		{"a: 1\nb: &x [*x]\n", 2, "within the value that it names"},
		{"a: " + strings.Repeat("9", 5000), 1, "limit of 4300 digits"},
		{nest(nest("")), 1, "limit of 400 levels"},
		{"a: &a " + nest("") + "\nb: " + nest("*a"), 2, "limit of 400 levels"},
		{strings.Repeat("[", 1_000_000), 1, "max depth"},
		{bomb.String(), 19, "aliases expand past the limit"},
	} {
		_, err := Load(c.text)
		if e, ok := errors.AsType[*fault.Fault](err); !ok || e.Line != c.line || !strings.Contains(e.Message(), c.msg) {
			t.Errorf("%.60q: got %v, want line %d: %s", c.text, err, c.line, c.msg)
		}
	}
}

func TestKeysKnowTheirLinesAndAliasesShare(t *testing.T) {
	v, err := LoadOrdered("# top\na: &x\n  b: 1\n\nc: *x\nd:\n  <<: *x\n")
	if err != nil {
		t.Fatal(err)
	}
	d := v.(*value.Dict)
	if got := fmt.Sprint(d.Line("a"), d.DictAt("a").Line("b"), d.Line("c"), d.DictAt("d").Line("b")); got != "2 3 5 3" {
		t.Errorf("lines are %s", got)
	}
	if d.DictAt("a") != d.DictAt("c") || !d.Ordered || !d.DictAt("d").Ordered {
		t.Error("an alias must share its dict, and each dict must be ordered")
	}
}

func TestSecondParseKeepsOtherText(t *testing.T) {
	v, err := Load("? k\n: [a?b, a ? b, \"\\/\\\\/?\", '\\/']\nc: |\n  s/\\//?\n")
	if want := `{'k': ['a?b', 'a ? b', '/\\/?', '\\/'], 'c': 's/\\//?\n'}`; err != nil || value.Repr(v) != want {
		t.Errorf("got %s, %v", value.Repr(v), err)
	}
}

func FuzzLoad(f *testing.F) {
	for _, c := range recorded.Cases(f, "yaml-cases.jsonl") {
		f.Add(c.StringAt("yaml"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := LoadOrdered(text)
		if err != nil {
			if e, ok := errors.AsType[*fault.Fault](err); !ok || e.Line < 1 {
				t.Fatalf("an error without a line: %v", err)
			}
			return
		}
		if strings.Contains(text, "!") {
			return // Sets are sorted and tuples become lists.
		}
		checkRoundTrip(t, v, OutputterOptions())
	})
}
