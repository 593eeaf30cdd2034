package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"pinch/internal/dev/relay"
	"pinch/internal/dev/testhost"
	"pinch/internal/lang/value"
)

// newPeerSoak has one host behind a relay. runs is how many faults to make, and length the bytes of a run.
func newPeerSoak(t *testing.T) (s soak, runs int, random *rand.Rand, length int64) {
	t.Parallel()
	// Each of these faults takes seconds to notice, so there are fewer of them than in TestSoak.
	runs, _ = strconv.Atoi(os.Getenv("PINCH_SOAK_RUNS"))
	seed, _ := strconv.ParseUint(cmp.Or(os.Getenv("PINCH_SOAK_SEED"), "1"), 10, 64)
	s = soak{T: t, site: newSite(t), server: testhost.StartSSHD(t), out: t.TempDir(), sizes: map[string]int{"big": 700_000, "template": 100, "tree/f": 2000}}
	var err error
	if s.relay, err = relay.Start(s.server.Port, 0); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.relay.Close() })
	s.write(t, "roster", s.server.Roster("h", fmt.Sprint("port: ", s.relay.Port), "timeout: 10"))
	s.write(t, "master", fmt.Sprintf("cachedir: %[1]s/cache\nfile_roots: {base: [%[1]s/salt]}\npillar_roots: {}\nfile_recv: true\nno_host_keys: true\nssh_keepalive_interval: 1\n", s.dir))
	for version := range 2 {
		s.publish(version)
		s.converge(version)
	}
	return s, max(runs/25, 1), rand.New(rand.NewPCG(seed, 0)), s.relay.Passed.Load()
}

// midTransfer is a byte of a run at which the executor has the lock, and much is still to come.
func midTransfer(random *rand.Rand, length int64) int64 { return length/10 + random.Int64N(length/2) }

// The target's end of the link stays open, so only the executor itself can free the lock for the next run.
func TestSoakLinkDiesSilently(t *testing.T) {
	s, runs, random, length := newPeerSoak(t)
	for version := 2; version < runs+2; version++ {
		s.publish(version)
		if s.apply(func(*os.Process) { s.relay.After(midTransfer(random, length), s.relay.Abandon) }) == 0 {
			t.Fatal("a run without a link succeeded")
		}
		s.converge(version)
	}
}

func TestSoakExecutorIsStopped(t *testing.T) {
	s, runs, random, length := newPeerSoak(t)
	signal := func(signal syscall.Signal) {
		for _, pid := range s.executors() {
			_ = syscall.Kill(pid, signal)
		}
	}
	defer signal(syscall.SIGKILL)
	for version := 2; version < runs+2; version++ {
		s.publish(version)
		s.relay.After(midTransfer(random, length), func() { signal(syscall.SIGSTOP) })
		result, status := s.pinch(t, "ssh", "h", "state.apply", "site", "--timeout", fmt.Sprint(hangTime.Seconds()))
		if said := value.Repr(result); status == 0 || !strings.Contains(said, "no sign of life") {
			t.Fatalf("exit status %d: %s", status, said)
		}
		signal(syscall.SIGCONT)
		s.converge(version)
	}
}

// Each transfer, and a command that prints nothing, lasts longer than a silence may.
func TestSoakSlowLink(t *testing.T) {
	s, _, _, length := newPeerSoak(t)

	s.relay.Limit(length / 8)
	s.publish(2)
	s.converge(2)
	for _, call := range [][]string{{"cp.push", s.out + "/big"}, {"cmd.run", "sleep 6"}} {
		if result, status := s.pinch(t, append([]string{"ssh", "h"}, call...)...); status != 0 {
			t.Fatalf("%v: exit status %d: %s", call, status, value.Repr(result))
		}
	}
	if os.Getenv("PINCH_SOAK_RUNS") == "" {
		return
	}
	s.relay.Limit(150_000)
	if err := os.RemoveAll(s.server.ThinDir()); err != nil {
		t.Fatal(err)
	}
	s.converge(2)
}

// Hosts take turns behind a bastion whose link breaks once. Only the host whose turn it was may fail.
func TestSoakBastionBreaks(t *testing.T) {
	s, runs, random, _ := newPeerSoak(t)
	hosts := s.server.Roster("gate", fmt.Sprint("port: ", s.relay.Port), "timeout: 10")
	for i := range 4 {
		hosts += s.server.Roster(fmt.Sprint("web", i), "proxy_jump: gate", "timeout: 10")
	}
	s.write(t, "roster", hosts)
	ping := func() (answers int) {
		result, _ := s.pinch(t, "ssh", "web*", "test.ping", "--max-procs=1", "--static")
		for _, answer := range result.Values() {
			if answer == true {
				answers++
			}
		}
		return answers
	}
	s.relay.After(0, nil)
	ping()
	length := s.relay.Passed.Load()
	for run := range 2 * runs {
		at := random.Int64N(length / 2)
		s.relay.After(at, []func(){s.relay.Cut, s.relay.Abandon}[run%2])
		if answers := ping(); answers < 3 {
			t.Fatalf("run %d (broken at byte %d): %d of 4 hosts answered", run, at, answers)
		}
	}
}
