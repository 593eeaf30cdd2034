package dial

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/dev/need"
	"pinch/internal/dev/sshserver"
	"pinch/internal/dev/testhost"
)

func binFiles(t *testing.T, s *testhost.SSHD) []string {
	t.Helper()
	files, err := filepath.Glob(s.ThinDir() + "/bin/*")
	must(t, err)
	return files
}

func TestWarmRunIsOneSessionOnAHardenedServer(t *testing.T) {
	s := testhost.StartSSHD(t, "MaxSessions 1", "DisableForwarding yes")
	f := setUp(t, s.Roster("a"))
	f.works("dir=" + s.ThinDir())
	equal(t, s.Logins(), 1)
	equal(t, strings.Count(s.Log(), "subsystem 'sftp'"), 1)
	cold := s.Sessions()
	equal(t, cold, 3)
	f.works()
	equal(t, s.Logins(), 2)
	equal(t, s.Sessions()-cold, 1)
}

func TestEmbeddedServer(t *testing.T) {
	dir := t.TempDir() + "/with space"
	s, err := sshserver.Start(sshserver.Options{Dir: dir})
	must(t, err)
	defer s.Close()
	f := setUp(t, s.Roster("a"))
	f.works("cwd=" + dir)
	f.works()
	equal(t, f.raw("echo out; echo err >&2; exit 3"), `"out\n" "err\n" 3`)
	equal(t, s.Logins(), 3)
	host := f.last()
	host.Priv = dir + "/.ssh/host_key"
	_, err = f.start(host)
	contains(t, fmt.Sprint(err), "Permission denied")
}

func TestDamagedExecutorIsReplaced(t *testing.T) {
	s := testhost.StartSSHD(t)
	f := setUp(t, s.Roster("a"))
	f.works()
	program := binFiles(t, s)[0]
	whole := read(t, program)
	for _, size := range []int{-1, 0, 10, 5000, len(whole) / 2, len(whole) - 1} {
		must(t, os.Remove(program))
		if size >= 0 {
			write(t, program, whole[:size])
		}
		f.works()
		equal(t, read(t, program) == whole, true)
		equal(t, len(binFiles(t, s)), 1)
	}
}

