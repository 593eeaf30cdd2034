package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

// linked makes a file that has two names, and a work folder for its recovery copies.
func linked(t *testing.T, content string) (path, other, work string) {
	t.Helper()
	path, other, work = filepath.Join(t.TempDir(), "f"), filepath.Join(t.TempDir(), "other"), t.TempDir()
	if err := errors.Join(os.WriteFile(path, []byte(content), 0o640), os.Link(path, other)); err != nil {
		t.Fatal(err)
	}
	Recover(work)
	t.Cleanup(func() { workFolder.Store(nil) })
	return path, other, work
}

func copiesIn(work string) int {
	entries, _ := os.ReadDir(filepath.Join(work, RecoveryFolder))
	return len(entries)
}

func TestAnOrdinaryFileIsRenamedOver(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := Edit(path, strings.NewReader("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if err := Edit(path, strings.NewReader("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	if seen, _ := io.ReadAll(reader); string(seen) != "old" {
		t.Errorf("a reader of the old file saw %q", seen)
	}
	expectOnly(t, path, "new")
}

func TestOtherLinksSeeAnEdit(t *testing.T) {
	path, other, work := linked(t, "old")
	for _, text := range []string{"a longer one", "short", "", "again"} {
		if err := Edit(path, strings.NewReader(text), 0o600); err != nil {
			t.Fatal(err)
		}
		expectOnly(t, path, text)
		expectOnly(t, other, text)
	}
	cut := errors.New("cut")
	if err := Edit(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(cut)), 0o600); !errors.Is(err, cut) {
		t.Errorf("error = %v", err)
	}
	refuse := Options{Mode: new(os.FileMode(0o604)), Check: func(os.FileInfo) error { return cut }}
	if err := Put(path, strings.NewReader("refused at the very end"), refuse); !errors.Is(err, cut) {
		t.Errorf("error = %v", err)
	}
	expectOnly(t, other, "again")
	if info, _ := os.Stat(other); info.Mode() != 0o640 || copiesIn(work) > 0 {
		t.Errorf("mode %v, and %d recovery copies", info.Mode(), copiesIn(work))
	}
}

func TestEditWritesThroughADanglingLink(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "f"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.Symlink(path, link), Edit(link, strings.NewReader("new"), 0o666)); err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "new")
}

func TestRecover(t *testing.T) {
	const old = "the old text"
	for _, c := range []struct {
		name, new, left, want, warning string
		kept                           int
	}{
		{"not started", "THE NEW AND LONGER", old, old, "", 0},
		{"finished", "THE NEW AND LONGER", "THE NEW AND LONGER", "THE NEW AND LONGER", "", 0},
		{"half grown", "THE NEW AND LONGER", old + "LON", old, "has been put back", 0},
		{"half overwritten", "THE NEW AND LONGER", "THE Nld textLONGER", old, "has been put back", 0},
		{"not yet cut", "SHORT", "SHORTld text", old, "has been put back", 0},
		{"mended by hand", "THE NEW AND LONGER", "mine", "mine", "has been changed since", 1},
		{"emptied by hand", "SHORT", "", "", "has been changed since", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			path, _, work := linked(t, old)
			target, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer target.Close()
			r, err := saveRecovery(path, target, strings.NewReader(c.new))
			if err = errors.Join(err, os.WriteFile(path, []byte(c.left), 0)); err != nil {
				t.Fatal(err)
			}
			if warnings := Recover(work); warnings != nil || copiesIn(work) != 1 {
				t.Fatalf("an edit that is under way was disturbed: %v", warnings)
			}
			r.close() // As the kernel does for a process that is killed.
			said := strings.Join(Recover(work), "")
			expectOnly(t, path, c.want)
			if !strings.Contains(said, c.warning) || (said == "") != (c.warning == "") || copiesIn(work) != c.kept {
				t.Errorf("it said %q, and kept %d copies", said, copiesIn(work))
			}
		})
	}
}

func TestRecoveryFormat1Opens(t *testing.T) {
	for format, want := range map[string]string{"1": "the old text\n", "2": "THE Nld text\n"} {
		path, _, work := linked(t, "THE Nld text\n")
		info, err := os.Stat(path)
		err = errors.Join(err, os.CopyFS(filepath.Join(work, RecoveryFolder), os.DirFS("testdata/recovery-1")))
		target := filepath.Join(work, RecoveryFolder, "edit-1", "target")
		sample, readErr := os.ReadFile(target)
		if err = errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		note := strings.NewReplacer("1 INODE", format+" "+inodeOf(info), "PATH", path).Replace(string(sample))
		if err := os.WriteFile(target, []byte(note), 0o600); err != nil {
			t.Fatal(err)
		}
		if warnings := Recover(work); len(warnings) != 1 {
			t.Errorf("format %s: %q", format, warnings)
		}
		expectOnly(t, path, want)
	}
}
