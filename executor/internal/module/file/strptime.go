package file

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A timeFormat reads a time from a name, as Python's strptime does in the C locale.
type timeFormat struct {
	pattern    *regexp.Regexp
	directives []byte // One for each group.
}

func directivePattern(directive byte) string {
	switch directive {
	case 'Y':
		return `\d{4}`
	case 'y':
		return `\d\d`
	case 'm', 'I':
		return `1[0-2]|0[1-9]|[1-9]`
	case 'd':
		return `3[01]|[12]\d|0[1-9]|[1-9]| [1-9]`
	case 'H':
		return `2[0-3]|[01]\d|\d`
	case 'M', 'S':
		return `[0-5]\d|\d`
	case 'f':
		return `\d{1,6}`
	case 'j':
		return `36[0-6]|3[0-5]\d|[12]\d\d|0[1-9]\d|00[1-9]|[1-9]\d|0[1-9]|[1-9]`
	case 'b':
		return "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
	case 'B':
		return "january|february|march|april|may|june|july|august|september|october|november|december"
	case 'a':
		return "mon|tue|wed|thu|fri|sat|sun"
	case 'A':
		return "monday|tuesday|wednesday|thursday|friday|saturday|sunday"
	case 'p':
		return "am|pm"
	case '%':
		return "%"
	}
	return ""
}

func parseTimeFormat(format string) (f timeFormat, err error) {
	pattern := "(?i)^"
	for {
		literal, rest, found := strings.Cut(format, "%")
		pattern += strings.ReplaceAll(regexp.QuoteMeta(literal), " ", `\s+`)
		if !found {
			break
		}
		if rest == "" || directivePattern(rest[0]) == "" {
			return f, fmt.Errorf("%%%.1s in strptime_format is not supported by pinch", rest)
		}
		pattern += "(" + directivePattern(rest[0]) + ")"
		f.directives, format = append(f.directives, rest[0]), rest[1:]
	}
	f.pattern, err = regexp.Compile(pattern + "$")
	return f, err
}

// parse gives a time in UTC, which stands for no zone.
func (f timeFormat) parse(name string) (time.Time, bool) {
	groups := f.pattern.FindStringSubmatch(name)
	if groups == nil {
		return time.Time{}, false
	}
	field := map[byte]int{'Y': 1900, 'm': 1, 'd': 1}
	for i, directive := range f.directives {
		text := strings.ToLower(strings.TrimSpace(groups[i+1]))
		n, _ := strconv.Atoi(text) // A word is read below.
		switch directive {
		case 'y':
			directive, n = 'Y', 1969+(n+31)%100
		case 'b', 'B':
			directive, n = 'm', 1+strings.Index(directivePattern('b'), text[:3])/len("jan|")
		case 'f':
			n, _ = strconv.Atoi((text + "00000000")[:9]) // These are digits.
		case 'p':
			n = 12 * strings.Count(text, "pm")
		}
		field[directive] = n
	}
	if field['I'] > 0 {
		field['H'] = field['I']%12 + field['p']
	}
	if field['j'] > 0 {
		field['m'], field['d'] = 1, field['j']
	}
	t := time.Date(field['Y'], time.Month(field['m']), field['d'], field['H'], field['M'], field['S'], field['f'], time.UTC)
	return t, field['j'] > 0 || t.Day() == field['d']
}
