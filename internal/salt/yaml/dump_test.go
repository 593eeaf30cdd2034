package yaml

import (
	"errors"
	"testing"

	"pgregory.net/rapid"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

func TestDumpAgreesWithSalt(t *testing.T) {
	for i, c := range recorded.Cases(t, "yaml-dump-cases.jsonl") {
		options, dump, data := FilterOptions(), Dump, c.At("data")
		switch c.At("use") {
		case "outputter":
			options = OutputterOptions()
		case "serializer":
			options, dump = SerializerOptions(), Serialize
		}
		for name, v := range c.DictAt("options").All() {
			n, _ := v.(int64)
			switch name {
			case "default_flow_style":
				options.Flow = map[any]Flow{nil: FlowAuto, true: FlowAlways, false: FlowNever}[v]
			case "indent":
				options.Indent = int(n)
			case "width":
				options.Width = int(n)
			case "allow_unicode":
				options.AllowUnicode = v == true
			case "explicit_start":
				options.ExplicitStart = true
			case "explicit_end":
				options.ExplicitEnd = true
			case "sort_keys":
				options.SortKeys = SortNone
			case "default_style":
				options.DefaultStyle = value.Str(v)
			}
		}
		if c.Has("source") {
			data, _ = Load(c.StringAt("source"))
		}
		if got, err := dump(data, options); err != nil || got != c.At("text") {
			t.Errorf("line %d: %+v %v\n got %q\nwant %q", i+1, options, err, got, c.At("text"))
		}
	}
}

func TestDumpRefusesDeepData(t *testing.T) {
	deep := value.NewList()
	for range 2 * value.MaxDepth {
		deep = value.ListOf(deep)
	}
	if _, err := Dump(deep, Options{}); !errors.Is(err, value.ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}

func checkRoundTrip(t interface{ Fatalf(string, ...any) }, v value.Value, options Options) {
	text, err := Dump(v, options)
	if err != nil {
		t.Fatalf("%s: %v", value.Repr(v), err)
	}
	if back, err := Load(text); err != nil || !recorded.Same(back, v) {
		t.Fatalf("%s was written as %q and read as %s, %v", value.Repr(v), text, value.Repr(back), err)
	}
}

func values(depth int) *rapid.Generator[value.Value] {
	text := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("ab01 \n\t:#-?'\"\\/.,[{~é\u2028"))),
		rapid.SampledFrom([]string{"yes", "0644", "1:30", "null", "<<", "=", "2020-01-02"})).AsAny()
	scalar := rapid.OneOf(text, rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny(), rapid.Just[value.Value](nil),
		rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) value.Value { return value.Bytes(b) }))
	if depth == 0 {
		return scalar
	}
	items := rapid.SliceOfN(values(depth-1), 0, 4)
	return rapid.OneOf(scalar,
		rapid.Map(items, func(items []value.Value) value.Value { return value.ListOf(items...) }),
		rapid.Custom(func(t *rapid.T) value.Value {
			d := &value.Dict{Ordered: true}
			for _, item := range items.Draw(t, "values") {
				d.Set(scalar.Draw(t, "key"), item)
			}
			return d
		}))
}

func TestWriteThenRead(t *testing.T) {
	data := values(3)
	options := rapid.Custom(func(t *rapid.T) Options {
		return Options{
			Flow: Flow(rapid.IntRange(0, 2).Draw(t, "flow")), Indent: rapid.IntRange(0, 9).Draw(t, "indent"),
			Width: rapid.IntRange(-1, 40).Draw(t, "width"), AllowUnicode: rapid.Bool().Draw(t, "unicode"),
			ExplicitStart: rapid.Bool().Draw(t, "start"),
		}
	})
	for seed := range 3000 {
		checkRoundTrip(t, data.Example(seed), options.Example(seed))
	}
}
