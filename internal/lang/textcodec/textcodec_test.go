package textcodec

import "testing"

func TestRoundTrip(t *testing.T) {
	for _, c := range [][3]string{
		{"é", "latin-1", "\xe9"},
		{"€", "cp1252", "\x80"},
		{"a", "utf-8-sig", "\xef\xbb\xbfa"},
		{"a😀", "UTF-16", "\xff\xfea\x00\x3d\xd8\x00\xde"},
		{"a", "utf_32_be", "\x00\x00\x00a"},
	} {
		encoded, err := Encode(c[0], c[1], "strict")
		if decoded, _ := Decode(encoded, c[1]); err != nil || encoded != c[2] || decoded != c[0] {
			t.Errorf("%s: got %q and %q, %v", c[1], encoded, decoded, err)
		}
	}
}

func TestCharacterThatTheEncodingLacks(t *testing.T) {
	for onError, want := range map[string]string{"strict": "", "ignore": "a", "replace": "a?", "backslashreplace": `a\xe9`, "xmlcharrefreplace": "a&#233;"} {
		if got, err := Encode("aé", "ascii", onError); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", onError, got, err)
		}
	}
}
