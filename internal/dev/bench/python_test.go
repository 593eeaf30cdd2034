package bench

import (
	"fmt"
	"testing"
	"time"
)

// pythonTree writes a config folder whose tree has 20 modules and a custom state, and an extension in python_path.
// It returns the flag that names the folder.
func (r *rig) pythonTree() string {
	for i := range 20 {
		r.write(fmt.Sprintf("python/salt/_modules/own%d.py", i), "import logging\nimport salt.exceptions\nlog = logging.getLogger(__name__)\ndef echo(x): return x\n")
	}
	r.write("python/salt/_states/own.py", "def nop(name): return __states__['test.nop'](name)\n")
	r.write("python/salt/calls.sls", "{% for n in range(pillar.n) %}{% do salt['own0.echo'](n) %}{% endfor %}a: test.nop")
	r.write("python/lib/saltext/far/__init__.py", "")
	imports := ""
	for i := range 30 {
		r.write(fmt.Sprintf("python/lib/saltext/far/part%d.py", i), "")
		imports += fmt.Sprintf("import saltext.far.part%d\n", i)
	}
	r.write("python/lib/saltext/far/modules/far.py", imports+"def echo(x): return x\n")
	r.write("python/pillar/top.sls", "base: {'*': [p]}")
	r.write("python/pillar/p.sls", "{% if pillar.get('python') %}a: {{ salt['own0.echo'](1) }}{% endif %}")
	r.write("python/master", fmt.Sprintf("root_dir: %[1]s/root\nroster_file: %[1]s/roster\npython_path: [%[1]s/python/lib]\n"+
		"file_roots: {base: [%[1]s/python/salt]}\npillar_roots: {base: [%[1]s/python/pillar]}\npython: /usr/bin/python3\n", r.dir))
	return r.dir + "/python"
}

// BenchmarkPython measures what Python adds to a job, as the difference between two commands that take turns.
func BenchmarkPython(b *testing.B) {
	r := newRig(b)
	config := r.pythonTree()
	python := func(args ...string) []string { return append([]string{r.program, "ssh", "-c", config}, args...) }
	added := func(rounds int, without, with []string) time.Duration {
		times := r.medians(rounds, "", without, with)
		return times[1] - times[0]
	}
	row := func(name string, measure func(b *testing.B) time.Duration) {
		b.Run(name, func(b *testing.B) {
			r.B = b
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(measure(b).Milliseconds()), "ms-added")
		})
	}
	// inStarts reports against the start of a bare python3 on the host.
	inStarts := func(b *testing.B, took time.Duration) time.Duration {
		const starts = 10
		loop := func(command string) []string {
			return r.pinch("near", "cmd.run", fmt.Sprintf("for n in $(seq %d); do %s; done", starts, command))
		}
		bare := added(11, loop(":"), loop("/usr/bin/python3 -c pass")) / starts
		b.ReportMetric(bare.Seconds()*1000, "ms-python3")
		b.ReportMetric(float64(took)/float64(bare), "x")
		b.ReportMetric(4, "x-limit")
		return took
	}
	row("ping", func(*testing.B) time.Duration {
		return added(51, r.pinch("near", "test.ping"), python("near", "test.ping"))
	})
	row("first-call", func(b *testing.B) time.Duration {
		return inStarts(b, added(31, python("near", "test.echo", "1"), python("near", "own0.echo", "1")))
	})
	row("250-calls", func(b *testing.B) time.Duration {
		calls := func(n int) []string {
			return python("near", "state.show_sls", "calls", fmt.Sprintf("pillar={n: %d}", n))
		}
		return inStarts(b, added(31, calls(1), calls(251)))
	})
	for name, function := range map[string]string{"tree-50ms": "own0.echo", "python_path-50ms": "far.echo"} {
		row(name, func(b *testing.B) time.Duration {
			near := added(11, python("near", "test.echo", "1"), python("near", function, "1"))
			far := added(11, python("far", "test.echo", "1"), python("far", function, "1"))
			b.ReportMetric(float64(far-near)/float64(roundTrip), "round-trips")
			return far
		})
	}
	row("pillar-100-hosts", func(*testing.B) time.Duration {
		fleet := r.fleet(100)
		return added(5, python("*", fleet, "pillar.items"), python("*", fleet, "pillar.items", "pillar={python: true}"))
	})
}
