package dial

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/executors"
	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

const reloadSSHD = "systemctl restart ssh"

func TestSudo(t *testing.T) {
	h := testhost.Start(t, testhost.Debian)
	pw := []string{"user: pw", "sudo: true", "passwd: '" + h.Password + "'"}
	as := func(fields ...string) *fixture { return setUp(t, h.Roster("a", fields...)) }
	twice := func(f *fixture, want ...string) {
		t.Helper()
		f.works(want...)
		f.works(want...)
		h.Exec(t, "rm -rf /var/tmp/.pinch-*")
	}

	f := as()
	_, err := f.start(f.last(), transport.ExtraFile{Name: "base/x", LocalPath: write(t, t.TempDir()+"/x", "x")})
	must(t, err)
	equal(t, h.Exec(t, "cd /var/tmp; stat -c '%U %a' .pinch-root .pinch-root/bin/pinch-* .pinch-root/files/base/x; ls .pinch-deploy/bin"), "root 700\nroot 700\nroot 600")
	f.works("uid=0 dir=/var/tmp/.pinch-root ", "cwd=/home/deploy")
	twice(as("user: deploy"), "uid=1000 dir=/var/tmp/.pinch-deploy ")
	twice(as("user: deploy", "sudo: true", "sudo_user: pw", "thin_dir: /tmp/thin"), "uid=1001 dir=/tmp/thin.pw ")
	script := write(t, t.TempDir()+"/pre.sh", "id -un >>flown")
	twice(as("user: deploy", "sudo: true", "thin_dir: /opt/thin", "ssh_pre_flight: "+script), "dir=/opt/thin.root ")
	equal(t, h.Exec(t, "cat /home/deploy/flown"), "deploy")
	twice(as(pw...), "uid=0")
	equal(t, as(pw...).raw("id -u; cat; echo 'using password: YES' >&2\necho '\\n!'"), `"0\n\n!\n" "using password: YES\n" 0`)

	said := as(append(pw, "sudo_passwd: hunter2")...).fails(transport.StageSudo, "password is incorrect")
	equal(t, strings.Contains(said, "hunter2"), false)
	h.Exec(t, "cp -r /home/deploy/.ssh /home/pw; chown -R pw /home/pw/.ssh")
	as("user: pw", "sudo: true").fails(transport.StageSudo, "a password is required", "NOPASSWD")
	as("user: deploy", "sudo: true", "sudo_user: nobody-here").fails(transport.StageSudo, "sudo_user")

	setUp(t, h.Roster("a"), "rand_thin_dir", true).works("dir=/var/tmp/.pinch-root-")
	equal(t, h.Exec(t, "ls -A /var/tmp | grep pinch || true"), "")

	h.WriteFile(t, "/etc/sudoers.d/more", "Defaults log_input, log_output\n", 0o440)
	twice(as(), "uid=0")
	twice(as(append(pw, "sudo_user: deploy")...), "uid=1000")

	h.WriteFile(t, "/etc/sudoers.d/more", "Defaults requiretty\n", 0o440)
	as().fails(transport.StageSudo, "requiretty", "`tty: True`")
	twice(as("user: deploy", "sudo: true", "tty: true"), "uid=0")
	twice(as(append(pw, "tty: true", "sudo_user: deploy")...), "uid=1000")
	equal(t, as(append(pw, "tty: true")...).raw("id -u"), `"0\n" "" 0`)
	as(append(pw, "tty: true", "sudo_passwd: wrong")...).fails(transport.StageSudo, "password is incorrect")

	h.WriteFile(t, "/etc/sudoers.d/testhost", "deploy ALL=(root) NOPASSWD: /opt/approved\n", 0o440)
	h.Exec(t, "rm /etc/sudoers.d/more")
	as(pw...).fails(transport.StageSudo, "not in the sudoers")
	set, err := echoSet()
	must(t, err)
	program, err := set.Programs[0].Plain()
	must(t, err)
	h.WriteFile(t, "/opt/approved", string(program), 0o755)
	as("user: deploy", "sudo: true", "executor: /opt/approved").works("uid=0 dir=/var/tmp/.pinch-root ")
	as("user: deploy", "executor: /opt/missing").fails(transport.StageStart, "/opt/missing", "`executor`")

	h.Exec(t, "rm /usr/bin/sudo")
	as().fails(transport.StageSudo, "sudo: not found", "install sudo")
	h.Install(t, "doas")
	h.WriteFile(t, "/etc/doas.conf", "permit nopass deploy\npermit pw\n", 0o600)
	h.Exec(t, "chmod 4755 /usr/bin/doas; cp /etc/pam.d/sudo /etc/pam.d/doas")
	twice(as(), "uid=0")
	equal(t, as().raw("id -u"), `"0\n" "" 0`)
	pw[1] = "sudo: doas"
	as(pw...).fails(transport.StageSudo, "`tty: True`")
	twice(as(append(pw, "tty: true")...), "uid=0")
	as(append(pw, "tty: true", "sudo_passwd: wrong")...).fails(transport.StageSudo, "password is incorrect")
}

