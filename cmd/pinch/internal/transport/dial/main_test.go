package dial

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/executors"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

var echoSet func() (*executors.Set, error)

func buildEcho(dir string) (*executors.Set, error) {
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", filepath.Join(dir, "pinch-executor-linux-"+runtime.GOARCH), "./testdata/echo")
	cmd.Env = append(originalEnv, "CGO_ENABLED=0", "GOOS=linux")
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	return executors.LoadDir(dir)
}

var originalEnv []string

// TestMain keeps the tests away from the developer's own keys, agent and known_hosts.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "transport")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	originalEnv = slices.Clip(os.Environ())
	os.Setenv("HOME", dir)
	os.Unsetenv("SSH_AUTH_SOCK")
	echoSet = sync.OnceValues(func() (*executors.Set, error) { return buildEcho(dir) })
	m.Run()
}

// fixture is a roster and a dialer with the same options.
type fixture struct {
	*Dialer
	t     *testing.T
	hosts []roster.Host
}

func setUp(t *testing.T, rosterText string, opts ...value.Value) *fixture {
	t.Helper()
	all := value.DictOf("roster_file", write(t, t.TempDir()+"/roster", rosterText), "ssh_config_file", "none")
	all.Update(value.DictOf(opts...))
	r, err := roster.Load(t.Context(), roster.Options{Opts: all})
	must(t, err)
	hosts, err := r.Match(roster.Target{Expression: "*"})
	must(t, err)
	d, err := New(transport.Options{Settings: bind.Settings[transport.Settings](all), Executors: echoSet})
	must(t, err)
	t.Cleanup(func() { d.Close() })
	return &fixture{d, t, hosts}
}

func (f *fixture) last() roster.Host { return f.hosts[len(f.hosts)-1] }

// start runs the echo executor, passes every byte value through it, and returns its description of itself.
func (f *fixture) start(host roster.Host, extra ...transport.ExtraFile) (string, error) {
	conn, err := f.Dial(f.t.Context(), host)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	session, err := conn.StartExecutor(f.t.Context(), transport.StartOptions{Extra: extra})
	if err != nil {
		return "", err
	}
	defer session.Close()
	// This tunnel has no heartbeat, so a stall would otherwise hold up the whole suite.
	defer time.AfterFunc(3*time.Minute, func() { session.Close() }).Stop()
	in := bufio.NewReader(session)
	line, err := in.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, session.Diagnosis())
	}
	sent, got := make([]byte, 200_000), make([]byte, 200_000)
	rand.Read(sent[1:])
	go func() { _, _ = session.Write(sent) }()
	if _, err := io.ReadFull(in, got); err != nil || !bytes.Equal(sent, got) {
		return "", fmt.Errorf("the tunnel changed the data: %w", err)
	}
	return line, nil
}

// works starts the executor on the roster's last host.
func (f *fixture) works(want ...string) {
	f.t.Helper()
	line, err := f.start(f.last())
	must(f.t, err)
	contains(f.t, line, want...)
}

func (f *fixture) fails(stage transport.Stage, want ...string) string {
	f.t.Helper()
	_, err := f.start(f.last())
	if fault, ok := errors.AsType[*transport.Error](err); !ok || fault.Stage != stage {
		f.t.Fatalf("got %v, want an error at the stage %q", err, stage)
	}
	contains(f.t, err.Error(), want...)
	return err.Error()
}

func (f *fixture) raw(command string) string {
	f.t.Helper()
	conn, err := f.Dial(f.t.Context(), f.last())
	must(f.t, err)
	defer conn.Close()
	stdout, stderr, code, err := conn.Raw(f.t.Context(), command)
	must(f.t, err)
	return fmt.Sprintf("%q %q %d", stdout, stderr, code)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t *testing.T, text string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func run(t *testing.T, argv ...string) string {
	t.Helper()
	out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return string(out)
}
