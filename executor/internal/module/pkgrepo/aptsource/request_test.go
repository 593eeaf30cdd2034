package aptsource

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const embedded = "Signed-By:\n -----BEGIN PGP PUBLIC KEY BLOCK-----\n .\n abc\n"

// stanzaOf is a stanza of the suite s at http://a.
func stanzaOf(rest string) string { return "Types: deb\nURIs: http://a\nSuites: s\n" + rest }

func TestARequestChangesOnlyWhatItNames(t *testing.T) {
	const same = "(no change)"
	keyed := stanzaOf("Components: main contrib\nSigned-By: /k\n")
	for name, c := range map[string]struct{ before, request, after string }{
		"a stanza has the component":     {keyed, "deb http://a/ s contrib", same},
		"two lines have it between them": {"deb http://a s main\ndeb http://a s contrib\n", "deb http://a s contrib main", same},
		"a line has it":                  {"deb [signed-by=/k] http://a s main contrib # why\n", "deb http://a s contrib", same},
		"a line keeps its key":           {"deb [signed-by=/k] http://a s main\n", "deb http://a s main", same},
		"a stanza gains a component":     {keyed, "deb http://a s contrib x", stanzaOf("Components: main contrib x\nSigned-By: /k\n")},
		"a stanza gains an architecture": {
			stanzaOf("Components: main\nArchitectures: arm64 amd64\n"), "deb [arch=amd64,i386] http://a s main",
			stanzaOf("Components: main\nArchitectures: arm64 amd64 i386\n"),
		},
		"another architecture is another entry": {
			"deb [arch=arm64] http://a s main\n", "deb [arch=i386] http://a s main",
			"deb [arch=arm64] http://a s main\ndeb [arch=i386] http://a s main\n",
		},
		"a new line takes the key of its release": {
			"deb [signed-by=/k] http://a s main\n", "deb-src http://a s main",
			"deb [signed-by=/k] http://a s main\ndeb-src [signed-by=/k] http://a s main\n",
		},
		"a new key goes to all of the release": {
			"deb [signed-by=/k] http://a s main\ndeb-src [signed-by=/k] http://a s main\ndeb [signed-by=/k] http://a t main\n", "deb [signed-by=/n] http://a s main",
			"deb [signed-by=/n] http://a s main\ndeb-src [signed-by=/n] http://a s main\ndeb [signed-by=/k] http://a t main\n",
		},
		"an embedded key and unknown fields stay": {
			stanzaOf("X-Name: Ours, and more\nComponents: main\n" + embedded), "deb http://a s main x",
			stanzaOf("X-Name: Ours, and more\nComponents: main x\n" + embedded),
		},
		"one component is switched on": {
			keyed + "Enabled: no\n", "deb http://a s main",
			stanzaOf("Components: contrib\nSigned-By: /k\nEnabled: no\n\n") + stanzaOf("Components: main\nSigned-By: /k\nEnabled: yes\n"),
		},
		"one component is switched off": {"deb http://a s main contrib\n", "#deb http://a s main", "deb http://a s contrib\n# deb http://a s main\n"},
		"one type is removed": {
			"# why\nTypes: deb deb-src\nURIs: http://a\nSuites: s\nComponents: main\n", "-deb-src http://a s main",
			"# why\n" + stanzaOf("Components: main\n"),
		},
		"one component is removed":            {keyed, "-deb http://a s main", stanzaOf("Components: contrib\nSigned-By: /k\n")},
		"another architecture is not removed": {"deb [arch=arm64] http://a s main\n", "-deb [arch=i386] http://a s main", same},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "a.list")
			if strings.Contains(c.before, "URIs:") {
				path += ".sources"
			}
			got := edited(t, path, c.before, c.request)
			if cmp.Or(got, same) != c.after {
				t.Fatalf("got\n%s", got)
			}
			if again := edited(t, path, cmp.Or(got, c.before), c.request); again != "" {
				t.Errorf("a second run gives\n%s", again)
			}
		})
	}
}

// edited returns the new text of a file, if a request changes it. One that starts with - is a removal.
func edited(t *testing.T, path, text, request string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	sources, err := Load(t.TempDir(), path)
	if err != nil {
		t.Fatal(err)
	}
	line, isRemoval := strings.CutPrefix(request, "-")
	r := Request{DefaultFile: path, HostArch: "amd64"}
	if r.Entry, err = ParseLine(line); err != nil {
		t.Fatal(err)
	}
	if isRemoval {
		if _, err := sources.Remove(r); err != nil {
			t.Fatal(err)
		}
	} else if change := sources.Ensure(r); (change != nil) != (len(sources.Edited()) > 0) {
		t.Errorf("the change %v does not agree with the edits %q", change, sources.Edited())
	}
	return sources.Edited()[path]
}
