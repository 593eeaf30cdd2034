package controller

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInputThatShrinksHasNoCleanEnd(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "input"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(2 * inputChunkBytes); err != nil {
		t.Fatal(err)
	}
	input, err := NewInput(file, 2, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if err := file.Truncate(inputChunkBytes); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadAll(&inputReader{ctx: t.Context(), input: input}); err == nil {
		t.Error("the input ended cleanly")
	}
}

func TestInputThatCannotBeKeptFailsEveryHost(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	if _, err := w.WriteString("data"); err != nil {
		t.Fatal(err)
	}
	w.Close()
	input, err := NewInput(r, 2, t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	input.Close() // No write to the spool succeeds now.
	for range 2 {
		if _, err := io.ReadAll(&inputReader{ctx: t.Context(), input: input}); err == nil || !strings.Contains(err.Error(), "cachedir") {
			t.Errorf("got %v", err)
		}
	}
}
