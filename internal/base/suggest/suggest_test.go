package suggest

import (
	"slices"
	"testing"
)

func TestClosest(t *testing.T) {
	names := []string{"makedirs", "mode", "user", "group", "host", "port"}
	for name, want := range map[string]string{"make_dirs": "makedirs", "usre": "user", "Host": "host", "owner": "", "mode": ""} {
		if got := Closest(name, slices.Values(names)); got != want {
			t.Errorf("Closest(%q) = %q, want %q", name, got, want)
		}
	}
}