func TestPasswordLogins(t *testing.T) {
	h := testhost.Start(t, testhost.Debian)
	right := h.Roster("a", "user: pw", "passwd: '"+h.Password+"'")
	h.Exec(t, "echo 'Keep out. password:' >/etc/banner; sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth")
	for _, methods := range []string{"KbdInteractiveAuthentication yes\nPasswordAuthentication no", "PasswordAuthentication yes"} {
		h.WriteFile(t, "/etc/ssh/sshd_config.d/login.conf", "Banner /etc/banner\n"+methods+"\n", 0o644)
		h.Exec(t, reloadSSHD)
		equal(t, setUp(t, right).raw("echo hi"), saidHi)
		contains(t, setUp(t, right, "ssh_transport", "openssh").raw("echo hi"), `"hi\n"`)
		said := setUp(t, h.Roster("a", "user: pw", "passwd: hunter2")).fails(transport.StageLogin, "Permission denied", "Keep out", "`passwd`")
		equal(t, strings.Contains(said, "hunter2"), false)
	}
	byKey := setUp(t, h.Roster("a", "user: pw", "priv:"), "pki_dir", t.TempDir())
	byKey.fails(transport.StageLogin, "--askpass")

	settings := byKey.Settings
	settings.AskPassword = true
	_, err := New(transport.Options{Settings: settings})
	contains(t, fmt.Sprint(err), "--askpass needs a terminal")
	settings.DeployKey = true
	d, err := New(transport.Options{Settings: settings, Prompt: func(string, bool) (string, error) { return h.Password, nil }})
	must(t, err)
	defer d.Close()
	deploying := &fixture{d, t, byKey.hosts}
	equal(t, deploying.raw("echo hi")+deploying.raw("wc -l <.ssh/authorized_keys"), saidHi+`"1\n" "" 0`)
	equal(t, byKey.raw("echo hi"), saidHi)
}

