package bench

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// peakState has the executor report its own peak memory.
const peakState = "grep VmHWM /proc/$PPID/status: {cmd.run: [order: last]}\n"

var peakLine = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// measure runs a job once to warm up, and then for 10 seconds. It reports the run of median time.
func (r *rig) measure(b *testing.B, name, reset string, prepare func(), args ...string) {
	b.Run(name, func(b *testing.B) {
		r.B = b
		prepare()
		syscall.Sync()
		job := func() sample {
			r.host.Exec(b, reset)
			return r.run(append([]string{"sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh"}, r.pinch(args...)...))
		}
		job()
		var samples []sample
		for started := time.Now(); time.Since(started) < 10*time.Second; {
			samples = append(samples, job())
		}
		slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.elapsed, b.elapsed) })
		s := samples[len(samples)/2]
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(s.elapsed.Milliseconds()), "ms")
		b.ReportMetric(float64(s.peakMB), "MB-controller")
		if m := peakLine.FindStringSubmatch(s.output); m != nil {
			kilobytes, _ := strconv.Atoi(m[1])
			b.ReportMetric(float64(kilobytes>>10), "MB-executor")
		}
	})
}

func BenchmarkScale(b *testing.B) {
	r := newRig(b)
	r.measure(b, "2GB-file", "rm -f "+home+"/new", func() {
		r.randomFile("salt/huge.bin", 2048)
		r.write("salt/huge.sls", peakState+home+"/new: {file.managed: [source: salt://huge.bin]}")
	}, "near", "state.apply", "huge")
	for _, n := range []int{100, 1000} {
		r.measure(b, fmt.Sprint(n, "-hosts"), "true", func() {}, "*", "test.ping", r.fleet(n))
	}
	for _, n := range []int{1000, 10000} {
		r.measure(b, fmt.Sprint(n, "-states"), "true", func() {
			r.write("salt/many.sls", peakState+fmt.Sprintf("{%% for i in range(%d) %%}\n%s/m{{ i }}: {file.managed: [contents: x, makedirs: true, require: [first]]}\n{%% endfor %%}\nfirst: test.nop", n, out))
		}, "near", "state.apply", "many")
	}
	for _, n := range []int{10000, 100000} {
		grow := func() {
			for i := range n {
				r.write(fmt.Sprintf("salt/files/d%d/f%d", i/100, i), strings.Repeat("x", 200))
			}
			r.write("salt/one.sls", peakState)
		}
		r.measure(b, fmt.Sprint(n, "-files-apply"), "true", grow, "near", "state.apply", "one")
		r.measure(b, fmt.Sprint(n, "-files-ping"), "true", func() {}, "near", "test.ping")
	}
}

func BenchmarkSize(b *testing.B) {
	packed, _ := filepath.Glob("../../../cmd/pinch/internal/transport/executors/embedded/*.gz")
	for _, path := range packed {
		name := strings.TrimSuffix(filepath.Base(path), ".gz")
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			for unit, path := range map[string]string{"MB": "../../../bin/executors/" + name, "MB-gzipped": path} {
				info, err := os.Stat(path)
				if err != nil {
					b.Fatal(err)
				}
				b.ReportMetric(float64(info.Size())/1e6, unit)
			}
		})
	}
}
