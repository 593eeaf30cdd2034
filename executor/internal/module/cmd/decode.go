package cmd

import (
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/lang/textcodec"
)

// checkEncoding is asked before a command runs, so that none runs only to have its output lost.
func (o *options) checkEncoding() error {
	_, err := textcodec.Decode("", string(o.OutputEncoding))
	return err
}

// decode reads output in a known encoding. What is not valid in it becomes U+FFFD.
func decode(output, encoding string) string {
	if text, err := textcodec.Decode(output, encoding); err == nil {
		return text
	}
	width := 1
	for ; width < 4; width *= 2 {
		if _, err := textcodec.Decode(strings.Repeat("\x00", width), encoding); err == nil {
			break
		}
	}
	var text strings.Builder
	for unit := range slices.Chunk([]byte(output), width) {
		character, err := textcodec.Decode(string(unit), encoding)
		if err != nil {
			character = string(utf8.RuneError)
		}
		text.WriteString(character)
	}
	return text.String()
}
