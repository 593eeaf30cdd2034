package executor

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// meteredConn counts what is written to it.
type meteredConn struct {
	net.Conn
	written *atomic.Int64
}

func (m meteredConn) Write(p []byte) (int, error) {
	m.written.Add(int64(len(p)))
	return m.Conn.Write(p)
}

// remotely runs a job as on a target, and returns its result and how many bytes it was sent.
func (r rig) remotely(function string, args ...value.Value) (value.Value, int64) {
	r.Helper()
	job, c := r.job(function, args...)
	job.Role = role.Remote
	ours, theirs := net.Pipe()
	go func() { _ = Serve(context.Background(), theirs, r.work) }()
	var sent atomic.Int64
	result, err := wire.RunJob(context.Background(), meteredConn{ours, &sent}, job, c, func(wire.Event) {})
	if err != nil || result.Retcode != 0 || c.requests != 1 {
		r.Fatalf("%v, after %d requests: %v", err, c.requests, result)
	}
	return result.Return, sent.Load()
}

func TestOnlyTheChangedPartsOfAListingAreSent(t *testing.T) {
	r := newRig(t)
	var want []string
	for i := range 3000 {
		want = append(want, fmt.Sprintf("node_modules/m%02d/f%04d", i/50, i))
		r.write(want[i], fmt.Sprint(i))
	}
	list := func(after string, atLeast, atMost int64) int64 {
		t.Helper()
		names, sent := r.remotely("cp.list_master")
		if !slices.Equal(value.Strings(value.OneOrMany(names)), want) {
			t.Errorf("%s, the host has another list of files", after)
		}
		if sent < atLeast || sent > atMost {
			t.Errorf("%s, %d bytes were sent, and not %d to %d", after, sent, atLeast, atMost)
		}
		return sent
	}
	whole := list("at first", 100<<10, 1<<20)
	list("with no change", 0, 1<<10)

	r.write("a-new-file", "")
	want = slices.Insert(want, 0, "a-new-file")
	list("with a new file", 0, whole/3)
	if err := os.Remove(filepath.Join(r.tree, want[1500])); err != nil {
		t.Fatal(err)
	}
	want = slices.Delete(want, 1500, 1501)
	list("with a file less", 0, whole/3)

	r.write(want[2000], "same")
	hash, sent := r.remotely("cp.hash_file", "salt://"+want[2000])
	if !strings.Contains(value.Repr(hash), "0967115f2813a354") || sent > whole/3 {
		t.Errorf("after an edit, %d bytes were sent, and the hash is %s", sent, value.Repr(hash))
	}

	stored := filepath.Join(r.work, "listings/of-base")
	for name, damage := range map[string]func(string) string{
		"a changed name": func(text string) string { return strings.Replace(text, "f0700", "g0700", 1) },
		"half":           func(text string) string { return text[:len(text)/2] },
		"nothing":        func(string) string { return "" },
		"junk":           func(string) string { return strings.Repeat("\xff", 99) },
	} {
		text, err := os.ReadFile(stored)
		if err != nil || os.WriteFile(stored, []byte(damage(string(text))), 0o600) != nil {
			t.Fatal("the stored listing cannot be changed: ", err)
		}
		list("with "+name+" in the cache", 1<<10, 2*whole)
		list("after "+name+" in the cache", 0, 1<<10)
	}
}
