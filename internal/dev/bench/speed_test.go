package bench

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"
)

// A row is one piece of work, with the bare OpenSSH command that is its floor.
type row struct {
	name, route string
	limit       float64 // The most that pinch should take, in floors.
	rounds      int
	reset       string
	floor       []string
	arguments   []string // For pinch ssh and salt-ssh.
	tasks       string   // For Ansible.
}

// hundredStates writes 40 templates, 20 static files, 20 folders, 10 symlinks and 10 guarded commands, and returns them as tasks.
func (r *rig) hundredStates() string {
	var sls, tasks strings.Builder
	add := func(n int, state, task string) {
		for i := range n {
			number := strings.NewReplacer("#", fmt.Sprint(i), "OUT", out)
			sls.WriteString(number.Replace(state) + "\n")
			tasks.WriteString("  - " + number.Replace(task) + "\n")
		}
	}
	add(20, "OUT/d#: {file.directory: [makedirs: true, mode: 755]}", "file: {path: OUT/d#, state: directory, mode: '0755'}")
	add(40, "OUT/t#: {file.managed: [source: salt://t#.j2, template: jinja, mode: 644, context: {n: #}]}", "{template: {src: salt/t#.j2, dest: OUT/t#, mode: '0644'}, vars: {n: #}}")
	add(20, "OUT/s#: {file.managed: [source: salt://s#, mode: 644]}", "copy: {src: salt/s#, dest: OUT/s#, mode: '0644'}")
	add(10, "OUT/l#: {file.symlink: [target: OUT/s#]}", "file: {path: OUT/l#, src: OUT/s#, state: link}")
	add(10, "touch OUT/c#: {cmd.run: [unless: test -e OUT/c#]}", "shell: test -e OUT/c# || touch OUT/c#")
	for i := range 40 {
		r.write(fmt.Sprintf("salt/t%d.j2", i), "{% for port in range(20) %}listen {{ 8000 + port + n }};\n{% endfor %}")
		r.write(fmt.Sprintf("salt/s%d", i), strings.Repeat(fmt.Sprintln("setting", i), 100))
	}
	r.write("salt/hundred.sls", sls.String())
	return tasks.String()
}

func (r *rig) rows() []row {
	hundred := r.hundredStates()
	for i := range 1000 {
		var text string
		for len(text) < 2048 {
			text += rand.Text() + "\n"
		}
		r.write(fmt.Sprintf("salt/tree/d%d/f%d", i%20, i), text[:2048])
	}
	r.randomFile("salt/big", 256)
	r.write("salt/recurse.sls", home+"/new: {file.recurse: [source: salt://tree]}")
	r.write("salt/large.sls", home+"/new: {file.managed: [source: salt://big]}")
	const ping, fresh, destination = "  - ping:\n", "rm -rf " + home + "/new; sync", "deploy@127.0.0.1:new"
	near, far := r.sshTrue("near"), r.sshTrue("far")
	return []row{
		{"ping", "near", 0.5, 31, "", near, []string{"near", "test.ping"}, ping},
		{"first-ping", "near", 3, 11, "rm -rf " + thinDir, near, []string{"near", "test.ping"}, ping},
		{"100-states", "near", 0.75, 31, "", near, []string{"near", "state.apply", "hundred"}, hundred},
		{"100-states-50ms", "far", 1.15, 11, "", far, []string{"far", "state.apply", "hundred"}, hundred},
		{"recurse-50ms", "far", 0.85, 7, fresh, []string{"rsync", "-r", "-e", "ssh " + strings.Join(r.sshOptions("far"), " "), "salt/tree/", destination},
			[]string{"far", "state.apply", "recurse"}, ""},
		{"256MB", "near", 1, 5, fresh, slices.Concat([]string{"scp", "-q"}, r.sshOptions("near"), []string{"salt/big", destination}),
			[]string{"near", "state.apply", "large"}, "  - copy: {src: salt/big, dest: " + home + "/new}\n"},
		{"stream-1M-lines", "near", 3, 5, "", slices.Concat([]string{"ssh"}, r.sshOptions("near"), []string{"deploy@127.0.0.1", "seq 1000000"}),
			[]string{"near", "cmd.retcode", "seq 1000000", "--stream"}, ""},
		{"50-hosts", "near", 0.8, 11, "", append([]string{"sh", "-c", `for n in $(seq 50); do "$@" & done; wait`, "sh"}, near...),
			[]string{"*", "test.ping", r.fleet(50), "--max-procs=50"}, ping},
	}
}

// A step is one of an orchestration, with the arguments of the command that does the same.
type step struct{ state, arguments string }

