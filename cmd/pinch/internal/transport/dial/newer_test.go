package dial

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

// startForky has OpenSSH 10.
func startForky(t *testing.T) *testhost.Host {
	t.Helper()
	if !need.Full() {
		t.Skip("runs under `make test-full`")
	}
	t.Parallel()
	return testhost.Start(t, testhost.Forky)
}

func TestSudoRS(t *testing.T) {
	h := startForky(t)
	h.Exec(t, "DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends sudo-rs; ln -s $(command -v sudo-rs) /usr/local/bin/sudo")
	pw := []string{"user: pw", "sudo: true", "passwd: '" + h.Password + "'"}
	as := func(fields ...string) *fixture { return setUp(t, h.Roster("a", fields...)) }
	contains(t, as("user: deploy").raw("sudo --version"), "sudo-rs")

	equal(t, as(pw...).raw("id -u"), `"0\n" "" 0`)
	equal(t, as(pw...).raw("echo Password: >&2; exit 3"), `"" "Password:\n" 3`)
	equal(t, as(append(pw, "tty: true")...).raw("id -u"), `"0\n" "" 0`)
	equal(t, as().raw("id -u"), `"0\n" "" 0`)
	equal(t, as(append(pw, "sudo_login: true")...).raw(`x=1; echo "$x $PWD"`), `"1 /root\n" "" 0`)
	as().works("uid=0")
	as(pw...).works("uid=0")
	as(append(pw, "tty: true", "sudo_user: deploy")...).works("uid=1000")

	said := as(append(pw, "sudo_passwd: hunter2")...).fails(transport.StageSudo, "password is incorrect")
	equal(t, strings.Contains(said, "hunter2") || strings.Contains(said, "Password:"), false)
	as("user: deploy", "sudo: true", "sudo_user: nobody-here").fails(transport.StageSudo, "sudo_user")
	h.Exec(t, "cp -r /home/deploy/.ssh /home/pw; chown -R pw /home/pw/.ssh")
	as("user: pw", "sudo: true").fails(transport.StageSudo, "NOPASSWD")
	h.WriteFile(t, "/etc/sudoers.d/testhost", "pw ALL=(root) /bin/true\n", 0o440)
	as(pw...).fails(transport.StageSudo, "the rules must let this user run /bin/sh")
}

const notAllowed = "Not allowed at this time"

func TestPerSourcePenalties(t *testing.T) {
	h := startForky(t)
	h.WriteFile(t, "/etc/ssh/sshd_config.d/penalties.conf", "PerSourcePenalties authfail:10m min:1s\n", 0o644)
	h.Exec(t, "kill -HUP $(cat /run/sshd.pid)")
	// The server takes a moment to restart, and another to count a failure.
	wrong := setUp(t, h.Roster("a", "user: pw", "timeout: 3"))
	var err error
	for range 200 {
		_, err = wrong.start(wrong.last())
		if strings.Contains(fmt.Sprint(err), notAllowed) {
			break
		}
		time.Sleep(40 * time.Millisecond)
	}
	said := setUp(t, h.Roster("a", "timeout: 3")).fails(transport.StageConnect, notAllowed, "PerSourcePenalties")
	equal(t, strings.Contains(said, "MaxStartups"), false)
}
