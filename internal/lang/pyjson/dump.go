package pyjson

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"pinch/internal/lang/value"
)

// MaxDumpBytes bounds the text that Dump writes.
const MaxDumpBytes = 256 << 20

// Options are the arguments of json.dumps. The zero value writes one line with
// ", " and ": ", and leaves other alphabets as they are.
type Options struct {
	Indent        int    // Spaces a level. Above 0, each item gets a line.
	Multiline     bool   // Give each item a line even without Indent, as indent=0 does.
	IndentText    string // What to indent a level with, in place of Indent spaces.
	SortKeys      bool
	ASCII         bool // ensure_ascii
	ItemSeparator string
	KeySeparator  string
	// Default turns a value that JSON cannot hold into one that it can. Without
	// it such a value is an error, but for Bytes that are UTF-8, which are text.
	Default func(value.Value) value.Value
}

// Dump is json.dumps. The text is always valid UTF-8: a stray byte becomes U+FFFD.
func Dump(v value.Value, options Options) (string, error) {
	w := writer{Options: options}
	if w.Indent > 0 && w.IndentText == "" {
		const widest = 1 << 16
		w.IndentText = strings.Repeat(" ", min(w.Indent, widest))
	}
	if w.Multiline = w.Multiline || w.IndentText != ""; w.Multiline {
		w.ItemSeparator = cmp.Or(w.ItemSeparator, ",")
	}
	w.ItemSeparator, w.KeySeparator = cmp.Or(w.ItemSeparator, ", "), cmp.Or(w.KeySeparator, ": ")
	if err := w.value(v, 0); err != nil {
		return "", err
	}
	return w.String(), nil
}

type writer struct {
	Options
	strings.Builder
}

// literal spells None, a bool or a number.
func literal(v value.Value) (string, bool) {
	switch x := v.(type) {
	case nil:
		return "null", true
	case bool, int64, *big.Int:
		return strings.ToLower(value.Repr(v)), true
	case float64:
		if math.IsNaN(x) {
			return "NaN", true
		}
		return strings.Replace(value.Repr(v), "inf", "Infinity", 1), true
	}
	return "", false
}

func asText(v value.Value) (string, bool) {
	switch x := v.(type) {
	case value.Bytes:
		return string(x), utf8.ValidString(string(x))
	case value.Hasher:
		v = x.HashAs()
	}
	text, ok := v.(string)
	return text, ok
}

func (w *writer) value(v value.Value, depth int) error {
	if depth > value.MaxDepth {
		return value.ErrTooDeep
	}
	if w.Len() > MaxDumpBytes {
		return fmt.Errorf("JSON text is past the limit of %d MiB", MaxDumpBytes>>20)
	}
	if text, ok := asText(v); ok {
		w.quote(text)
		return nil
	}
	if text, ok := literal(v); ok {
		w.WriteString(text)
		return nil
	}
	if items, ok := value.Items(v); ok {
		return w.collection("[", "]", items, depth, func(item value.Value) error { return w.value(item, depth+1) })
	}
	if d, ok := v.(*value.Dict); ok {
		return w.dict(d, depth)
	}
	if w.Default != nil {
		return w.value(w.Default(v), depth+1)
	}
	return fmt.Errorf("Object of type %s is not JSON serializable", value.TypeName(v))
}

func (w *writer) dict(d *value.Dict, depth int) error {
	keys := d.Keys()
	if w.SortKeys {
		if err := value.Sort(keys); err != nil {
			return err
		}
	}
	return w.collection("{", "}", keys, depth, func(key value.Value) error {
		text, ok := asText(key)
		if !ok {
			text, ok = literal(key)
		}
		if !ok && w.Default != nil {
			text, ok = value.Str(w.Default(key)), true
		}
		if !ok {
			return fmt.Errorf("keys must be str, int, float, bool or None, not %s", value.TypeName(key))
		}
		w.quote(text)
		w.WriteString(w.KeySeparator)
		return w.value(d.At(key), depth+1)
	})
}

func (w *writer) collection(start, end string, items []value.Value, depth int, write func(value.Value) error) error {
	w.WriteString(start)
	for i, item := range items {
		if i > 0 {
			w.WriteString(w.ItemSeparator)
		}
		w.newLine(depth + 1)
		if err := write(item); err != nil {
			return err
		}
	}
	if len(items) > 0 {
		w.newLine(depth)
	}
	w.WriteString(end)
	return nil
}

func (w *writer) newLine(depth int) {
	if w.Multiline {
		w.WriteByte('\n')
		for range depth {
			w.WriteString(w.IndentText)
		}
	}
}

func (w *writer) quote(text string) {
	w.WriteByte('"')
	for _, r := range text {
		switch {
		case r >= ' ' && r != '"' && r != '\\' && (r < 0x7f || !w.ASCII):
			w.WriteRune(r)
		case strings.ContainsRune("\"\\\b\f\n\r\t", r):
			w.WriteByte('\\')
			w.WriteByte(`"\bfnrt`[strings.IndexRune("\"\\\b\f\n\r\t", r)])
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(w, `\u%04x`, unit)
			}
		}
	}
	w.WriteByte('"')
}