var tenSteps = map[string]step{
	"10-functions-50ms":  {"salt.function: [name: test.ping, tgt: far]", "far test.ping"},
	"10-state-runs-50ms": {"salt.state: [sls: hundred, tgt: far]", "far state.apply hundred"},
}

// steps sets an orchestration of ten steps against ten commands, which are its floor.
func (r *rig) steps(s step) {
	const limit = 0.5
	r.write("salt/steps.sls", "{% for n in range(10) %}\nstep {{ n }}: {"+s.state+"}\n{% endfor %}\n")
	commands := append([]string{"sh", "-c", `for n in $(seq 10); do "$@" || exit; done`, "sh"}, r.pinch(strings.Fields(s.arguments)...)...)
	times := r.medians(5, "", commands, []string{r.program, "run", "-c", r.dir, "state.orchestrate", "steps"})
	report(r.B, times[0], "pinch", times[1])
	r.ReportMetric(limit, "x-limit")
}

// ansible returns the command for a row, or nil unless $MITOGEN_STRATEGY names Mitogen's folder ansible_mitogen/plugins/strategy.
func (r *rig) ansible(w row) []string {
	strategy := os.Getenv("MITOGEN_STRATEGY")
	if strategy == "" || w.tasks == "" {
		return nil
	}
	hosts := 1
	if w.arguments[0] == "*" {
		hosts = 50
	}
	r.write("inventory", fmt.Sprintf("h[1:%d] ansible_host=127.0.0.1 ansible_user=deploy ansible_port=%d ansible_python_interpreter=/usr/bin/python3\n",
		hosts, r.ports[w.route]))
	r.write("play.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n"+w.tasks)
	return []string{"env", "ANSIBLE_STRATEGY_PLUGINS=" + strategy, "ANSIBLE_STRATEGY=mitogen_linear", "ANSIBLE_HOME=" + r.dir + "/ansible",
		"ANSIBLE_SSH_ARGS=" + strings.Join(r.sshOptions(w.route), " "), "ansible-playbook", "-f", "50", "-i", "inventory", "play.yml"}
}

// checkAnsible refuses another release than the one that is compared with, and a run that does not go through Mitogen.
func (r *rig) checkAnsible(command []string) {
	const release = "[core 2.20."
	version, _, _ := strings.Cut(r.run([]string{"ansible-playbook", "--version"}).output, "\n")
	if !strings.Contains(version, release) {
		r.Fatalf("the PATH has %s, and the rows are for %sx], as conda-forge has it", version, release)
	}
	// Mitogen puts its name into the command line of the Python that it starts.
	r.write("probe.yml", "- hosts: all\n  gather_facts: false\n  tasks:\n  - shell: cat /proc/$PPID/cmdline\n")
	command[len(command)-1] = "probe.yml"
	if said := r.run(append(command, "-v")).output; !strings.Contains(said, "(mitogen:") {
		r.Fatalf("Ansible did not connect through Mitogen:\n%.3000s", said)
	}
}

// saltSSH returns the command for a row, or nil without salt-ssh, or for a flag that it lacks.
func (r *rig) saltSSH(w row) []string {
	if _, err := exec.LookPath("salt-ssh"); err != nil || slices.Contains(w.arguments, "--stream") {
		return nil
	}
	return append([]string{"salt-ssh", "-c", r.dir}, w.arguments...)
}

func BenchmarkSpeed(b *testing.B) {
	r := newRig(b)
	rows := r.rows()
	for _, w := range rows {
		b.Run(w.name, func(b *testing.B) {
			r.B = b
			times := r.medians(w.rounds, w.reset, w.floor, r.pinch(w.arguments...))
			report(b, times[0], "pinch", times[1])
			b.ReportMetric(w.limit, "x-limit")
		})
	}
	for name, step := range tenSteps {
		b.Run(name, func(b *testing.B) {
			r.B = b
			r.steps(step)
		})
	}
	if ping := r.ansible(rows[0]); ping != nil {
		r.B = b
		r.checkAnsible(ping)
	}
	for tool, command := range map[string]func(row) []string{"salt-ssh": r.saltSSH, "ansible": r.ansible} {
		for _, w := range rows {
			if command(w) == nil {
				continue
			}
			b.Run(tool+"-"+w.name, func(b *testing.B) {
				r.B = b
				// They take seconds or minutes, so each is run once after its warm-up.
				report(b, r.medians(3, w.reset, w.floor)[0], tool, r.medians(1, w.reset, command(w))[0])
			})
		}
	}
}

func report(b *testing.B, floor time.Duration, tool string, took time.Duration) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(floor.Milliseconds()), "ms-floor")
	b.ReportMetric(float64(took.Milliseconds()), "ms-"+tool)
	b.ReportMetric(float64(took)/float64(floor), "x")
}
