package fileserver

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSwappedRootDoesNotReachALaterSaltenv(t *testing.T) {
	dir := t.TempDir()
	current := filepath.Join(dir, "current")
	release := func(version string) {
		for _, saltenv := range []string{"base", "dev", "other"} {
			if err := os.MkdirAll(filepath.Join(dir, version, saltenv, version), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		os.Remove(current)
		if err := os.Symlink(version, current); err != nil {
			t.Fatal(err)
		}
	}
	release("v1")
	s, err := New(Config{Envs: []Env{
		{"base", []string{current + "/base"}}, {"dev", []string{current + "/dev"}}, {"__env__", []string{current + "/__env__"}},
	}})
	if err != nil {
		t.Fatal(err)
	}
	for i, saltenv := range []string{"base", "dev", "other"} {
		if !s.For("h").Sees(saltenv, "v1") {
			t.Errorf("%s is not served from the release that the job began with", saltenv)
		}
		if i == 0 {
			release("v2")
		}
	}
}
