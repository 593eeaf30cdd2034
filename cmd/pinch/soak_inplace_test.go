package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"pinch/internal/dev/need"
	"pinch/internal/platform/atomicfile"
)

// TestSoakInPlace breaks edits of a file that has a second hard link. strace puts each fault
// at a seeded system call on that file, where timing alone would seldom hit.
func TestSoakInPlace(t *testing.T) {
	t.Parallel()
	strace := need.Program(t, "strace")
	usualRuns := "5" // One for each fault.
	if need.Full() {
		usualRuns = "15"
	}
	runs, _ := strconv.Atoi(cmp.Or(os.Getenv("PINCH_SOAK_RUNS"), usualRuns))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("PINCH_SOAK_SEED"), "1"), 10, 64)
	s, random := newSite(t), rand.New(rand.NewPCG(seed, 1))
	s.write(t, "minion", fmt.Sprintf("cachedir: %[1]s/cache\nfile_roots: {base: [%[1]s/salt]}\n", s.dir))
	path, other := filepath.Join(s.dir, "f"), filepath.Join(s.dir, "other")
	old := versionOf("f", 100_000, 0)
	if err := errors.Join(os.WriteFile(path, old, 0o644), os.Link(path, other)); err != nil {
		t.Fatal(err)
	}
	holds := func(content []byte) bool {
		text, err := os.ReadFile(other)
		return err == nil && bytes.Equal(text, content)
	}
	apply := []string{"call", "state.single", "file.managed", path, "source=salt://f", "show_changes=False"}
	faults := []string{
		"pwrite64:signal=KILL:when=%d", "pwrite64:error=ENOSPC:when=%d", "pwrite64:error=EIO:when=%d+",
		"ftruncate,fsync:signal=KILL:when=1", "fsync:error=EIO:when=1",
	}
	tally := map[string]int{}
	for run := range runs {
		wanted := versionOf("f", 70_000+random.IntN(100_000), run+1)
		s.write(t, "salt/f", string(wanted))
		fault := faults[run%len(faults)]
		if run%len(faults) < 3 {
			fault = fmt.Sprintf(fault, 1+random.IntN(4))
		}
		plain := s.command(t, apply...)
		broken := exec.Command(strace, append([]string{"-qfo", os.DevNull, "-P", path, "-e", "inject=" + fault}, plain.Args...)...)
		broken.Dir, broken.Env = plain.Dir, plain.Env
		said, err := broken.CombinedOutput()
		killed := broken.ProcessState.Sys().(syscall.WaitStatus).Signaled()
		switch {
		case err == nil && !holds(wanted):
			t.Fatalf("run %d (%s) succeeded without the new content", run, fault)
		case err == nil:
			tally["finished"]++
		case holds(old) || holds(wanted):
			tally["whole"]++
		case !killed && !bytes.Contains(said, []byte("is kept in")):
			t.Fatalf("run %d (%s) left a torn file, and did not say so:\n%s", run, fault, said)
		default:
			tally["torn"]++
		}
		// Any job mends the file before it reads it.
		if _, status := s.pinch(t, "call", "test.ping"); status != 0 || !holds(old) && !holds(wanted) {
			t.Fatalf("run %d (%s): the file is neither old nor new after the next job", run, fault)
		}
		_, status := s.pinch(t, apply...)
		left, _ := filepath.Glob(filepath.Join(s.dir, "cache", atomicfile.RecoveryFolder, "*"))
		if status != 0 || !holds(wanted) || len(left) > 0 {
			t.Fatalf("run %d (%s): the next run exited with %d, and left %v", run, fault, status, left)
		}
		old = wanted
	}
	t.Log(tally)
	mustTear := runs >= 15 || seed == 1 && runs >= len(faults)
	if tally["torn"] == 0 && mustTear {
		t.Error("no fault tore the file")
	}
}
