package serialize

import (
	"os"
	"testing"

	"pinch/internal/lang/value"
)

// The two files are the same data, as Python's plistlib writes it.
func TestPropertyLists(t *testing.T) {
	texts := map[string]string{}
	for format, name := range map[string]string{"FMT_XML": "xml", "FMT_BINARY": "binary"} {
		text, err := os.ReadFile("testdata/" + name + ".plist")
		if err != nil {
			t.Fatal(err)
		}
		texts[format] = string(text)
	}
	for from, text := range texts {
		data, err := Load("plist", text)
		if err != nil {
			t.Fatal(from, err)
		}
		for to, want := range texts {
			if got, err := Dump("plist", data, value.DictOf("fmt", to), false); got != want {
				t.Errorf("%s to %s: got %q and %v, want %q", from, to, got, err, want)
			}
		}
		if _, err := Load("plist", text[:len(text)/2]); err == nil {
			t.Errorf("half of %s was read", from)
		}
		for i := range len(text) {
			_, _ = Load("plist", text[:i]+"\xaf"+text[i+1:]) // Damage must neither panic nor hang.
		}
	}
	if _, err := Dump("plist", value.DictOf("a", nil), nil, false); err == nil {
		t.Error("None was written")
	}
}
