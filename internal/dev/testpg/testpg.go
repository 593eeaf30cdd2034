// Package testpg starts a real PostgreSQL for a test. It listens on a Unix socket, and on loopback only when asked.
//
// Its files are in a folder under /tmp, which goes when the test ends.
package testpg

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"pinch/internal/dev/timed"

	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

// Server has a user and a database called salt.
type Server struct {
	t        testing.TB
	bin, dir string
	owner    *syscall.Credential
	port     int
	stopped  bool
}

const password = "it's a secret"

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	port, err := testhost.FreePort()
	s := &Server{t: t, port: port}
	s.check(err)
	// Debian keeps the server's programs off PATH.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		s.bin = filepath.Dir(found[len(found)-1])
	} else {
		s.bin = filepath.Dir(need.Program(t, "initdb"))
	}
	s.dir, err = os.MkdirTemp("/tmp", "pinch-pg-") // A socket's path must be short.
	s.check(err)
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root.
		nobody, err := user.Lookup("nobody")
		s.check(err)
		uid, _ := strconv.Atoi(nobody.Uid)
		gid, _ := strconv.Atoi(nobody.Gid)
		s.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		s.check(os.Chown(s.dir, uid, gid))
	}
	s.check(os.WriteFile(filepath.Join(s.dir, "password"), []byte(password), 0o644))
	s.run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--username=salt", "--pwfile=password", "--auth=scram-sha-256")
	s.launch("start", "-c listen_addresses=")
	t.Cleanup(s.Stop)
	s.run("createdb", "salt")
	return s
}

func (s *Server) launch(action, options string) {
	s.t.Helper()
	s.run("pg_ctl", action, "--wait", "--log=log", "-o", options+" -c fsync=off -c shared_buffers=16MB -k "+s.dir)
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) run(program string, args ...string) string {
	s.t.Helper()
	command := timed.Command(5*time.Minute, filepath.Join(s.bin, program), args...)
	command.Dir, command.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.owner}
	command.Env = []string{"PATH=/usr/bin:/bin", "PGDATA=" + s.dir + "/data", "PGHOST=" + s.dir, fmt.Sprint("PGPORT=", s.port), "PGUSER=salt", "PGPASSWORD=" + password}
	output, err := command.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Settings are the lines of a master file that lead to the server.
func (s *Server) Settings() string {
	return "returner.pgjsonb.host: " + s.dir + "\n" + s.portAndPassword()
}

func (s *Server) portAndPassword() string {
	return fmt.Sprintf("returner.pgjsonb.port: %d\nreturner.pgjsonb.pass: %q\n", s.port, password)
}

// AddUser adds a user who has salt's password and no rights.
func (s *Server) AddUser(name string) {
	s.t.Helper()
	s.SQL("create user " + name + " password $$" + password + "$$")
}

// Certificate writes a self-signed certificate as PostgreSQL's manual does, with only a Common Name. Its key is server.key.
func Certificate(t testing.TB, dir, name string) (path string) {
	t.Helper()
	command := timed.Command(5*time.Minute, need.Program(t, "openssl"), "req", "-new", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
		"-out", "server.crt", "-keyout", "server.key", "-subj", "/CN="+name)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("openssl: %v\n%s", err, output)
	}
	return filepath.Join(dir, "server.crt")
}

// ListenTLS makes the server also listen on loopback, with a Certificate for name. The settings lack the host.
func (s *Server) ListenTLS(name string) (settings, certificate string) {
	s.t.Helper()
	data := filepath.Join(s.dir, "data")
	certificate = Certificate(s.t, data, name)
	s.check(os.Chmod(filepath.Join(data, "server.key"), 0o600))
	if s.owner != nil {
		s.check(os.Chown(filepath.Join(data, "server.key"), int(s.owner.Uid), int(s.owner.Gid)))
	}
	s.launch("restart", "-c listen_addresses=127.0.0.1 -c ssl=on")
	return s.portAndPassword(), certificate
}

// SQL runs statements and returns the rows, with | between columns.
func (s *Server) SQL(statements string) string {
	s.t.Helper()
	return s.run("psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--command", statements)
}

// Stop ends the server as a crash would.
func (s *Server) Stop() {
	if !s.stopped {
		s.stopped = true
		s.run("pg_ctl", "stop", "--mode=immediate", "--wait")
	}
}
