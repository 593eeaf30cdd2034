// Package textcodec encodes and decodes text under the names that Python gives its codecs. It touches nothing.
package textcodec

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

// cp1252 holds the characters from 0x80 to 0x9f, where it differs from Latin-1.
const cp1252 = "€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ"

type codec struct {
	width     int // Bytes in a unit; 0 for UTF-8.
	bigEndian bool
	mark      bool
	table     []rune // The character of each byte, when width is 1.
}

func find(name string) (codec, error) {
	latin := func() []rune {
		table := make([]rune, 256)
		for i := range table {
			table[i] = rune(i)
		}
		return table
	}
	key := strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(name))
	switch key {
	case "", "utf8", "utf8sig":
		return codec{mark: key == "utf8sig"}, nil
	case "ascii", "usascii":
		return codec{width: 1, table: latin()[:128]}, nil
	case "latin1", "latin", "iso88591":
		return codec{width: 1, table: latin()}, nil
	case "cp1252", "windows1252":
		table := latin()
		copy(table[0x80:], []rune(cp1252))
		return codec{width: 1, table: table}, nil
	case "utf16", "utf16le", "utf16be":
		return codec{width: 2, bigEndian: key == "utf16be", mark: key == "utf16"}, nil
	case "utf32", "utf32le", "utf32be":
		return codec{width: 4, bigEndian: key == "utf32be", mark: key == "utf32"}, nil
	}
	if page := []rune(codePage(key)); len(page) > 0 {
		table := latin()
		copy(table[len(table)-len(page):], page)
		return codec{width: 1, table: table}, nil
	}
	return codec{}, fmt.Errorf("the encoding %s is not supported by pinch", name)
}

// Encode is str.encode. onError is what becomes of a character that the encoding lacks.
func Encode(text, name, onError string) (string, error) {
	c, err := find(name)
	if c.mark {
		text = byteOrderMark + text
	}
	if err != nil || c.width == 0 {
		return text, err
	}
	var order binary.AppendByteOrder = binary.LittleEndian
	if c.bigEndian {
		order = binary.BigEndian
	}
	var out []byte
	for _, r := range text {
		switch i := slices.Index(c.table, r); {
		case c.width == 4:
			out = order.AppendUint32(out, uint32(r))
		case c.width == 2:
			for _, unit := range utf16.AppendRune(nil, r) {
				out = order.AppendUint16(out, unit)
			}
		case i >= 0 && r != utf8.RuneError:
			out = append(out, byte(i))
		default:
			instead, err := substitute(r, name, onError)
			if err != nil {
				return "", err
			}
			out = append(out, instead...)
		}
	}
	return string(out), nil
}

func substitute(r rune, name, onError string) (string, error) {
	switch onError {
	case "", "strict":
		return "", fmt.Errorf("the encoding %s has no character %U", name, r)
	case "ignore":
		return "", nil
	case "replace":
		return "?", nil
	case "xmlcharrefreplace":
		return fmt.Sprintf("&#%d;", r), nil
	case "backslashreplace":
		if r <= 0xff {
			return fmt.Sprintf(`\x%02x`, r), nil
		} else if r <= 0xffff {
			return fmt.Sprintf(`\u%04x`, r), nil
		}
		return fmt.Sprintf(`\U%08x`, r), nil
	}
	return "", fmt.Errorf("the error handler %s is not supported by pinch", onError)
}

// Decode is bytes.decode, but lets bytes that are not UTF-8 pass as UTF-8.
func Decode(data, name string) (string, error) {
	c, err := find(name)
	if err != nil {
		return "", err
	}
	if c.width > 0 {
		invalid := fmt.Errorf("the text is not valid %s", name)
		if len(data)%c.width != 0 {
			return "", invalid
		}
		c.bigEndian = c.bigEndian || c.mark && strings.HasPrefix(strings.TrimPrefix(data, "\x00\x00"), "\xfe\xff")
		var runes []rune
		for unit := range slices.Chunk([]byte(data), c.width) {
			if !c.bigEndian {
				slices.Reverse(unit)
			}
			var r rune
			for _, b := range unit {
				r = r<<8 | rune(b)
			}
			switch last := len(runes) - 1; {
			case c.width == 1 && (int(r) >= len(c.table) || c.table[r] == utf8.RuneError):
				return "", invalid
			case c.width == 1:
				runes = append(runes, c.table[r])
			case last >= 0 && utf16.IsSurrogate(runes[last]):
				runes[last] = utf16.DecodeRune(runes[last], r)
			default:
				runes = append(runes, r)
			}
		}
		data = string(runes)
	}
	if c.mark {
		data = strings.TrimPrefix(data, byteOrderMark)
	}
	return data, nil
}

// SplitLines is str.splitlines.
func SplitLines(text string) []string {
	var lines []string
	for text != "" {
		i := strings.IndexAny(text, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if i < 0 {
			return append(lines, text)
		}
		_, width := utf8.DecodeRuneInString(text[i:])
		if strings.HasPrefix(text[i:], "\r\n") {
			width = 2
		}
		lines, text = append(lines, text[:i]), text[i+width:]
	}
	return lines
}
