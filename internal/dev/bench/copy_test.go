package bench

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// BenchmarkCopy sets pinch cp against scp for one large file, and against rsync for many small ones.
func BenchmarkCopy(b *testing.B) {
	const limit, rounds = 1.2, 5
	r := newRig(b)
	r.randomFile("large", 1024)
	for i := range 10000 {
		r.write(fmt.Sprintf("small/d%d/f%d", i%100, i), strings.Repeat(rand.Text()+"\n", 76))
	}
	scp := func(route string, operands ...string) []string {
		return slices.Concat([]string{"scp", "-q"}, r.sshOptions(route), operands)
	}
	rsync := func(route string, operands ...string) []string {
		return append([]string{"rsync", "-r", "-e", "ssh " + strings.Join(r.sshOptions(route), " ")}, operands...)
	}
	cp := func(operands ...string) []string { return append([]string{r.program, "cp", "-c", r.dir}, operands...) }
	r.run(cp("large", "small", "near:"))
	const there = "deploy@127.0.0.1:"
	for _, w := range []struct {
		name         string
		floor, pinch []string
	}{
		{"send-1GB", scp("near", "large", there+"new"), cp("large", "near:new")},
		{"fetch-1GB", scp("near", there+"large", "new"), cp("near:large", "new")},
		{"send-10000-files", rsync("near", "small", there+"new"), cp("small", "near:new")},
		{"fetch-10000-files", rsync("near", there+"small", "new"), cp("near:small", "new")},
		{"send-10000-files-50ms", rsync("far", "small", there+"new"), cp("small", "far:new")},
		{"fetch-10000-files-50ms", rsync("far", there+"small", "new"), cp("far:small", "new")},
	} {
		b.Run(w.name, func(b *testing.B) {
			r.B = b
			reset := func() {
				r.run([]string{"rm", "-rf", "new"})
				r.host.Exec(b, "rm -rf "+home+"/new; sync")
			}
			times := r.mediansAfter(rounds, reset, w.floor, w.pinch)
			report(b, times[0], "pinch", times[1])
			b.ReportMetric(limit, "x-limit")
			reset()
			b.ReportMetric(float64(r.run(w.pinch).peakMB), "MB-controller")
		})
	}
}
