package pgpkey

import (
	"bytes"
	"os"
	"testing"
)

// The fingerprints and the armour are gpg's.
func TestParse(t *testing.T) {
	text, err := os.ReadFile("testdata/two-keys.asc")
	if err != nil {
		t.Fatal(err)
	}
	ring, err := Parse(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
	hasBoth := len(ring) == 2 && ring[0].Is("7F8BB3C61587D654271C75A0F11E6F08D736390B") && ring[1].Is("E3D7924B24B7955A")
	if err != nil || !hasBoth || ring.Has("00000000") {
		t.Fatalf("got %v, %v", ring, err)
	}
	if got := append(ring[:1].Armored(), ring[1:].Armored()...); !bytes.Equal(got, text) {
		t.Errorf("armoured as\n%s", got)
	}
	binary := ring.Binary()
	for size := range binary {
		if part, err := Parse(binary[:size]); err == nil && len(part.Binary()) != size {
			t.Errorf("%d bytes were read as %d", size, len(part.Binary()))
		}
	}
	for _, bad := range []string{"", "<html>", string(text[:100]), "\x94\x01\x04", "\x9a\xff\xff\xff\xff"} {
		if _, err := Parse([]byte(bad)); err == nil {
			t.Errorf("%q was taken for a key", bad)
		}
	}
}

func TestCovers(t *testing.T) {
	const key, user, signature, renewal, trust = "\x98\x02\x04k", "\xb4\x01u", "\x88\x01s", "\x88\x01r", "\xb0\x01t"
	for name, c := range map[string]struct {
		have, wanted string
		covers       bool
	}{
		"as gpg stores it": {"\xc6\x02\x04k" + trust + user + signature, key + user + signature + "\xb0\x01x", true},
		"renewed":          {key + user + signature, key + user + renewal, false},
		"another key":      {"\x98\x02\x04o" + user + signature, key + user + signature, false},
	} {
		have, errHave := Parse([]byte(c.have))
		wanted, errWanted := Parse([]byte(c.wanted))
		if errHave != nil || errWanted != nil || have.Covers(wanted...) != c.covers {
			t.Errorf("%s: covers is not %t (%v, %v)", name, c.covers, errHave, errWanted)
		}
	}
}
