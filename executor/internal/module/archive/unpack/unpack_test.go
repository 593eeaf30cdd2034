package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func stored(t *testing.T, format string, content []byte) Archive {
	path := filepath.Join(t.TempDir(), "archive")
	check(t, os.WriteFile(path, content, 0o600))
	return Archive{Path: path, Format: format}
}

// tarOf packs entries written as "name", "name -> symlink" or "name => hard link".
func tarOf(t *testing.T, entries ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		header := &tar.Header{Name: entry, Mode: 0o644, Size: 3, Uid: os.Geteuid(), Gid: os.Getegid()}
		for arrow, kind := range map[string]byte{" -> ": tar.TypeSymlink, " => ": tar.TypeLink} {
			if name, target, found := strings.Cut(entry, arrow); found {
				header.Name, header.Linkname, header.Typeflag, header.Size = name, target, kind, 0
			}
		}
		check(t, w.WriteHeader(header))
		_, err := io.WriteString(w, "new"[:header.Size])
		check(t, err)
	}
	check(t, w.Close())
	return out.Bytes()
}

func TestNothingLandsOutside(t *testing.T) {
	for _, c := range []struct {
		entries string
		fails   bool
	}{
		{"../victim", true},
		{"a/../../victim", true},
		{"$OUT/victim", false},
		{"l -> ..,l/victim", true},
		{"l -> $OUT,l/victim", true},
		{"l -> ../victim,l", false},
		{"a/l -> ..,a/l/m -> ..,a/l/m/victim", true},
		{"h => ../victim,h", true},
		{"h => $OUT/victim,h", true},
		{"l -> ..,h => l/victim", true},
		{". -> ..,victim", true},
	} {
		outside := t.TempDir()
		victim, destination := filepath.Join(outside, "victim"), filepath.Join(outside, "in")
		check(t, os.WriteFile(victim, []byte("old"), 0o600))
		check(t, os.Mkdir(destination, 0o700))
		a := stored(t, "tar", tarOf(t, strings.Split(strings.ReplaceAll(c.entries, "$OUT", outside), ",")...))
		if _, err := a.Extract(t.Context(), destination); (err != nil) != c.fails {
			t.Errorf("%s: got error %v", c.entries, err)
		}
		text, _ := os.ReadFile(victim)
		if beside, _ := os.ReadDir(outside); string(text) != "old" || len(beside) != 2 {
			t.Errorf("%s: reached outside: %q, %v", c.entries, text, beside)
		}
	}
}

func TestZstdWithStrippedHardLink(t *testing.T) {
	w, err := zstd.NewWriter(nil)
	check(t, err)
	a := stored(t, "tar", w.EncodeAll(tarOf(t, "top/f", "top/h => top/f", "top/x.pyc"), nil))
	a.Options, err = ParseOptions("tar", "xf --zstd --strip 1 --exclude='*.pyc'", false)
	check(t, err)
	destination := t.TempDir()
	written, err := a.Extract(t.Context(), destination)
	check(t, err)
	if text, _ := os.ReadFile(filepath.Join(destination, "h")); string(text) != "new" || len(written) != 2 {
		t.Errorf("got %q and %v", text, written)
	}
}

func TestZipThatLies(t *testing.T) {
	for size, want := range map[uint64]string{MinLimitBytes + 1: "expands to more than the limit", 1: "checksum"} {
		var out bytes.Buffer
		w := zip.NewWriter(&out)
		entry, err := w.CreateRaw(&zip.FileHeader{Name: "f", CompressedSize64: 3, UncompressedSize64: size})
		check(t, err)
		_, err = io.WriteString(entry, "new")
		check(t, err)
		check(t, w.Close())
		destination := t.TempDir()
		_, err = stored(t, "zip", out.Bytes()).Extract(t.Context(), destination)
		if left, _ := os.ReadDir(destination); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("size %d: got %v, leaving %v", size, err, left)
		}
	}
}

func TestOptionsThatWeLackAreNamed(t *testing.T) {
	for text, want := range map[string]string{"xzw": "-w", "--transform=s/a/b/ --to-com=sh": "--to-com", "-ivP": "-P", "z -C /": "-C"} {
		if _, err := ParseOptions("tar", text, true); err == nil || !strings.Contains(err.Error(), "option "+want+" ") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