func TestFiveFirstRunsAtOnce(t *testing.T) {
	s := testhost.StartSSHD(t)
	var runs sync.WaitGroup
	for range 5 {
		f := setUp(t, s.Roster("a"))
		runs.Go(func() {
			if _, err := f.start(f.last()); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	equal(t, len(binFiles(t, s)), 1)
}

func TestOldFilesArePruned(t *testing.T) {
	s := testhost.StartSSHD(t)
	f := setUp(t, s.Roster("a"))
	f.works()
	bin := s.ThinDir() + "/bin/"
	own := binFiles(t, s)[0]
	old := []string{own, write(t, bin+"gzip-OLD.tmp", ""), write(t, bin+"pinch-executor-"+strings.Repeat("a", 64)+"-1", "x")}
	for _, path := range old {
		must(t, os.Chtimes(path, time.Time{}, time.Now().AddDate(0, -1, 0)))
	}
	fresh := write(t, bin+"gzip-NEW.tmp", "")
	f.works()
	equal(t, fmt.Sprint(binFiles(t, s)), fmt.Sprint([]string{fresh, own}))
}

func TestExtraFiles(t *testing.T) {
	for _, config := range []string{"", testhost.NoSFTP} {
		s := testhost.StartSSHD(t, config)
		f := setUp(t, s.Roster("a"))
		local := s.Dir + "/local"
		for _, content := range []string{"first", "the second", ""} {
			_, err := f.start(f.last(), transport.ExtraFile{Name: "base/a b/c\nd", LocalPath: write(t, local, content)})
			must(t, err)
			equal(t, read(t, s.ThinDir()+"/files/base/a b/c\nd"), content)
		}
		info, err := os.Stat(s.ThinDir() + "/files/base/a b/c\nd")
		must(t, err)
		equal(t, info.Mode(), 0o600)
		equal(t, len(binFiles(t, s)), 2)
		_, err = f.start(f.last(), transport.ExtraFile{Name: "../x", LocalPath: local})
		contains(t, fmt.Sprint(err), "not a file inside a saltenv")
	}
}

func TestRosterFieldsStayData(t *testing.T) {
	s := testhost.StartSSHD(t)
	f := setUp(t, s.Roster("a", "cmd_umask: 0027"))
	odd := `/a b'"!\\$(touch ` + "`touch x`" + `)*;é`
	f.hosts[0].ThinDir, f.hosts[0].SetPath = "~"+odd, odd+":$PATH"
	for range 2 {
		f.works("dir="+s.Home+odd+" ", "umask=0027", "path="+odd+":/")
	}
}

func TestUnsafeWorkFolders(t *testing.T) {
	s := testhost.StartSSHD(t)
	f := setUp(t, s.Roster("a"))
	must(t, os.Symlink(s.Home, s.ThinDir()))
	f.fails(transport.StageUpload, s.ThinDir()+": is a symbolic link", "thin_dir")
	must(t, os.Remove(s.ThinDir()))
	must(t, os.Mkdir(s.ThinDir(), 0o755))
	f.works()
	must(t, os.Chmod(s.ThinDir(), 0o777))
	f.fails(transport.StageUpload, "is open to other users")
	must(t, os.Chmod(s.ThinDir(), 0o700))
	must(t, os.Chmod(s.Dir, 0o777))
	f.fails(transport.StageStart, "where any user can replace it")
}

func TestWipe(t *testing.T) {
	s := testhost.StartSSHD(t)
	setUp(t, s.Roster("a"), "ssh_wipe", true).works()
	if _, err := os.Stat(s.ThinDir()); err == nil {
		t.Error("the work folder is still there")
	}
	setUp(t, s.Roster("a", "disable_wipe: true"), "ssh_wipe", true).works()
	equal(t, len(binFiles(t, s)), 1)
	setUp(t, s.Roster("a"), "regen_thin", true).works()
	equal(t, strings.Count(s.Log(), "subsystem 'sftp'"), 3)
}

func TestPreFlight(t *testing.T) {
	for _, config := range []string{"", testhost.NoSFTP} {
		s := testhost.StartSSHD(t, config)
		script := write(t, s.Dir+"/pre.sh", "echo no luck >&2; exit 4")
		entry := s.Roster("a", "ssh_pre_flight: "+script, `ssh_pre_flight_args: "one 'two; 2'"`)
		setUp(t, entry).fails(transport.StagePreFlight, "exit status 4", "no luck")
		write(t, script, `echo "$1|$2" >>"$HOME/ran"`)
		setUp(t, entry).works()
		setUp(t, entry).works()
		equal(t, read(t, s.Home+"/ran"), "one|two; 2\n")
		setUp(t, entry, "ssh_run_pre_flight", true).works()
		equal(t, read(t, s.Home+"/ran"), "one|two; 2\none|two; 2\n")
	}
}

func TestSessionEnds(t *testing.T) {
	s := testhost.StartSSHD(t)
	f := setUp(t, s.Roster("a"))
	conn, err := f.Dial(t.Context(), f.last())
	must(t, err)
	defer conn.Close()
	session, err := conn.StartExecutor(t.Context(), transport.StartOptions{})
	must(t, err)
	_, err = io.WriteString(session, "!")
	must(t, err)
	_, err = io.ReadAll(session)
	must(t, err)
	equal(t, session.Diagnosis(), "exit status 7; stderr: last words")

	session, err = conn.StartExecutor(t.Context(), transport.StartOptions{})
	must(t, err)
	in := bufio.NewReader(session)
	_, err = in.ReadString('\n')
	must(t, err)
	go session.Close()
	if _, err := in.ReadByte(); err == nil {
		t.Error("Read went on after Close")
	}
}

func TestRawLimits(t *testing.T) {
	s := testhost.StartSSHD(t)
	f := setUp(t, s.Roster("a"))
	equal(t, f.raw("cat; echo a\necho b >&2; exit 255"), `"a\n" "b\n" 255`)
	try := func(ctx context.Context, command string) string {
		conn, err := f.Dial(t.Context(), f.last())
		must(t, err)
		defer conn.Close()
		_, _, _, err = conn.Raw(ctx, command)
		return fmt.Sprint(err)
	}
	contains(t, try(t.Context(), "kill -9 $$"), "killed by signal KILL")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	contains(t, try(ctx, "while echo; do sleep 0.1; done"), "deadline exceeded")
}

func TestShellThatNeverAnswers(t *testing.T) {
	s := testhost.StartSSHD(t, "ForceCommand printf 'Choose: '; read answer")
	setUp(t, s.Roster("a", "timeout: 2")).fails(transport.StageStart, "timed out", "Choose:", "waits for input")
}

func TestThroughOpenSSH(t *testing.T) {
	need.Program(t, "ssh")
	s := testhost.StartSSHD(t)
	through := func(fields ...string) *fixture { return setUp(t, s.Roster("a", fields...), "ssh_transport", "openssh") }
	through().works()
	cold := s.Logins()
	through().works()
	equal(t, s.Logins()-cold, 1)
	equal(t, through().raw("echo hi; exit 3"), `"hi\n" "" 3`)
	through("ssh_options: [UserKnownHostsFile=/dev/null]").fails(transport.StageHostKey, "-i")
	through("priv: "+s.HostKey, "identities_only: true").fails(transport.StageLogin, "Permission denied")
	setUp(t, s.Roster("a")+s.Roster("b", "proxy_jump: a"), "ssh_transport", "openssh").works()
	contains(t, s.Log(), "Accepted")
	need.Root(t) // Another user's sshd may be unable to hand over a terminal.
	through("tty: true", "thin_dir: ~/tty").works()
}
