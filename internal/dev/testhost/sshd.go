package testhost

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pinch/internal/dev/need"
	"pinch/internal/dev/sshserver"
)

// NoSFTP is a line for StartSSHD that leaves the SFTP subsystem out.
const NoSFTP = "Subsystem unused /bin/false"

// SSHD is OpenSSH's server on loopback. It admits the current user alone, with Home as $HOME.
type SSHD struct {
	Port int
	User string
	// Dir holds all of the server's files, and Home is a folder in it.
	Dir, Home string
	// Key is the private key that may log in, and HostKey the server's. Each has its ".pub".
	Key, HostKey string
	// KnownHosts is a file with the server's key.
	KnownHosts string
}

// StartSSHD starts a server for one test. Lines of sshd_config win over the defaults; "$DIR" in them stands for Dir.
func StartSSHD(t testing.TB, config ...string) *SSHD {
	t.Helper()
	program := need.Program(t, "sshd")
	me, err := user.Current()
	must(t, err)
	// A short path, because an agent's socket may be put there.
	dir, err := os.MkdirTemp("", "sshd")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	s := &SSHD{User: me.Username, Dir: dir, Home: dir + "/home", Key: dir + "/key", HostKey: dir + "/host_key", KnownHosts: dir + "/known_hosts"}
	must(t, os.Mkdir(s.Home, 0o700))
	if os.Geteuid() == 0 {
		must(t, os.MkdirAll("/run/sshd", 0o755)) // sshd refuses to start as root without it.
	}
	for _, path := range []string{s.Key, s.HostKey} {
		_, err := sshserver.WriteKey(path)
		must(t, err)
	}
	for attempt := 0; !s.listen(t, program, config); attempt++ {
		if attempt == 3 {
			t.Fatalf("sshd did not start:\n%s", s.Log())
		}
	}
	key, err := os.ReadFile(s.HostKey + ".pub")
	must(t, err)
	must(t, os.WriteFile(s.KnownHosts, fmt.Appendf(nil, "[127.0.0.1]:%d,[::1]:%[1]d %s", s.Port, key), 0o600))
	return s
}

func (s *SSHD) listen(t testing.TB, program string, config []string) bool {
	t.Helper()
	var err error
	s.Port, err = FreePort()
	must(t, err)
	defaults := []string{
		"Port " + strconv.Itoa(s.Port), "ListenAddress 127.0.0.1", "HostKey " + s.HostKey, "PidFile none", "LogLevel VERBOSE",
		"AuthorizedKeysFile " + s.Key + ".pub " + s.Home + "/.ssh/authorized_keys", "StrictModes no", "UsePAM no", "PermitUserRC no",
		"PasswordAuthentication no", "KbdInteractiveAuthentication no", "AllowUsers " + s.User, "SetEnv HOME=" + s.Home,
	}
	if !slices.ContainsFunc(config, func(line string) bool { return strings.HasPrefix(line, "Subsystem") }) {
		defaults = append(defaults, "Subsystem sftp internal-sftp")
	}
	// A Match block runs to the end of the file.
	match := slices.IndexFunc(append(slices.Clone(config), "Match"), func(line string) bool { return strings.HasPrefix(line, "Match") })
	text := strings.ReplaceAll(strings.Join(slices.Concat(config[:match], defaults, config[match:]), "\n"), "$DIR", s.Dir)
	path := filepath.Join(s.Dir, "sshd_config")
	must(t, os.WriteFile(path, []byte(text+"\n"), 0o600))
	must(t, os.WriteFile(s.logFile(), nil, 0o600))
	stop, err := startCleaner("sh", "-c", `log=$1; shift; "$@" </dev/null 2>>"$log" & read -r _; kill $!; wait`,
		"sh", s.logFile(), program, "-D", "-f", path, "-E", s.logFile())
	must(t, err)
	t.Cleanup(func() { _ = stop() })
	for range 2000 {
		log := s.Log()
		if strings.Contains(log, "Server listening on 127.0.0.1") {
			return true
		}
		if strings.Contains(log, "Cannot bind") || strings.Contains(log, path) {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	return false
}

func (s *SSHD) logFile() string { return filepath.Join(s.Dir, "log") }

// Log is all that the server has logged.
func (s *SSHD) Log() string {
	data, _ := os.ReadFile(s.logFile())
	return string(data)
}

// Logins counts the logins so far.
func (s *SSHD) Logins() int { return strings.Count(s.Log(), "Accepted publickey for") }

// Sessions counts the sessions so far, SFTP included.
func (s *SSHD) Sessions() int { return strings.Count(s.Log(), "Starting session:") }

// ThinDir is the work folder that Roster names.
func (s *SSHD) ThinDir() string { return filepath.Join(s.Dir, "thin") }

// Roster returns a flat roster's entry. Each field is a line such as "timeout: 5", and wins over a default.
func (s *SSHD) Roster(id string, fields ...string) string {
	return rosterEntry(id, fields, "host: 127.0.0.1", "port: "+strconv.Itoa(s.Port), "user: "+s.User, "priv: "+s.Key,
		"thin_dir: "+s.ThinDir(), "ssh_options: [UserKnownHostsFile="+s.KnownHosts+"]")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
