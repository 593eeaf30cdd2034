package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

func expectOnly(t *testing.T, path, content string) {
	t.Helper()
	got, err := os.ReadFile(path)
	entries, _ := os.ReadDir(filepath.Dir(path))
	if err != nil || string(got) != content || len(entries) != 1 {
		t.Errorf("content %q, error %v, folder %v", got, err, entries)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := Write(path, strings.NewReader("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	cut := errors.New("cut")
	if err := Edit(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(cut)), 0o600); !errors.Is(err, cut) {
		t.Errorf("error = %v", err)
	}
	expectOnly(t, path, "old")
}

func TestNextWriterRemovesWhatADeadOneLeft(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	dead, err := Create(path, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	dead.File.Close()
	if err := Write(path, strings.NewReader("new"), 0o600); err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "new")
}

func TestWritersDoNotDisturbEachOther(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			for range 20 {
				if err := Write(path, iotest.OneByteReader(strings.NewReader("whole")), 0o600); err != nil {
					t.Error(err)
				}
				if got, _ := os.ReadFile(path); string(got) != "whole" {
					t.Errorf("read %q", got)
				}
			}
		})
	}
	writers.Wait()
}

func TestEditKeepsModeAndSymlink(t *testing.T) {
	path, link := filepath.Join(t.TempDir(), "f"), filepath.Join(t.TempDir(), "link")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Chmod(path, 0o750|os.ModeSetuid), os.Symlink(path, link),
		Edit(link, strings.NewReader("new"), 0o666)); err != nil {
		t.Fatal(err)
	}
	expectOnly(t, path, "new")
	if info, _ := os.Stat(path); info.Mode() != 0o750|os.ModeSetuid {
		t.Errorf("mode = %v", info.Mode())
	}
}
