package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pinch/internal/dev/need"
	"pinch/internal/dev/relay"
	"pinch/internal/dev/testhost"
	"pinch/internal/dev/timed"
)

const (
	roundTrip = 50 * time.Millisecond
	home      = "/home/deploy"
	thinDir   = home + "/thin"
	out       = home + "/out"
)

// A rig is a config folder and one server, where deploy logs in with plain sh.
// It is the roster's `near`, and `far` through a relay that adds roundTrip.
type rig struct {
	*testing.B
	dir, program string
	host         *testhost.Host
	ports        map[string]int
}

func newRig(b *testing.B) *rig {
	program, err := filepath.Abs("../../../bin/pinch")
	if _, statErr := os.Stat(program); errors.Join(err, statErr) != nil {
		b.Fatal("run `make bench`, which builds bin/pinch first")
	}
	r := &rig{B: b, dir: b.TempDir(), program: program, host: testhost.Start(b, testhost.Debian)}
	r.host.Install(b, need.Program(b, "rsync"))
	r.host.Exec(b, "echo MaxStartups 2000 >/etc/ssh/sshd_config.d/many.conf; systemctl restart ssh")
	slow, err := relay.Start(r.host.Port, roundTrip)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { slow.Close() })
	r.ports = map[string]int{"near": r.host.Port, "far": slow.Port}
	known, err := os.ReadFile(r.host.KnownHosts)
	if err != nil {
		b.Fatal(err)
	}
	r.write("known_hosts", string(known)+strings.ReplaceAll(string(known), strconv.Itoa(r.host.Port), strconv.Itoa(slow.Port)))
	r.write("roster", r.entry("near", "near")+r.entry("far", "far"))
	r.write("master", fmt.Sprintf("root_dir: %[1]s/root\nfile_roots: {base: [%[1]s/salt]}\npillar_roots: {base: [%[1]s/pillar]}\nssh_log_file: %[1]s/log\n", r.dir))
	return r
}

func (r *rig) entry(id, route string) string {
	return fmt.Sprintf("%s: {host: 127.0.0.1, port: %d, user: deploy, priv: %s, thin_dir: %s, ssh_options: [UserKnownHostsFile=%s/known_hosts]}\n",
		id, r.ports[route], r.host.Key, thinDir, r.dir)
}

// fleet writes a roster of n hosts, all on the one server, and returns the flag that names it.
func (r *rig) fleet(n int) string {
	var roster strings.Builder
	for i := range n {
		roster.WriteString(r.entry(fmt.Sprint("h", i), "near"))
	}
	r.write(fmt.Sprint("roster", n), roster.String())
	return fmt.Sprintf("--roster-file=%s/roster%d", r.dir, n)
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		r.Fatal(err)
	}
}

// sshOptions make OpenSSH as quick as it gets.
func (r *rig) sshOptions(route string) []string {
	return []string{"-F", "/dev/null", "-o", "KexAlgorithms=curve25519-sha256", "-c", "aes128-gcm@openssh.com", "-o", "Port=" + strconv.Itoa(r.ports[route]),
		"-o", "UserKnownHostsFile=" + r.dir + "/known_hosts", "-i", r.host.Key}
}

func (r *rig) sshTrue(route string) []string {
	return slices.Concat([]string{"ssh"}, r.sshOptions(route), []string{"deploy@127.0.0.1", "true"})
}

func (r *rig) pinch(args ...string) []string {
	return append([]string{r.program, "ssh", "-c", r.dir}, args...)
}

// A sample is one run of a command.
type sample struct {
	elapsed time.Duration
	peakMB  int64
	output  string
}

func (r *rig) run(argv []string) sample {
	command := timed.Command(30*time.Minute, argv[0], argv[1:]...)
	command.Dir = r.dir
	started := time.Now()
	output, err := command.CombinedOutput()
	if err != nil {
		r.Fatalf("%v: %v\n%.3000s", argv, err, output)
	}
	return sample{time.Since(started), int64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) >> 10, string(output)} //nolint:unconvert // It is 32 bits wide on some systems.
}

// medians runs the commands in turn, rounds times after one that warms up. reset is a shell command for the host, run before each.
func (r *rig) medians(rounds int, reset string, commands ...[]string) []time.Duration {
	return r.mediansAfter(rounds, func() {
		if reset != "" {
			r.host.Exec(r, reset)
		}
	}, commands...)
}

func (r *rig) mediansAfter(rounds int, reset func(), commands ...[]string) []time.Duration {
	times := make([][]time.Duration, len(commands))
	for round := range rounds + 1 {
		for i, argv := range commands {
			reset()
			elapsed := r.run(argv).elapsed
			if round > 0 {
				times[i] = append(times[i], elapsed)
			}
		}
	}
	medians := make([]time.Duration, len(commands))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2].Round(time.Millisecond)
	}
	return medians
}

// randomFile writes a file that does not compress.
func (r *rig) randomFile(name string, megabytes int) {
	r.write(name, "")
	r.run([]string{"sh", "-c", fmt.Sprintf("openssl enc -aes-128-ctr -K 00 -iv 00 </dev/zero 2>/dev/null | head -c %dM >%s", megabytes, name)})
}
