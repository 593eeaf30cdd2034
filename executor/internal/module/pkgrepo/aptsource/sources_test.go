package aptsource

import (
	"os"
	"path/filepath"
	"testing"
)

func TestParseLine(t *testing.T) {
	for line, want := range map[string]string{
		"deb  [ arch=amd64  trusted=yes ]\thttp://a/b/ s main x # why": "deb [arch=amd64 trusted=yes] http://a/b/ s main x # why",
		"#deb-src http://[::1]/b s main":                               "# deb-src http://[::1]/b s main",
		"deb cdrom:[Debian 12 - DVD]/ s main":                          "deb cdrom:[Debian 12 - DVD]/ s main",
		"deb [arch=amd64]\n  http://a s main\n":                        "deb [arch=amd64] http://a s main",
		"deb http://a \\\n  s main":                                    "deb http://a s main",
		"# deb packages are fine":                                      "",
		"deb [arch=amd64 http://a s main":                              "",
		"deb http://a s main\ndeb http://b s main":                     "",
	} {
		if e, err := ParseLine(line); (err != nil) != (want == "") || (err == nil && e.Line() != want) {
			t.Errorf("%q gives %q, %v", line, e.Line(), err)
		}
	}
}

func TestEditingAStanzaKeepsItsOtherEntries(t *testing.T) {
	const key = "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n abc\n"
	const last = "# untouched\ntypes: deb\nURIs:  http://b\nSuites: s\nComponents: main"
	path := filepath.Join(t.TempDir(), "a.sources")
	if err := os.WriteFile(path, []byte("Types: deb\nURIs: http://a\nSuites: one\n two three\nComponents: main x\n"+key+"\n"+last), 0o666); err != nil {
		t.Fatal(err)
	}
	sources, err := Load(t.TempDir(), path)
	if err != nil || len(sources.Entries()) != 4 {
		t.Fatalf("got %v, %v", sources, err)
	}
	entries := sources.Entries()
	sources.Narrow(entries[0], nil)
	sources.Narrow(entries[2], []string{"x"})
	want := "Types: deb\nURIs: http://a\nSuites: two\nComponents: main x\n" + key + "\nTypes: deb\nURIs: http://a\nSuites: three\nComponents: x\n" + key + "\n" + last
	if got := sources.Edited()[path]; got != want {
		t.Errorf("got\n%s", got)
	}
}
