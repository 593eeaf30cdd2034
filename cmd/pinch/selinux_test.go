package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

func TestSELinuxLabels(t *testing.T) {
	if !need.Full() {
		t.Skip("runs under make test-full")
	}
	t.Parallel()
	archive, err := txtar.ParseFile(filepath.Join(repository, "testdata", "selinux", "labels.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	if err := build(); err != nil {
		t.Fatal(err)
	}
	program, err := os.ReadFile(builtPinch())
	if err != nil {
		t.Fatal(err)
	}
	guest := testhost.Start(t, testhost.SELinux)
	guest.WriteFile(t, "/mnt/pinch", string(program), 0o755)
	for _, file := range archive.Files {
		guest.WriteFile(t, "/mnt/"+file.Name, string(file.Data), 0o644)
	}
	guest.Exec(t, "chmod +x /mnt/run")
	got, err := guest.Command("/mnt/run").CombinedOutput()
	if want := (contractFile{Archive: archive}).text("want", ""); string(got) != want {
		t.Errorf("the guest ended with %v, and printed:\n%s\nwant:\n%s", err, got, want)
	}
}
