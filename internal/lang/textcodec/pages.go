package textcodec

import (
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// codePage returns the other common encodings of one byte a character, or nil.
func codePage(key string) *charmap.Charmap {
	return map[string]*charmap.Charmap{
		"iso88592": charmap.ISO8859_2, "latin2": charmap.ISO8859_2, "iso88595": charmap.ISO8859_5, "iso88597": charmap.ISO8859_7,
		"iso88599": charmap.ISO8859_9, "iso885915": charmap.ISO8859_15, "latin9": charmap.ISO8859_15,
		"cp1250": charmap.Windows1250, "cp1251": charmap.Windows1251, "cp437": charmap.CodePage437,
		"cp850": charmap.CodePage850, "cp866": charmap.CodePage866, "koi8r": charmap.KOI8R,
	}[strings.Replace(key, "windows", "cp", 1)]
}
