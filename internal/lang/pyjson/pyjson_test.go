package pyjson_test

import (
	"errors"
	"strings"
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

func TestAgreesWithPython(t *testing.T) {
	for i, c := range recorded.Cases(t, "json-cases.jsonl") {
		if c.Has("load") {
			v, err := pyjson.Load(c.StringAt("load"))
			if err != nil && err.Error() != c.At("error") || err == nil && (c.Has("error") || !recorded.Same(v, c.At("data"))) {
				t.Errorf("got %s, %v; want %s", value.Repr(v), err, value.Repr(c))
			}
			continue
		}
		given := c.DictAt("options")
		indent, multiline := given.At("indent").(int64)
		options := pyjson.Options{Indent: int(indent), Multiline: multiline, SortKeys: given.At("sort_keys") == true, ASCII: given.At("ensure_ascii") == true}
		if separators := value.Strings(value.OneOrMany(given.At("separators"))); len(separators) == 2 {
			options.ItemSeparator, options.KeySeparator = separators[0], separators[1]
		}
		if got, err := pyjson.Dump(c.At("data"), options); (err != nil) != c.Has("error") || got != c.StringAt("text") {
			t.Errorf("line %d: got %q, %v; want %q", i+1, got, err, c.At("text"))
		}
	}
}

func TestKeyLines(t *testing.T) {
	v, err := pyjson.Load("\ufeff{\r\n\"a\": 1,\n\n\"b\":\n2}")
	if d, _ := v.(*value.Dict); err != nil || d.Line("a") != 2 || d.Line("b") != 4 {
		t.Errorf("got lines %d and %d, %v", d.Line("a"), d.Line("b"), err)
	}
}

func TestLimits(t *testing.T) {
	for _, text := range []string{strings.Repeat("[", 1_000_000), strings.Repeat("9", 5000)} {
		if _, err := pyjson.Load(text); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.10s: got %v", text, err)
		}
	}
	loop := value.NewList()
	loop.Append(loop)
	if _, err := pyjson.Dump(loop, pyjson.Options{}); !errors.Is(err, value.ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, null, "\ud83d\ude00\n"], "b": NaN}`)
	f.Fuzz(func(t *testing.T, text string) {
		v, err := pyjson.Load(strings.ToValidUTF8(text, "?"))
		if err != nil {
			return
		}
		written, _ := pyjson.Dump(v, pyjson.Options{ASCII: true})
		if back, err := pyjson.Load(written); err != nil || !recorded.Same(back, v) {
			t.Fatalf("%q was written as %q: %v", text, written, err)
		}
	})
}
