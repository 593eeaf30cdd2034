package yaml

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"pinch/internal/lang/value"
)

// Python refuses to convert longer numbers, since the time grows with the square.
const maxDigits = 4300

const (
	tagString = "!!str"
	tagInt    = "!!int"
	tagFloat  = "!!float"
	tagBool   = "!!bool"
	tagNull   = "!!null"
	tagTime   = "!!timestamp"
	tagBinary = "!!binary"
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) })
}

// The plain scalars of YAML 1.1 that are not strings.
var (
	intPattern   = lazyPattern(`[-+]?(?:0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(?::[0-5]?[0-9])*)`)
	floatPattern = lazyPattern(`(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?` +
		`|[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+\.[0-9_]*|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)`)
	timePattern = lazyPattern(`\d{4}-\d\d-\d\d|\d{4}-\d\d?-\d\d?(?:[Tt]|[ \t]+)\d\d?:\d\d:\d\d(?:\.\d*)?` +
		`(?:[ \t]*(?:Z|[-+]\d\d?(?::\d\d)?))?`)
)

// implicitTag tells what text means when it stands without quotes.
func implicitTag(text string) string {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return tagNull
	case "yes", "Yes", "YES", "no", "No", "NO", "true", "True", "TRUE", "false", "False", "FALSE",
		"on", "On", "ON", "off", "Off", "OFF":
		return tagBool
	case "<<":
		return "!!merge"
	case "=":
		return "!!value"
	}
	switch {
	case strings.IndexByte("0123456789+-.", text[0]) < 0:
		return tagString
	case strings.Trim(text, "01234567") == "", intPattern().MatchString(text):
		return tagInt
	case strings.Contains(text, ".") && floatPattern().MatchString(text):
		return tagFloat
	case len(text) > 4 && text[4] == '-' && timePattern().MatchString(text):
		return tagTime
	}
	return tagString
}

// inWord marks the bytes that mean nothing to YAML, wherever in a scalar they stand.
var inWord = func() (marks [256]bool) {
	for c := byte('!'); c <= '~'; c++ {
		marks[c] = strings.IndexByte("#,[]{}&*!|>'\"%@`?:", c) < 0
	}
	return marks
}()

// isWord tells, quickly, that text can stand as a plain scalar anywhere. Most scalars are such.
func isWord(text string) bool {
	for i := range len(text) {
		if !inWord[text[i]] {
			return false
		}
	}
	return text != "" && text != "-" && !strings.HasPrefix(text, "---") && !strings.HasPrefix(text, "...")
}

func construct(tag, text string) (value.Value, error) {
	switch tag {
	case tagString, tagTime, "!!python/unicode":
		return text, nil
	case tagNull:
		return nil, nil
	case tagBool:
		switch strings.ToLower(text) {
		case "yes", "true", "on":
			return true, nil
		case "no", "false", "off":
			return false, nil
		}
		return nil, fmt.Errorf("%q is not a boolean", text)
	case tagInt:
		return parseInt(text)
	case tagFloat:
		return parseFloat(text)
	case tagBinary:
		data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
		if err != nil {
			return nil, fmt.Errorf("failed to decode base64 data: %w", err)
		}
		return value.Bytes(data), nil
	case "!!merge", "!!value":
		return nil, fmt.Errorf("a bare %s has a special meaning in YAML; put it in quotes", text)
	}
	return nil, fmt.Errorf("could not determine a constructor for the tag '%s'", tag)
}

func cutSign(text string) (rest string, negative bool) {
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return rest, true
	}
	return strings.TrimPrefix(text, "+"), false
}

func parseInt(text string) (value.Value, error) {
	if len(text) > maxDigits {
		return nil, fmt.Errorf("a number is longer than the limit of %d digits", maxDigits)
	}
	digits := text
	if strings.HasPrefix(text, "0") && !strings.HasPrefix(text, "0b") && !strings.HasPrefix(text, "0x") {
		// Salt reads 0644 as 644, so that a file mode keeps its digits. With a sign it is still octal.
		if digits = strings.TrimLeft(text, "0"); strings.Trim(digits, "0_") == "" {
			return int64(0), nil
		}
	}
	digits, negative := cutSign(strings.ReplaceAll(digits, "_", ""))
	total := new(big.Int)
	for i, part := range strings.Split(digits, ":") {
		base := 10
		if i == 0 {
			base = 0
		}
		n, ok := new(big.Int).SetString(part, base)
		if !ok {
			return nil, fmt.Errorf("%q is not an integer", text)
		}
		total.Add(total.Mul(total, big.NewInt(60)), n)
	}
	if negative {
		total.Neg(total)
	}
	return value.Int(total), nil
}

func parseFloat(text string) (value.Value, error) {
	digits, negative := cutSign(strings.ToLower(strings.ReplaceAll(text, "_", "")))
	if digits == ".inf" || digits == ".nan" {
		digits = digits[1:]
	}
	total, weight := 0.0, 1.0
	for _, part := range slices.Backward(strings.Split(digits, ":")) {
		f, err := strconv.ParseFloat(part, 64)
		if err != nil && !errors.Is(err, strconv.ErrRange) {
			return nil, fmt.Errorf("%q is not a number", text)
		}
		total += float64(f * weight)
		weight *= 60
	}
	if negative {
		total = math.Copysign(total, -1)
	}
	return total, nil
}

func formatFloat(f float64) string {
	switch text := value.Repr(f); {
	case math.IsNaN(f):
		return ".nan"
	case math.IsInf(f, 0):
		return strings.Replace(text, "inf", ".inf", 1)
	case !strings.Contains(text, "."):
		// YAML 1.1 takes 1e+17 for a string.
		return strings.Replace(text, "e", ".0e", 1)
	default:
		return text
	}
}
