package place

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"pinch/executor/internal/core/host"

	"golang.org/x/sys/unix"
)

// watcher looks at a folder while content is being read for it.
type watcher struct {
	t   *testing.T
	dir string
}

func (w watcher) Read([]byte) (int, error) {
	temporaries, _ := filepath.Glob(filepath.Join(w.dir, ".pinch-*"))
	if len(temporaries) != 1 {
		w.t.Fatalf("want one temporary file, got %v", temporaries)
	}
	if info, err := os.Stat(temporaries[0]); err != nil || info.Mode().Perm()&0o077 != 0 {
		w.t.Errorf("the temporary file is open to others: %v, %v", info, err)
	}
	return 0, io.EOF
}

func TestWriteIsPrivateAndWhole(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")
	for range 2 {
		if err := Write(path, io.MultiReader(strings.NewReader("old"), watcher{t, dir}), Perms{}.WithMode(0o600)); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(path, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	err := Write(path, io.MultiReader(strings.NewReader("new"), iotest.ErrReader(io.ErrUnexpectedEOF)), Perms{})
	text, _ := os.ReadFile(path)
	if left, _ := os.ReadDir(dir); !errors.Is(err, io.ErrUnexpectedEOF) || string(text) != "old" || len(left) != 1 {
		t.Errorf("a broken source gave %v, %q and %v", err, text, left)
	}
}

func TestWriteKeepsExtendedAttributes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := unix.Setxattr(path, "user.note", []byte("kept"), 0); err != nil {
		t.Skipf("this file system has no extended attributes: %v", err)
	}
	if err := Write(path, strings.NewReader("new"), Perms{}.WithMode(0o600)); err != nil {
		t.Fatal(err)
	}
	note := make([]byte, 4)
	if _, err := unix.Getxattr(path, "user.note", note); err != nil || string(note) != "kept" {
		t.Errorf("got %q, %v", note, err)
	}
}

func TestDiff(t *testing.T) {
	for _, c := range [][3]string{
		{"a\n", "a\n", ""},
		{"", "a\n", "--- \n+++ \n@@ -0,0 +1 @@\n+a\n"},
		{"a", "\xe9 and more\n", "--- \n+++ \n@@ -1 +1 @@\n-a+é and more\n"},
		{"\x00", "\x00\x01", "Replace binary file"},
		{strings.Repeat("a\n", MaxDiffBytes), "", TooLarge},
	} {
		if got := Diff(c[0], c[1]); got != c[2] {
			t.Errorf("to %q: got %q, want %q", c[1], got, c[2])
		}
	}
}

func TestALeftScratchIsRemovedByTheNext(t *testing.T) {
	h, dir := &host.Host{WorkDir: t.TempDir()}, t.TempDir()
	start := func() Scratch {
		s, err := NewScratch(h, dir, "copy-", ".sh")
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	left, inUse := start(), start()
	left.Close()
	left.note.Close() // As the kernel does for a process that is killed.
	start().Remove()
	if IsFile(left.Name()) || !IsFile(inUse.Name()) {
		t.Errorf("the one that was left is there: %t; the one in use is there: %t", IsFile(left.Name()), IsFile(inUse.Name()))
	}
	inUse.Remove()
	for _, folder := range []string{dir, h.WorkDir} {
		if entries, err := os.ReadDir(folder); err != nil || len(entries) > 0 {
			t.Errorf("%s still holds %v: %v", folder, entries, err)
		}
	}
}
