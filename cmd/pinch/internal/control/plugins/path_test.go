package plugins

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	"pinch/internal/proto/wire"
)

func pathOf(t *testing.T, files map[string]string) *pythonPath {
	dir, tree := t.TempDir(), fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return &pythonPath{named: []string{filepath.Join(dir, "lib")}}
}

// The questions come from a target.
func TestOnlyPythonWithinThePathIsServed(t *testing.T) {
	p := pathOf(t, map[string]string{"outside.py": "", "lib/a.py": "", "lib/key.pem": "", "lib/.hidden/b.py": "", "lib/folder/key.pem": ""})
	if a := p.answer("import a"); len(a.Files) != 1 {
		t.Fatalf("a is answered with %+v", a)
	}
	for _, question := range []string{
		"import ../outside", "import ...outside", "import " + filepath.Dir(p.named[0]) + "/outside", "import key.pem", "import .hidden.b", "import ",
		"folder ..", "folder folder", "folder ", "claims ../.. *", "claims", "",
	} {
		if a := p.answer(question); len(a.Files)+len(a.Plugins) > 0 {
			t.Errorf("%q is answered with %+v", question, a)
		}
	}
}

func TestAnImportBringsWhatItImportsOfItsOwnPackage(t *testing.T) {
	p := pathOf(t, map[string]string{
		"lib/a/__init__.py": "import os\nimport other\nimport a.b\nfrom a import (\n  c,\n  name,\n)\ndef f():\n  import a.late\n",
		"lib/a/b.py":        "from .d import x\nimport a.known\n",
		"lib/a/c.py":        "", "lib/a/d.py": "import a.b", "lib/a/late.py": "", "lib/a/known.py": "", "lib/other.py": "",
	})
	var got []string
	for _, a := range p.likelyNext([]wire.PythonAnswer{p.answer("import a").PythonAnswer}, map[string]bool{"import a": true, "import a.known": true}) {
		got = append(got, a.Question)
	}
	if want := []string{"import a.b", "import a.c", "import a.d"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
