package controller

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pinch/internal/salt/secret"
)

func TestOutputBecomesLines(t *testing.T) {
	const pause = ""
	long := strings.Repeat("x", maxLineBytes-1)
	for _, c := range []struct{ parts, want []string }{
		{[]string{"a", "b\n\nc"}, []string{"ab", "", "c"}},
		{[]string{"a\r", "\n\r\n\rb\r\rc\n"}, []string{"a", "", "b", "c"}},
		{[]string{"a", pause, "\n", "b", pause, pause, "c\n"}, []string{"a", "b", "c"}},
		{[]string{"a\xc3", pause, "\xa9\xc3"}, []string{"a", "é\xc3"}},
		{[]string{long, "x", "\n", long + "é"}, []string{long + "x", long, "é"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got []string
			w := lineWriter{job: t.Context(), masker: new(secret.Set).Stream(), show: func(lines []string) { got = append(got, lines...) }}
			for _, part := range c.parts {
				if part == pause {
					time.Sleep(2 * lineWait)
				}
				w.add(part)
			}
			w.end(false)
			if !slices.Equal(got, c.want) {
				t.Errorf("%.20q gave %.20q", c.parts, got)
			}
		})
	}
}

func TestOutputOfAStoppedJobEndsSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var secrets secret.Set
		secrets.Add("hunter2")
		job, stop := context.WithCancel(t.Context())
		var got []string
		w := lineWriter{job: job, masker: secrets.Stream(), show: func(lines []string) { got = append(got, lines...) }}
		stop()
		w.add("last words\nhunter")
		time.Sleep(2 * lastWordsWait)
		w.add("2\nbacklog\n")
		w.end(false)
		if !slices.Equal(got, []string{"last words", secret.Mask}) {
			t.Errorf("got %q", got)
		}
	})
}
