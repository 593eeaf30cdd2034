// Package strftime formats times as the C library does in the C locale. It touches nothing.
package strftime

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Format is Python's datetime.strftime for a time without a zone, as Salt uses it: %z and %Z are empty.
func Format(t time.Time, format string) string {
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(format, "%")
		b.WriteString(before)
		if !found {
			return b.String()
		}
		directive := strings.TrimLeft(rest, "-_0^")
		flags := rest[:len(rest)-len(directive)]
		if directive == "" {
			return b.String() + "%" + rest
		}
		text, ok := field(t, directive[0], flags)
		if !ok {
			text = "%" + flags + directive[:1]
		} else if strings.Contains(flags, "^") {
			text = strings.ToUpper(text)
		}
		b.WriteString(text)
		format = directive[1:]
	}
}

func field(t time.Time, letter byte, flags string) (string, bool) {
	if layout, ok := map[byte]string{
		'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'c': time.ANSIC, 'D': "01/02/06", 'x': "01/02/06",
		'F': time.DateOnly, 'p': "PM", 'P': "pm", 'r': "03:04:05 PM", 'R': "15:04", 'T': time.TimeOnly, 'X': time.TimeOnly,
		'n': "\n", 't': "\t", '%': "%", 'z': "", 'Z': "",
	}[letter]; ok {
		return t.Format(layout), true
	}
	if letter == 's' {
		return strconv.FormatInt(t.Unix(), 10), true
	}
	isoYear, isoWeek := t.ISOWeek()
	weekday, hour12 := int(t.Weekday()), cmp.Or(t.Hour()%12, 12)
	number, ok := map[byte]struct{ n, width int }{
		'C': {t.Year() / 100, 2}, 'd': {t.Day(), 2}, 'e': {t.Day(), 2}, 'f': {t.Nanosecond() / 1000, 6}, 'G': {isoYear, 1},
		'g': {isoYear % 100, 2}, 'H': {t.Hour(), 2}, 'k': {t.Hour(), 2}, 'I': {hour12, 2}, 'l': {hour12, 2}, 'j': {t.YearDay(), 3},
		'm': {int(t.Month()), 2}, 'M': {t.Minute(), 2}, 'S': {t.Second(), 2}, 'u': {cmp.Or(weekday, 7), 1}, 'w': {weekday, 1},
		'U': {(t.YearDay() + 6 - weekday) / 7, 2}, 'W': {(t.YearDay() + 6 - (weekday+6)%7) / 7, 2}, 'V': {isoWeek, 2},
		'y': {t.Year() % 100, 2}, 'Y': {t.Year(), 1},
	}[letter]
	switch {
	case strings.Contains(flags, "-"):
		return strconv.Itoa(number.n), ok
	case strings.Contains(flags, "_") || strings.IndexByte("ekl", letter) >= 0 && !strings.Contains(flags, "0"):
		return fmt.Sprintf("%*d", number.width, number.n), ok
	}
	return fmt.Sprintf("%0*d", number.width, number.n), ok
}
