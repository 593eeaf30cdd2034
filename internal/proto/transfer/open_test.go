package transfer

import (
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFileThatChangesWhileItIsRead(t *testing.T) {
	for _, c := range []struct {
		becomes         string
		mayGrow, passes bool
	}{{"abc", false, false}, {"abc", true, true}, {"xy", true, false}, {"", true, false}} {
		path := filepath.Join(t.TempDir(), "log")
		if err := os.WriteFile(path, []byte("ab"), 0o600); err != nil {
			t.Fatal(err)
		} else if err := os.Chtimes(path, time.Time{}, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
		f, err := openSteady(path, c.mayGrow)
		if err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(c.becomes), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(f); (err == nil) != c.passes {
			t.Errorf("%+v: got %v", c, err)
		}
		f.Close()
	}
}