func TestOddDebianTargets(t *testing.T) {
	h := testhost.Start(t, testhost.Debian)
	deploy := setUp(t, h.Roster("a", "user: deploy"))
	fresh := func() { h.Exec(t, "rm -rf /var/tmp/.pinch-* /tmp/.pinch-*") }

	// Another user has prepared root's first two folders, with a program under the right name.
	deploy.works()
	h.Exec(t, `cd /var/tmp; mv .pinch-deploy .pinch-root; printf '#!/bin/sh\ntouch /owned\n' >"$(echo .pinch-root/bin/pinch-*)"
		ln -s /var/tmp/.pinch-root /tmp/.pinch-root; chown -h deploy /tmp/.pinch-root`)
	setUp(t, h.Roster("a")).works("dir=/root/.pinch-root ")
	h.Exec(t, "test ! -e /owned")
	fresh()

	h.Exec(t, "usermod -s /bin/bash deploy; echo 'echo Welcome; printf no-newline; echo oops >&2' >/home/deploy/.bashrc")
	deploy.works()
	deploy.works()

	for _, shell := range []string{"tcsh", "fish"} {
		fresh()
		h.Install(t, shell)
		h.Exec(t, "usermod -s $(command -v "+shell+") deploy")
		odd := setUp(t, h.Roster("a", "user: deploy", "sudo: true", `thin_dir: /tmp/.pinch-a b'"!x\\$y`, "set_path: $PATH:/a!b"))
		odd.works(`dir=/tmp/.pinch-a b'"!x\\$y.root `, ":/a!b")
		odd.works()
		deploy.works()
		contains(t, odd.raw("echo 'a!'\necho b"), `"a!\nb\n"`)
	}
	fresh()
	h.Exec(t, "usermod -s /bin/sh deploy")

	h.Exec(t, "mount -t tmpfs -o size=64k tmpfs /var/tmp")
	deploy.works("dir=/tmp/.pinch-deploy ")
	h.Exec(t, "mount -o remount,ro /var/tmp; mount --bind /tmp /tmp; mount -o remount,bind,noexec /tmp")
	deploy.works("dir=/home/deploy/.pinch-deploy ")
	h.Exec(t, "mount --bind /home /home; mount -o remount,bind,noexec /home")
	deploy.works("dir=/dev/shm/.pinch-deploy ")
	h.Exec(t, "mount -o remount,noexec /dev/shm")
	deploy.fails(transport.StageUpload, "/var/tmp/.pinch-deploy: cannot be", "Read-only", "/tmp/.pinch-deploy: runs no programs", "/home/deploy/", "/dev/shm/", "noexec", "thin_dir")
}

func TestOnlySSHDAndSh(t *testing.T) {
	s := testhost.StartSSHD(t)
	if _, err := os.Stat("/proc/sys/kernel/arch"); err != nil {
		need.Skip(t, "without uname the processor is known only to Linux 6.1 and later")
	}
	f := setUp(t, s.Roster("a", "set_path: /nowhere"))
	f.works("path=/nowhere")
	f.works()
	equal(t, s.Sessions(), 4)
}

func TestBusybox(t *testing.T) {
	h := testhost.Start(t, testhost.Busybox)
	for _, fields := range [][]string{nil, {"user: deploy", "tty: true"}, {"user: pw", "passwd: '" + h.Password + "'"}} {
		f := setUp(t, h.Roster("a", fields...))
		f.works()
		f.works()
		equal(t, f.raw("echo hi"), saidHi)
	}
	h.Exec(t, "rm /bin/gzip")
	setUp(t, h.Roster("a"), "regen_thin", true).works("dir=/var/tmp/.pinch-root ")
}

func TestProcessorChoosesExecutor(t *testing.T) {
	s := testhost.StartSSHD(t)
	write(t, s.Dir+"/bin/uname", "#!/bin/sh\necho Linux s390x\n")
	setUp(t, s.Roster("a", "set_path: "+s.Dir+"/bin:$PATH")).fails(transport.StageUpload, "no executor for linux/s390x", "GOARCH=s390x")
}

func TestExecutorThatMayNotRun(t *testing.T) {
	s := testhost.StartSSHD(t)
	f := setUp(t, s.Roster("a"))
	set, err := echoSet()
	must(t, err)
	refused := *set.Programs[0]
	refused.Plain = func() ([]byte, error) { return []byte("#!/etc/passwd\n"), nil } // exec fails with EACCES, as under a policy.
	f.Executors = func() (*executors.Set, error) { return &executors.Set{Programs: []*executors.Program{&refused}}, nil }
	f.hosts[0].SetPath = "/nowhere" // Without gzip the plain bytes are sent.
	f.fails(transport.StageStart, "Permission denied", "SELinux", "`executor`")
}
