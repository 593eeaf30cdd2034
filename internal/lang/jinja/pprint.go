package jinja

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/base/sorting"
	"pinch/internal/lang/value"
)

const prettyWidth = 80

// PrettyPrint is Python's pprint.pformat.
func PrettyPrint(v Value) string {
	var p prettyPrinter
	p.format(withSortedKeys(Bounded(v)), 0, 0, true)
	return p.String()
}

func withSortedKeys(v Value) Value {
	if d, ok := v.(*value.Dict); ok {
		keys, sorted := d.Keys(), &value.Dict{Ordered: d.Ordered}
		if !d.Ordered {
			sorting.Stable(keys, lenientOrder)
		}
		for _, key := range keys {
			sorted.Set(key, withSortedKeys(d.At(key)))
		}
		return sorted
	}
	if _, ok := value.Items(v); ok {
		return mapStrings(v, withSortedKeys)
	}
	return v
}

func lenientOrder(a, b Value) int {
	if sign, err := value.Compare(a, b); err == nil {
		return sign
	}
	return cmp.Compare(value.TypeName(a), value.TypeName(b))
}

type prettyPrinter struct{ strings.Builder }

// format writes v from the given column, leaving room for reserve more characters on its last line.
func (p *prettyPrinter) format(v Value, column, reserve int, top bool) {
	checkText(int64(p.Len()))
	flat := Repr(v)
	if utf8.RuneCountInString(flat) <= prettyWidth-column-reserve {
		p.WriteString(flat)
		return
	}
	element := func(item Value, column, reserve int) { p.format(item, column, reserve, false) }
	switch v := v.(type) {
	case *value.List:
		p.lines("[", v.Items, "]", column, reserve, element)
	case value.Tuple:
		end := ")"
		if len(v) == 1 {
			end = ",)"
		}
		p.lines("(", v, end, column, reserve, element)
	case *value.Set:
		items := slices.Clone(v.Items())
		sorting.Stable(items, lenientOrder)
		p.lines("{", items, "}", column, reserve, element)
	case *value.Dict:
		if v.Ordered {
			p.lines("OrderedDict([", (&view{v, "items"}).items(), "])", column, reserve, element)
			return
		}
		p.lines("{", v.Keys(), "}", column, reserve, func(key Value, column, reserve int) {
			label := Repr(key) + ": "
			p.WriteString(label)
			element(v.At(key), column+Len(label), reserve)
		})
	case string:
		p.text(v, column, reserve, top)
	default:
		p.WriteString(flat)
	}
}

func (p *prettyPrinter) lines(start string, items []Value, end string, column, reserve int, each func(Value, int, int)) {
	p.WriteString(start)
	column += len(start)
	for i, item := range items {
		if i == len(items)-1 {
			each(item, column, reserve+len(end))
			break
		}
		each(item, column, 1)
		p.WriteString(",\n" + repeatText(" ", column))
	}
	p.WriteString(end)
}

// text cuts a long string into adjacent literals, at line ends and between words.
func (p *prettyPrinter) text(text string, column, reserve int, top bool) {
	if top {
		column, reserve = column+1, reserve+1
	}
	var pieces []Value
	lines := SplitLines(text, true)
	for i, line := range lines {
		current, words := "", matches(`\S+\s*|\s+`, line)
		for j, word := range words {
			room := prettyWidth - column
			if i == len(lines)-1 && j == len(words)-1 {
				room -= reserve
			}
			if current != "" && Len(Repr(current+word.Text())) > room {
				pieces, current = append(pieces, current), ""
			}
			current += word.Text()
		}
		pieces = append(pieces, current)
	}
	switch joined := joinWith(pieces, "\n"+repeatText(" ", column), Repr); {
	case len(pieces) < 2:
		p.WriteString(Repr(text))
	case top:
		p.WriteString("(" + joined + ")")
	default:
		p.WriteString(joined)
	}
}
