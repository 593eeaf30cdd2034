// Package testhost starts real SSH servers for tests: disposable systems that a
// test may change as root, and a plain sshd as the current user.
//
// They listen on loopback. The systems are built from this machine's Debian mirror, and kept under $TESTHOST_DIR.
package testhost

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pinch/internal/dev/timed"

	"pinch/internal/dev/need"
)

//go:embed testhost
var containerScript string

// slowLimit bounds a command that may install packages, or a whole system.
const slowLimit = 30 * time.Minute

// Kind is the system that a host runs.
type Kind string

// The kinds that are containers. All have the logins root and deploy (by key) and pw (by password).
const (
	// Debian has systemd, OpenSSH and apt; deploy has sudo without a password, and pw with it.
	Debian Kind = "debian"
	// Trixie is the same on Debian 13.
	Trixie Kind = "trixie"
	// Forky is Debian's next release, for its newer programs. It runs sshd alone, without systemd.
	Forky Kind = "forky"
	// Busybox has busybox and dropbear only: no SFTP and no sudo.
	Busybox Kind = "busybox"
)

// Host is a disposable system. A container has its own files and processes, but shares this machine's network.
type Host struct {
	Kind Kind
	Name string
	Port int
	// Key is the private key of root and deploy, and Password is pw's.
	Key, Password string
	// KnownHosts is a file with the host's key.
	KnownHosts string
	// Root is the host's "/" as seen from outside. Mounts made inside do not show here.
	Root string

	stop func() error
}

var hostCount atomic.Int32

// Missing says what this machine lacks to run hosts, or "".
func Missing() string {
	if os.Geteuid() != 0 {
		return "needs root"
	}
	for _, program := range []string{"mmdebstrap", "systemd-nspawn", "/bin/busybox", "/usr/sbin/dropbear", "ssh-keyscan", "openssl", "ss"} {
		if _, err := exec.LookPath(program); err != nil {
			return "needs the program " + program
		}
	}
	return ""
}

// Start starts a host for one test, or skips the test if this machine cannot.
func Start(t testing.TB, kind Kind) *Host {
	t.Helper()
	if reason := Missing(); reason != "" {
		need.Skip(t, reason)
	}
	if kind.isGuest() {
		awaitEmulator(t)
	}
	h, err := Up(kind)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Error(err)
		}
	})
	return h
}

// Up starts a host outside a test, as in TestMain. It goes down at Close, or when this process ends.
func Up(kind Kind) (h *Host, err error) {
	// Another process may take the port between our look and the host's start.
	for range 3 {
		if h, err = up(kind); err == nil {
			break
		}
	}
	return h, err
}

func topDir() string { return cmp.Or(os.Getenv("TESTHOST_DIR"), "/var/tmp/testhost") }

func up(kind Kind) (*Host, error) {
	top := topDir()
	h := &Host{Kind: kind, Name: fmt.Sprintf("t%d-%d", os.Getpid(), hostCount.Add(1)), Key: filepath.Join(top, "key")}
	h.KnownHosts, h.Root = filepath.Join(top, "hosts", h.Name, "known_hosts"), filepath.Join(top, "hosts", h.Name, "root")
	var err error
	if h.Port, err = FreePort(); err != nil {
		return nil, err
	}
	if h.stop, err = startCleaner("bash", "-c", "read -r _; "+kind.script(), "testhost", "down", h.Name); err != nil {
		return nil, err
	}
	if out, err := h.tool("up", h.Name, string(kind), strconv.Itoa(h.Port)).CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting a %s host: %w: %s", kind, err, out), h.stop())
	}
	if kind.isGuest() {
		h.Root = ""
		return h, nil
	}
	password, err := os.ReadFile(filepath.Join(top, "password"))
	h.Password = strings.TrimSpace(string(password))
	return h, errors.Join(err, h.makeCoverDir())
}

func (h *Host) tool(args ...string) *exec.Cmd {
	return timed.Command(slowLimit, "bash", append([]string{"-c", h.Kind.script(), "testhost"}, args...)...)
}

// startCleaner starts a command that cleans up once its input ends, which it also does if this process is killed.
func startCleaner(program string, args ...string) (stop func() error, err error) {
	alive, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(alive, program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	input, err := cmd.StdinPipe()
	if err != nil {
		kill()
		return nil, err
	}
	return func() error {
		defer time.AfterFunc(slowLimit, kill).Stop()
		return errors.Join(input.Close(), cmd.Wait())
	}, cmd.Start()
}

// Close stops the host and deletes all that it wrote.
func (h *Host) Close() error { return errors.Join(h.saveCounters(), h.stop()) }

// Command prepares a command that runs in the host as root.
func (h *Host) Command(argv ...string) *exec.Cmd {
	return h.tool(append([]string{"exec", h.Name}, argv...)...)
}

// Exec runs a shell command in the host as root and returns its output, trimmed. A failure ends the test.
func (h *Host) Exec(t testing.TB, command string) string {
	t.Helper()
	return h.run(t, nil, "sh", "-ec", command)
}

// WriteFile writes a file in the host, owned by root, and makes its folder.
func (h *Host) WriteFile(t testing.TB, path, content string, mode fs.FileMode) {
	t.Helper()
	h.run(t, strings.NewReader(content), "sh", "-ec", `mkdir -p "${1%/*}/"; cat >"$1"; chmod "$2" "$1"`, "sh", path, fmt.Sprintf("%o", mode.Perm()))
}

// Install copies a program of this machine into the host, with its libraries.
func (h *Host) Install(t testing.TB, program string) {
	t.Helper()
	paths := []string{need.Program(t, program)}
	libraries, _ := timed.Command(time.Minute, "ldd", paths[0]).Output()
	for word := range strings.FieldsSeq(string(libraries)) {
		if _, err := os.Lstat(h.Root + word); word[0] == '/' && err != nil {
			paths = append(paths, word)
		}
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		h.WriteFile(t, path, string(content), 0o755)
	}
}

func (h *Host) run(t testing.TB, stdin io.Reader, argv ...string) string {
	t.Helper()
	cmd := h.Command(argv...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("in the test host: %q: %v\n%s%s", argv, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Roster returns a flat roster's entry. Each field is a line such as "user: pw".
// With none, it logs in to Busybox and to guests as root, and to the others as deploy with sudo.
func (h *Host) Roster(id string, fields ...string) string {
	if len(fields) == 0 && h.Kind != Busybox && !h.Kind.isGuest() {
		fields = []string{"user: deploy", "sudo: true"}
	}
	return rosterEntry(id, fields, "host: 127.0.0.1", "port: "+strconv.Itoa(h.Port), "user: root", "priv: "+h.Key,
		"ssh_options: [UserKnownHostsFile="+h.KnownHosts+"]")
}

// rosterEntry adds each default whose field is not given.
func rosterEntry(id string, fields []string, defaults ...string) string {
	text := id + ":\n"
	for _, field := range fields {
		text += "  " + field + "\n"
	}
	for _, field := range defaults {
		if name, _, _ := strings.Cut(field, ":"); !strings.Contains(text, "\n  "+name+":") {
			text += "  " + field + "\n"
		}
	}
	return text
}

// FreePort returns a loopback port that nothing listens on.
func FreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
