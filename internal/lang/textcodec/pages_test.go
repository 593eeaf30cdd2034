package textcodec

import (
	"cmp"
	"hash/crc32"
	"testing"
)

// Each sum is of what Python decodes the 256 bytes to, with "!" for a byte that it refuses.
func TestCodePagesAreThoseOfPython(t *testing.T) {
	for name, want := range map[string]uint32{
		"iso-8859-2":   0xec22f3a0,
		"iso-8859-5":   0xef4aad4c,
		"iso-8859-7":   0x1054a912,
		"iso-8859-9":   0xc188a953,
		"iso-8859-15":  0x0b55713a,
		"cp1250":       0x5ee75f7c,
		"windows-1251": 0x13879b42,
		"cp1252":       0x05df9c89,
		"cp437":        0x4d8e9e4b,
		"cp850":        0x3c57db7e,
		"cp866":        0x18354155,
		"koi8-r":       0x4c6b86eb,
	} {
		all := ""
		for i := range 256 {
			data := string([]byte{byte(i)})
			text, err := Decode(data, name)
			if back, _ := Encode(text, name, "strict"); err == nil && back != data {
				t.Errorf("%s: %q comes back as %q", name, data, back)
			}
			all += cmp.Or(text, "!")
		}
		if crc32.ChecksumIEEE([]byte(all)) != want {
			t.Errorf("%s decodes to %q", name, all)
		}
	}
}
