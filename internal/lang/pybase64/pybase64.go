// Package pybase64 reads and writes Base64 as Python's base64 module does. It touches nothing.
package pybase64

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/lang/value"
)

// Encode is b64encode.
func Encode(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

// Lines is encodebytes: lines of 76 characters, each with a line break.
func Lines(data string) string {
	var b strings.Builder
	for line := range slices.Chunk([]byte(data), 57) {
		b.WriteString(Encode(string(line)) + "\n")
	}
	return b.String()
}

// Decode is b64decode, which skips what is not in the alphabet.
func Decode(encoded string) ([]byte, error) {
	text := strings.Map(func(r rune) rune {
		isLetter, isDigit := 'a' <= r|0x20 && r|0x20 <= 'z', '0' <= r && r <= '9'
		if isLetter || isDigit || strings.ContainsRune("+/=", r) {
			return r
		}
		return -1
	}, encoded)
	digits, _, _ := strings.Cut(text, "=")
	data, err := base64.RawStdEncoding.DecodeString(digits)
	if err != nil || len(text) < (len(digits)+3)/4*4 {
		return nil, errors.New("incorrect padding")
	}
	return data, nil
}

// DecodeText is Decode, giving text where the data is UTF-8 and bytes where it is not.
func DecodeText(encoded string) (value.Value, error) {
	data, err := Decode(encoded)
	if utf8.Valid(data) {
		return string(data), err
	}
	return value.Bytes(data), err
}
