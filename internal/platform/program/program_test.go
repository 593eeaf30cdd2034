package program

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func TestOutput(t *testing.T) {
	for script, want := range map[string]string{
		"echo fine; echo noise >&2":            "fine\n",
		"echo s3cret; echo broken >&2; exit 3": "exit status 3: broken",
		"yes":                                  "it printed more than the limit of 64 MB",
	} {
		got, err := Output(t.Context(), Command(t.Context(), "sh", "-c", script))
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %.100q, want %q", script, got, want)
		}
	}
}

func TestATimeOutEndsTheChildrenToo(t *testing.T) {
	ctx, cancel := Within(t.Context(), 100*time.Millisecond, "a_setting")
	defer cancel()
	ours, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	command := Command(ctx, "sh", "-c", "sleep 1000 & wait")
	command.ExtraFiles = []*os.File{theirs}
	if _, err := Output(ctx, command); err == nil || !strings.Contains(err.Error(), "timed out after 100ms (a_setting)") {
		t.Errorf("got %v", err)
	}
	theirs.Close()
	if _, err := io.ReadAll(ours); err != nil { // This returns only once sleep has ended.
		t.Error(err)
	}
}
