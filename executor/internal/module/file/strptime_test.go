package file

import (
	"testing"
	"time"
)

func TestTimesInNames(t *testing.T) {
	for _, c := range []struct{ format, name, want string }{
		{"db.%Y%m%d", "db.2024131", "2024-01-31T00:00:00Z"},
		{"db.%Y%m%d", "dbx20240131", ""},
		{"%Y-%m-%d", "2023-02-29", ""},
		{"%Y-%m-%d", "2023-02-28.tmp", ""},
		{"%d%b%y %I%p", "05SEP68  12am", "2068-09-05T00:00:00Z"},
		{"%B %y %I%p", "May 69 1pm", "1969-05-01T13:00:00Z"},
		{"%Y%%%j_%S.%f", "2024%060_07.25", "2024-02-29T00:00:07.25Z"},
	} {
		format, err := parseTimeFormat(c.format)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if parsed, fits := format.parse(c.name); fits {
			got = parsed.Format(time.RFC3339Nano)
		}
		if got != c.want {
			t.Errorf("%s as %s: got %q, want %q", c.name, c.format, got, c.want)
		}
	}
	for _, format := range []string{"%U", "100%"} {
		if _, err := parseTimeFormat(format); err == nil {
			t.Errorf("%s was accepted", format)
		}
	}
}
