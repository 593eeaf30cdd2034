package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"pinch/internal/dev/relay"
	"pinch/internal/dev/testhost"
)

// hangTime is far more than any run needs. It only turns a hang into a failure.
const hangTime = 2 * time.Minute

// A soak applies a tree whose every file changes from one version to the next.
type soak struct {
	*testing.T
	site
	server *testhost.SSHD
	relay  *relay.Relay
	out    string
	sizes  map[string]int
}

func versionOf(name string, size, version int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte([]byte(fmt.Sprintf("%-16.16s%16d", name, version)))).Read(content)
	return []byte(fmt.Sprintf("%x\n", content))
}

func (s soak) publish(version int) {
	sls := s.out + "/tree: {file.recurse: [source: salt://tree]}\n"
	for name, size := range s.sizes {
		s.write(s.T, "salt/"+name, string(versionOf(name, size, version)))
		if strings.HasPrefix(name, "tree/") {
			continue
		}
		engine := "null"
		if strings.HasPrefix(name, "template") {
			engine = "jinja"
		}
		sls += fmt.Sprintf("%s/%s: {file.managed: [source: salt://%[2]s, show_changes: false, template: %s]}\nsleep 0.00%d: cmd.run\n", s.out, name, engine, size)
	}
	s.write(s.T, "salt/site.sls", sls)
}

// apply returns the exit status. started is given the controller's process.
func (s soak) apply(started func(*os.Process)) int {
	var output bytes.Buffer
	command := s.command(s.T, "ssh", "h", "state.apply", "site", "queue=True")
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		s.Fatal(err)
	}
	started(command.Process)
	ctx, done := context.WithTimeout(context.Background(), hangTime)
	defer done()
	defer context.AfterFunc(ctx, func() { _ = command.Process.Signal(syscall.SIGQUIT) })()
	_ = command.Wait()
	if ctx.Err() != nil || strings.Contains(output.String(), "goroutine ") {
		s.Fatalf("it hung or crashed:\n%s", &output)
	}
	return command.ProcessState.ExitCode()
}

// executors returns the executors that run from this test's work folder.
func (s soak) executors() []int {
	links, _ := filepath.Glob("/proc/[0-9]*/exe")
	var pids []int
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, s.server.ThinDir()+"/") {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// outdated counts the files that are still at the version before, and fails for any that is at neither.
func (s soak) outdated(version int) int {
	n := 0
	for name, size := range s.sizes {
		content, _ := os.ReadFile(filepath.Join(s.out, name))
		if bytes.Equal(content, versionOf(name, size, version-1)) {
			n++
		} else if !bytes.Equal(content, versionOf(name, size, version)) {
			s.Fatalf("%s is neither old nor new: it has %d bytes", name, len(content))
		}
	}
	return n
}

func (s soak) converge(version int) {
	s.relay.After(0, nil)
	if status := s.apply(func(*os.Process) {}); status != 0 || s.outdated(version) > 0 {
		s.Fatalf("the next run exited with %d and did not converge", status)
	}
	for deadline := time.Now().Add(hangTime); len(s.executors()) > 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatal("an executor is still running")
		}
	}
	for _, dir := range []string{s.out, s.server.ThinDir()} {
		_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
			if strings.HasSuffix(path, ".tmp") {
				s.Errorf("%s was left", path)
			}
			return nil
		})
	}
}

func (s soak) faults() map[string]func(controller *os.Process) {
	return map[string]func(*os.Process){
		"cut":             func(*os.Process) { s.relay.Cut() },
		"stall":           func(*os.Process) { s.relay.Stall() },
		"kill controller": func(p *os.Process) { _ = p.Kill() },
		"interrupt":       func(p *os.Process) { _ = p.Signal(os.Interrupt) },
		"hang-up":         func(p *os.Process) { _ = p.Signal(syscall.SIGHUP) },
		"kill executor": func(*os.Process) {
			for _, pid := range s.executors() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		},
	}
}

// TestSoak breaks runs at seeded points. PINCH_SOAK_RUNS and PINCH_SOAK_SEED set how many, and which.
func TestSoak(t *testing.T) {
	t.Parallel()
	runs, _ := strconv.Atoi(cmp.Or(os.Getenv("PINCH_SOAK_RUNS"), "15"))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("PINCH_SOAK_SEED"), "1"), 10, 64)
	s := soak{T: t, site: newSite(t), server: testhost.StartSSHD(t), out: t.TempDir(), sizes: map[string]int{"big": 700_000, "medium": 100_000}}
	for i := range 6 {
		s.sizes[fmt.Sprint("template", i)], s.sizes[fmt.Sprint("tree/d/f", i)] = 100+i, 2000
	}
	var err error
	if s.relay, err = relay.Start(s.server.Port, 0); err != nil {
		t.Fatal(err)
	}
	defer s.relay.Close()
	s.write(t, "roster", s.server.Roster("h", fmt.Sprint("port: ", s.relay.Port), "timeout: 10"))
	s.write(t, "master", fmt.Sprintf("cachedir: %[1]s/cache\nfile_roots: {base: [%[1]s/salt]}\npillar_roots: {}\nno_host_keys: true\nssh_keepalive_interval: 1\n", s.dir))
	// The bytes of a whole run, with and without the upload, say where a fault can be put.
	measure := func(version int) int64 {
		s.publish(version)
		s.converge(version)
		return s.relay.Passed.Load()
	}
	coldLength, warmLength := measure(0), measure(1)
	random, tally := rand.New(rand.NewPCG(seed, 0)), map[string]int{}
	kinds := []string{"cut", "stall", "kill controller", "interrupt", "kill executor", "hang-up"}
	for run := range runs {
		version, kind, cold := run+2, kinds[run%len(kinds)], random.IntN(4) == 0
		length := warmLength
		if cold {
			length = coldLength
		}
		// Most bytes are one large file, so half of the faults are put a random time after the small talk at the start.
		at, later := random.Int64N(length), time.Duration(0)
		if random.IntN(2) == 0 {
			at, later = random.Int64N(12_000), time.Duration(random.IntN(150_000))*time.Microsecond
		}
		s.publish(version)
		if cold && os.RemoveAll(s.server.ThinDir()) != nil {
			t.Fatal("cannot empty the work folder")
		}
		var striking sync.WaitGroup
		status := s.apply(func(controller *os.Process) {
			s.relay.After(at, func() {
				if later == 0 {
					s.faults()[kind](controller)
				} else {
					striking.Go(func() { time.Sleep(later); s.faults()[kind](controller) })
				}
			})
		})
		s.relay.After(0, nil)
		striking.Wait()
		s.relay.Cut()
		left := s.outdated(version)
		if status == 0 && left > 0 {
			t.Fatalf("run %d (%s at byte %d): exit status 0 with %d files outdated", run, kind, at, left)
		}
		if status == 0 {
			tally["finished"]++
		} else {
			tally["failed"]++
		}
		if left > 0 && left < len(s.sizes) {
			tally["stopped midway"]++
		}
		s.converge(version)
		if t.Failed() {
			t.Fatalf("run %d (%s at byte %d, %v later)", run, kind, at, later)
		}
	}
	t.Log(tally)
	if tally["failed"] == 0 {
		t.Error("no fault had any effect")
	}
}
