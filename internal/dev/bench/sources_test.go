package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

const remoteCount = 20

// formulas writes repositories that each have 30 files and 10 tags, and returns their folders.
func (r *rig) formulas() (dirs []string) {
	need.Program(r, "git")
	for i := range remoteCount {
		for n := range 30 {
			r.write(fmt.Sprintf("git/f%[1]d/f%[1]d/s%[2]d.sls", i, n), fmt.Sprintf("f%d-%d: test.nop\n", i, n))
		}
		dirs = append(dirs, fmt.Sprintf("%s/git/f%d", r.dir, i))
		r.run([]string{"sh", "-ec", fmt.Sprintf("cd %s; git init -qb master; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm first; "+
			"for n in $(seq 10); do git tag v%d.$n; done", dirs[i], i)})
	}
	return dirs
}

// config writes a config folder with the rig's roster, and returns the start of a command that uses it.
func (r *rig) config(name, settings string) func(args ...string) []string {
	r.write(name+"/master", fmt.Sprintf("root_dir: %[1]s/root\nroster_file: %[1]s/roster\n", r.dir)+settings)
	return func(args ...string) []string {
		return append([]string{r.program, "ssh", "-c", r.dir + "/" + name}, args...)
	}
}

// BenchmarkSources measures what git and the sources of a pillar add to a job, as the difference between commands that take turns.
func BenchmarkSources(b *testing.B) {
	r := newRig(b)
	dirs := r.formulas()
	r.write("salt/top.sls", "base: {'*': [f0.s0, f19.s0]}")
	r.write("pillar/top.sls", "")
	roots := fmt.Sprintf("pillar_roots: {base: [%s/pillar]}\nfile_roots: {base: [%[1]s/salt", r.dir)
	inRoots := r.config("in-roots", roots+", "+strings.Join(dirs, ", ")+"]}\n")
	row := func(name string, measure func(b *testing.B) time.Duration) {
		b.Run(name, func(b *testing.B) {
			r.B = b
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(measure(b).Milliseconds()), "ms-added")
		})
	}
	inGit := func(name, prefix, more string) func(args ...string) []string {
		return r.config(name, roots+"]}\nfileserver_backend: [roots, gitfs]\ngitfs_remotes: ["+prefix+strings.Join(dirs, ", "+prefix)+"]\n"+more)
	}
	unchanged := func(b *testing.B, name, prefix string) time.Duration {
		floor := []string{"sh", "-c", "for dir in " + strings.Join(dirs, " ") + "; do git ls-remote " + prefix + "$dir & done; wait"}
		times := r.medians(21, "", inRoots("near", "state.apply"), inGit(name, prefix, "")("near", "state.apply"), floor)
		b.ReportMetric(float64(times[2].Milliseconds()), "ms-ls-remote")
		b.ReportMetric(float64(times[1]-times[0])/float64(times[2]), "x")
		b.ReportMetric(1.5, "x-limit")
		return times[1] - times[0]
	}
	row("20-remotes-local", func(b *testing.B) time.Duration { return unchanged(b, "local", "file://") })
	row("20-remotes-ssh", func(b *testing.B) time.Duration {
		server := testhost.StartSSHD(b, "MaxStartups 100")
		b.Setenv("GIT_SSH_COMMAND", "ssh -F /dev/null -o KexAlgorithms=curve25519-sha256 -o UserKnownHostsFile="+server.KnownHosts+" -i "+server.Key)
		return unchanged(b, "ssh", fmt.Sprintf("ssh://127.0.0.1:%d", server.Port))
	})
	row("ping", func(*testing.B) time.Duration {
		// Nothing listens on port 1, so a ping that asked Vault would fail.
		sources := "vault: {server: {url: 'http://127.0.0.1:1'}, auth: {token: t}}\n" +
			"ext_pillar: [vault: path=secret/a, cmd_json: /bin/false, git: [master " + dirs[0] + "]]\n"
		r.run(inGit("local", "file://", "")("near", "state.apply"))
		times := r.medians(101, "", r.pinch("near", "test.ping"), inGit("all", "file://", sources)("near", "test.ping"))
		return times[1] - times[0]
	})
	row("sops-10-hosts", func(b *testing.B) time.Duration {
		b.Setenv("PATH", testhost.Program(b, "sops")+"/bin:"+os.Getenv("PATH"))
		b.Setenv("SOPS_AGE_KEY_FILE", r.dir+"/age.key")
		for _, name := range []string{"plain", "sealed"} {
			r.write(name+"/pillar/top.sls", "base: {'*': [secrets]}")
			r.write(name+"/pillar/secrets.sls", "password: correct horse\n")
		}
		r.run([]string{"sh", "-ec", "age-keygen -o age.key; sops -e -i --input-type yaml --output-type yaml --age $(age-keygen -y age.key) sealed/pillar/secrets.sls"})
		job := []string{"*", r.fleet(10), "pillar.items"}
		once := []string{"sops", "--decrypt", "--input-type", "yaml", "--output-type", "json", "sealed/pillar/secrets.sls"}
		times := r.medians(31, "", r.config("plain", "")(job...), r.config("sealed", "")(job...), once)
		b.ReportMetric(float64(times[2].Milliseconds()), "ms-sops")
		return times[1] - times[0]
	})
}
