package render

import (
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
)

// Each case has documents, which are merged in turn by the strategy aggregate, and what Salt
// makes of them. Where Salt loses the items of a repeated plain list, `pinch` has our result.
func TestYamlexAgreesWithSalt(t *testing.T) {
	for _, c := range recorded.Cases(t, "yamlex-cases.jsonl") {
		all := value.NewDict()
		for _, text := range value.Strings(value.OneOrMany(c.At("documents"))) {
			data, err := renderer().Data(t.Context(), sls(text), "yamlex")
			if err != nil {
				t.Fatalf("%s: %v", c.At("name"), err)
			}
			if all, err = nested.Merge(all, data.(*value.Dict), "aggregate", false); err != nil {
				t.Fatal(err)
			}
		}
		want := c.StringAt("want")
		if c.Has("pinch") {
			want = c.StringAt("pinch")
		}
		if got, _ := pyjson.Dump(all, pyjson.Options{}); got != want {
			t.Errorf("%s: got %s, want %s", c.At("name"), got, want)
		}
	}
}
