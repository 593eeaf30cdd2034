package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

func TestSELinuxLabels(t *testing.T) {
	if !need.Full() || runtime.GOARCH != "amd64" {
		t.Skip("runs under make test-full, on amd64")
	}
	t.Parallel()
	archive, err := txtar.ParseFile(filepath.Join(repository, "testdata", "selinux", "labels.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	if err := build(); err != nil {
		t.Fatal(err)
	}
	disk := newSite(t)
	for _, file := range archive.Files {
		disk.write(t, file.Name, string(file.Data))
	}
	if said, err := exec.Command("cp", builtPinch(), disk.dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	if err := os.Chmod(filepath.Join(disk.dir, "run"), 0o755); err != nil {
		t.Fatal(err)
	}
	got, want := testhost.RunWithSELinux(t, disk.dir), contractFile{Archive: archive}.text("want", "")
	if got != want {
		t.Errorf("the guest printed:\n%s\nwant:\n%s", got, want)
	}
}
