package dial

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/dev/need"
	slow "pinch/internal/dev/relay"
	"pinch/internal/dev/testhost"
)

func relayTo(t *testing.T, s *testhost.SSHD) *slow.Relay {
	t.Helper()
	r, err := slow.Start(s.Port, 0)
	must(t, err)
	t.Cleanup(func() { r.Close() })
	return r
}

// Each upload fits in SSH's window, so it is written at once and takes longer than the timeout to arrive.
func TestSlowUploadIsNotSilence(t *testing.T) {
	need.Program(t, "ssh")
	for name, config := range map[string][]string{"by SFTP": nil, "over the session": {testhost.NoSFTP}} {
		for _, kind := range []string{"native", "openssh"} {
			t.Run(name+" "+kind, func(t *testing.T) {
				t.Parallel()
				s := testhost.StartSSHD(t, config...)
				link := relayTo(t, s)
				link.Limit(120_000)
				f := setUp(t, s.Roster("a", fmt.Sprint("port: ", link.Port), "timeout: 5"), "no_host_keys", true, "ssh_transport", kind)
				f.works()
				if config == nil {
					return
				}
				noise := make([]byte, 900_000)
				rand.Read(noise)
				_, err := f.start(f.last(), transport.ExtraFile{Name: "base/x", LocalPath: write(t, s.Dir+"/x", string(noise))})
				must(t, err)
			})
		}
	}
}

func TestUploadThatStallsTimesOut(t *testing.T) {
	s := testhost.StartSSHD(t, testhost.NoSFTP)
	// The script still reports, but always the same size.
	write(t, s.Dir+"/bin/head", "#!/bin/sh\nexec cat >/dev/null\n")
	setUp(t, s.Roster("a", "set_path: "+s.Dir+"/bin:$PATH", "timeout: 3")).fails(transport.StageUpload, "timed out")
}

func TestBastionIsDialledAgain(t *testing.T) {
	bastion, target := testhost.StartSSHD(t), testhost.StartSSHD(t)
	link := relayTo(t, bastion)
	f := setUp(t, bastion.Roster("gate", fmt.Sprint("port: ", link.Port))+target.Roster("web", "proxy_jump: gate", "timeout: 4"), "no_host_keys", true)

	link.Refuse(1000)
	f.fails(transport.StageConnect, "jump host")
	link.Refuse(0)
	equal(t, f.raw("echo hi"), saidHi)
	equal(t, bastion.Logins(), 1)

	link.Cut()
	equal(t, f.raw("echo hi"), saidHi)
	link.Abandon()
	equal(t, f.raw("echo hi"), saidHi)
	equal(t, bastion.Logins(), 3)

	// The link is cut at each stage of the bastion's login, and then of the host's.
	for at := int64(500); at < 12_000; at += 900 {
		link.Cut()
		link.After(at, link.Cut)
		conn, err := f.Dial(t.Context(), f.last())
		if err != nil {
			t.Fatalf("cut at byte %d: %v", at, err)
		}
		conn.Close()
	}
}

func TestBastionThatRefusesOneConnection(t *testing.T) {
	need.Program(t, "ssh")
	bastion, target := testhost.StartSSHD(t), testhost.StartSSHD(t)
	command := fmt.Sprintf(`ProxyCommand=sh -c "mkdir %s/once && exit 1; exec ssh -F none -i %s -o UserKnownHostsFile=%s -p %%p -W %%h:%%p %%h"`, bastion.Dir, bastion.Key, bastion.KnownHosts)
	f := setUp(t, bastion.Roster("gate", options(bastion, command))+target.Roster("web", "proxy_jump: gate"))
	var hosts sync.WaitGroup
	for range 5 {
		hosts.Go(func() {
			conn, err := f.Dial(t.Context(), f.last())
			if err != nil {
				t.Error(err)
				return
			}
			conn.Close()
		})
	}
	hosts.Wait()
	_, err := os.Stat(bastion.Dir + "/once")
	must(t, err)
}

// Without pacing, each upload would wait in the link for the whole of the others'.
func TestUploadsShareASlowBastion(t *testing.T) {
	t.Parallel()
	bastion, target := testhost.StartSSHD(t), testhost.StartSSHD(t)
	link := relayTo(t, bastion)
	link.Limit(300_000)
	text := bastion.Roster("gate", fmt.Sprint("port: ", link.Port))
	for i := range 5 {
		text += target.Roster(fmt.Sprint("web", i), "proxy_jump: gate", "timeout: 8", fmt.Sprint("thin_dir: ", target.ThinDir(), i))
	}
	f := setUp(t, text, "no_host_keys", true)
	var hosts sync.WaitGroup
	for _, host := range f.hosts[1:] {
		hosts.Go(func() {
			if _, err := f.start(host); err != nil {
				t.Error(err)
			}
		})
	}
	hosts.Wait()
}

func TestBastionIsOfferedAWrongKeyOnce(t *testing.T) {
	bastion, target := testhost.StartSSHD(t), testhost.StartSSHD(t)
	f := setUp(t, bastion.Roster("gate", "priv: "+target.Key)+target.Roster("web", "proxy_jump: gate"))
	f.fails(transport.StageLogin, "jump host", "Permission denied")
	f.fails(transport.StageLogin, "jump host", "Permission denied")
	equal(t, strings.Count(bastion.Log(), "Connection from"), 1)
}

func TestWordsOfAServerThatTurnsUsAway(t *testing.T) {
	for words, hint := range map[string]string{"Not allowed at this time": "PerSourcePenalties", "Exceeded MaxStartups": "--max-procs"} {
		server := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { fmt.Fprint(conn, words, "\r\n") })
		setUp(t, fmt.Sprintf("a: {host: '%s', timeout: 1}", server)).fails(transport.StageConnect, words, hint)
	}
}

func TestForbiddenKeyIsNamed(t *testing.T) {
	s := testhost.StartSSHD(t)
	with := func(option string, fields ...string) *fixture {
		return setUp(t, s.Roster("a", append(fields, options(s, option))...))
	}
	with("PubkeyAcceptedAlgorithms=-ssh-ed25519").fails(transport.StageLogin, s.Key+" was not offered: PubkeyAcceptedAlgorithms (ssh_options) does not allow ssh-ed25519")
	with("PubkeyAuthentication=no").fails(transport.StageLogin, "PubkeyAuthentication is off (ssh_options)")
	with("PreferredAuthentications=password").fails(transport.StageLogin, "PreferredAuthentications (ssh_options) lacks publickey")
	keygen(t, "-t", "rsa", "-b", "1024", "-N", "", "-f", s.Dir+"/short")
	with("RequiredRSASize=2048", "priv: "+s.Dir+"/short").fails(transport.StageLogin, "/short was not offered: it has 1024 bits, and RequiredRSASize is 2048")
	startAgent(t, s, s.Dir+"/short")
	with("RequiredRSASize=2048", "priv: agent-forwarding").fails(transport.StageLogin, "the agent's key SHA256:", "1024 bits")
}
