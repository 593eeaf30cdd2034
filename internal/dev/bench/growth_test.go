package bench

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pinch/internal/dev/timed"
)

// A dimension is one thing that a user can have more of.
type dimension struct {
	name string
	// usual is the smaller of the two sizes.
	usual int
	// prepare writes a tree of size n, and returns the command to measure.
	prepare func(t tree, n int) job
}

// A job is a command of pinch's, and how to tell that it has done the work.
type job struct {
	args   []string
	status int
	// prints is a part of its output.
	prints string
}

// A tree is a configuration folder, with salt/ and pillar/ in it.
type tree struct {
	*rig
}

// BenchmarkGrowth runs each dimension at a usual size and at ten times that. The time is the processor's,
// of pinch and all that it starts, so other work on the machine changes it little. The memory is that of the largest process.
func BenchmarkGrowth(b *testing.B) {
	all := slices.Concat(rosterDimensions(), targetDimensions(), fleetDimensions(), stateDimensions(), requisiteDimensions(),
		pillarDimensions(), fileDimensions(), checkDimensions(), outputDimensions(), commandDimensions())
	for _, d := range all {
		b.Run(d.name, func(b *testing.B) {
			small, large := d.measure(b, d.usual), d.measure(b, 10*d.usual)
			reportGrowth(b, d.usual, small, large)
		})
	}
	b.Run("on-a-host", growthOnAHost)
}

func reportGrowth(b *testing.B, usual int, small, large sample) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(usual), "n")
	b.ReportMetric(float64(small.elapsed.Milliseconds()), "ms-1n")
	b.ReportMetric(float64(large.elapsed.Milliseconds()), "ms-10n")
	b.ReportMetric(float64(small.peakMB), "MB-1n")
	b.ReportMetric(float64(large.peakMB), "MB-10n")
	b.ReportMetric(float64(large.elapsed)/float64(small.elapsed), "x-time")
	b.ReportMetric(float64(large.peakMB)/float64(small.peakMB), "x-memory")
}

// measure takes the quickest of three runs, or of two if they are long. The first also fills the caches.
func (d dimension) measure(b *testing.B, n int) sample {
	t := newTree(b)
	j := d.prepare(t, n)
	best := t.use(j)
	for spent, runs := best.elapsed, 1; runs < 2 || runs < 3 && spent < 300*time.Millisecond; runs++ {
		next := t.use(j)
		spent += next.elapsed
		if next.elapsed < best.elapsed {
			best = next
		}
	}
	return best
}

func newTree(b *testing.B) tree {
	program, err := filepath.Abs("../../../bin/pinch")
	if _, statErr := os.Stat(program); errors.Join(err, statErr) != nil {
		b.Fatal("run `make bench`, which builds bin/pinch first")
	}
	t := tree{&rig{B: b, dir: b.TempDir(), program: program}}
	t.configure("")
	t.write("roster", "h0: 127.0.0.1\n")
	return t
}

// configure writes the settings of both the controller and `pinch call`.
func (t tree) configure(more string) {
	text := fmt.Sprintf("id: h0\nroot_dir: %[1]s/root\ncachedir: /cache\nfile_roots: {base: [%[1]s/salt]}\npillar_roots: {base: [%[1]s/pillar]}\n", t.dir)
	t.write("master", text+more)
	t.write("minion", text+more)
}

// use runs a job. Its output goes into a file, since a child starts with the peak memory of its parent.
func (t tree) use(j job) sample {
	output, err := os.Create(filepath.Join(t.dir, "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	command := timed.Command(time.Minute, t.program, slices.Insert(slices.Clone(j.args), 1, "-c", t.dir)...)
	command.Dir, command.Stdout, command.Stderr = t.dir, output, output
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	state := command.ProcessState
	missing := timed.Command(time.Minute, "grep", "-qF", "--", j.prints, output.Name()).Run()
	if state.ExitCode() != j.status || missing != nil {
		start := make([]byte, 1000)
		n, _ := output.ReadAt(start, 0) // It may be shorter.
		t.Fatalf("%.200s: %v, want the status %d and %q:\n%s", fmt.Sprint(j.args), state, j.status, j.prints, start[:n])
	}
	peak := int64(state.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // It is 32 bits wide on some systems.
	return sample{elapsed: state.UserTime() + state.SystemTime(), peakMB: peak >> 10}
}

// numbered returns text with its number for each <i>, and the next for each <next>.
func numbered(text string, i int) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "<i>", fmt.Sprint(i)), "<next>", fmt.Sprint(i+1))
}

// repeated returns text n times, numbered from 0.
func repeated(n int, text string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(numbered(text, i))
	}
	return all.String()
}

// writeMany writes n files, whose names and texts are numbered.
func (t tree) writeMany(n int, name, text string) {
	for i := range n {
		t.write(numbered(name, i), numbered(text, i))
	}
}

// apply returns the job that applies an SLS here, in which so many states succeed.
func (t tree) apply(sls string, succeeding int) job {
	t.write("salt/main.sls", strings.ReplaceAll(sls, "<dir>", t.dir))
	return job{args: []string{"call", "state.apply", "main"}, prints: fmt.Sprint("Succeeded: ", succeeding)}
}

// failing is a job that must end with a status other than 0.
func (j job) failing(status int, prints string) job {
	j.status, j.prints = status, prints
	return j
}

func (j job) with(args ...string) job {
	j.args = slices.Concat(j.args, args)
	return j
}

// growthOnAHost has what only root can do. Its time is the clock's, in a run that finds nothing to do.
func growthOnAHost(b *testing.B) {
	r := newRig(b)
	r.write("roster", strings.Replace(r.entry("near", "near"), "user: deploy", "user: deploy, sudo: true", 1))
	const usual = 100
	r.host.Exec(b, fmt.Sprintf(`for i in $(seq 0 %d); do
		printf 'Package: p%%s\nStatus: install ok installed\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n\n' $i >>/var/lib/dpkg/status
		echo u$i:x:$((5000+i)):100::/home/u$i:/bin/sh >>/etc/passwd
		echo u$i:!:20000:0:99999:7::: >>/etc/shadow
	done`, 10*usual))
	for _, kind := range [][2]string{{"packages", "p<i>: pkg.installed\n"}, {"users", "u<i>: {user.present: [createhome: false]}\n"}} {
		b.Run(kind[0], func(b *testing.B) {
			r.B = b
			measure := func(n int) sample {
				r.write("salt/main.sls", repeated(n, kind[1]))
				apply := r.pinch("near", "state.apply", "main")
				r.run(apply)
				return r.run(apply)
			}
			reportGrowth(b, usual, measure(usual), measure(10*usual))
		})
	}
}
