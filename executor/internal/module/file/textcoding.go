package file

import (
	"cmp"
	"fmt"
	"strings"

	"pinch/internal/lang/textcodec"
)

// A textCoding is how the text that an edit sees stands in its file. The zero one leaves bytes as they are.
type textCoding struct {
	mark string // The byte order mark, which the text does not hold.
	encoding
}

// markedCoding tells the coding from a byte order mark.
func markedCoding(data string) textCoding {
	// The mark of UTF-32 starts with that of UTF-16.
	for _, known := range [...][2]string{
		{"\xef\xbb\xbf", "utf-8"}, {"\xff\xfe\x00\x00", "utf-32-le"}, {"\x00\x00\xfe\xff", "utf-32-be"}, {"\xff\xfe", "utf-16-le"}, {"\xfe\xff", "utf-16-be"},
	} {
		if strings.HasPrefix(data, known[0]) {
			return textCoding{known[0], encoding{Encoding: known[1]}}
		}
	}
	return textCoding{}
}

// decode fails unless the text gives the very same bytes again, so that no edit damages what it does not name.
func (c textCoding) decode(data string) (string, error) {
	text, err := textcodec.Decode(strings.TrimPrefix(data, c.mark), c.Encoding)
	if err != nil {
		return "", err
	}
	if again, err := c.bytes(text); err != nil || again != data {
		return "", fmt.Errorf("the text is not valid %s", c.Encoding)
	}
	return text, nil
}

func (c textCoding) bytes(text string) (string, error) {
	data, err := c.encode(text)
	return c.mark + data, err
}

// decodeText goes by a byte order mark, or else by what is given. A file that is not what its mark says, or not
// what is given with errors to be let pass, is edited as bytes.
func decodeText(data string, given encoding) (string, textCoding, error) {
	coding := markedCoding(data)
	if coding.mark == "" {
		coding.encoding = given
	}
	if coding.Encoding == "" {
		return data, textCoding{}, nil
	}
	ownMark, err := textcodec.Encode("", coding.Encoding, "")
	if err != nil {
		return "", coding, err
	}
	if ownMark != "" { // Such a codec would give the file a mark. Only an empty one gets it.
		coding.Encoding = markedCoding(ownMark).Encoding
		if data == "" {
			coding.mark = ownMark
			return "", coding, nil
		}
	}
	text, err := coding.decode(data)
	isLenient := given.Encoding == "" || cmp.Or(given.EncodingErrors, "strict") != "strict"
	if err != nil && isLenient {
		return data, textCoding{}, nil
	}
	return text, coding, err
}
