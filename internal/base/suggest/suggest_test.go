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

func TestSLS(t *testing.T) {
	names := []string{"a", "nginx", "nginx.conf", "nginx.ssl", "apache.ssl"}
	for name, want := range map[string]string{
		"nginx.sls": "nginx", "nginx/init.sls": "nginx", "salt://nginx/conf.sls": "nginx.conf", "ngnix": "nginx", "conf": "nginx.conf",
		"ssl": "", "b": "",
	} {
		if got := NewIndex(names).SLS(name); got != ask(want) {
			t.Errorf("%s: got %q, want %q", name, got, ask(want))
		}
	}
}
