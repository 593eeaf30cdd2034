package dial

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

const saidHi = `"hi\n" "" 0`

func keygen(t *testing.T, args ...string) {
	t.Helper()
	run(t, append([]string{need.Program(t, "ssh-keygen"), "-q"}, args...)...)
}

// options is a roster's ssh_options line that also names the server's known_hosts.
func options(s *testhost.SSHD, more ...string) string {
	return "ssh_options: ['" + strings.Join(append(more, "UserKnownHostsFile="+s.KnownHosts), "', '") + "']"
}

// listen serves each connection to a loopback port with handle.
func listen(t *testing.T, network, addr string, handle func(net.Conn)) net.Addr {
	t.Helper()
	listener, err := net.Listen(network, addr)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr()
}

func startAgent(t *testing.T, s *testhost.SSHD, keyFiles ...string) {
	t.Helper()
	keys := agent.NewKeyring()
	for _, path := range keyFiles {
		key, err := ssh.ParseRawPrivateKey([]byte(read(t, path)))
		must(t, err)
		must(t, keys.Add(agent.AddedKey{PrivateKey: key, Comment: "test key"}))
	}
	t.Setenv("SSH_AUTH_SOCK", listen(t, "unix", s.Dir+"/agent", func(conn net.Conn) { _ = agent.ServeAgent(keys, conn) }).String())
}

func TestHostKeys(t *testing.T) {
	s := testhost.StartSSHD(t)
	known := s.Dir + "/new/known"
	entry := s.Roster("a", "ssh_options: [UserKnownHostsFile="+known+", HashKnownHosts=yes]")
	fingerprint := strings.Fields(run(t, "ssh-keygen", "-l", "-f", s.HostKey+".pub"))[1]
	setUp(t, entry).fails(transport.StageHostKey, fingerprint, "-i")

	asked := setUp(t, entry)
	asked.Prompt = func(string, bool) (string, error) { return "no", nil }
	asked.fails(transport.StageHostKey, "not in known_hosts")

	equal(t, setUp(t, entry, "ignore_host_keys", true).raw("echo hi"), saidHi)
	contains(t, read(t, known), "|1|")
	contains(t, run(t, "ssh-keygen", "-f", known, "-F", fmt.Sprintf("[127.0.0.1]:%d", s.Port)), "found")
	equal(t, setUp(t, entry).raw("echo hi"), saidHi)

	write(t, known, fmt.Sprintf("not a line\n[::ffff:127.0.0.1]:%d %s", s.Port, read(t, s.Key+".pub")))
	setUp(t, entry).fails(transport.StageHostKey, "has changed", known+":2")
	setUp(t, entry, "ignore_host_keys", true).fails(transport.StageHostKey, "ssh-keygen -f")
	setUp(t, entry, "ssh_cli_options", "StrictHostKeyChecking=no").fails(transport.StageHostKey, "has changed")
	equal(t, setUp(t, entry, "no_host_keys", true).raw("echo hi"), saidHi)

	write(t, known, read(t, s.KnownHosts)+"@revoked * "+read(t, s.HostKey+".pub"))
	setUp(t, entry, "ignore_host_keys", true).fails(transport.StageHostKey, "revoked")

	write(t, known, "alias "+read(t, s.HostKey+".pub"))
	equal(t, setUp(t, entry, "ssh_cli_options", "HostKeyAlias=alias").raw("echo hi"), saidHi)
}

func TestKeyTypesAndCertificates(t *testing.T) {
	dir := t.TempDir()
	for name, kind := range map[string]string{"ca": "ed25519", "host": "ecdsa", "rsa": "rsa", "user": "ed25519"} {
		keygen(t, "-t", kind, "-N", "", "-f", dir+"/"+name)
	}
	keygen(t, "-s", dir+"/ca", "-I", "host", "-h", "-n", "127.0.0.1", dir+"/host.pub")
	s := testhost.StartSSHD(t, "HostKey "+dir+"/host", "HostKey "+dir+"/rsa", "HostCertificate "+dir+"/host-cert.pub", "TrustedUserCAKeys "+dir+"/ca.pub")
	for _, line := range []string{read(t, dir+"/rsa.pub"), read(t, dir+"/host.pub")} {
		write(t, s.KnownHosts, fmt.Sprintf("[127.0.0.1]:%d %s", s.Port, line))
		equal(t, setUp(t, s.Roster("a")).raw("echo hi"), saidHi)
	}
	write(t, s.KnownHosts, "@cert-authority * "+read(t, dir+"/ca.pub"))
	equal(t, setUp(t, s.Roster("a")).raw("echo hi"), saidHi)
	setUp(t, s.Roster("a", options(s, "HostKeyAlias=other"))).fails(transport.StageHostKey, "certificate is not valid")
	setUp(t, s.Roster("a", options(s, "CASignatureAlgorithms=rsa-sha2-512"))).fails(transport.StageHostKey, "CASignatureAlgorithms")

	for _, key := range []string{dir + "/user", dir + "/rsa"} {
		setUp(t, s.Roster("a", "priv: "+key)).fails(transport.StageLogin, "Permission denied (publickey)", key)
		keygen(t, "-s", dir+"/ca", "-I", "me", "-n", s.User, key+".pub")
		equal(t, setUp(t, s.Roster("a", "priv: "+key)).raw("echo hi"), saidHi)
	}
	setUp(t, s.Roster("a", options(s, "PubkeyAcceptedAlgorithms=rsa-sha2-*"))).fails(transport.StageLogin, "Permission denied")
}

func TestEncryptedKey(t *testing.T) {
	s := testhost.StartSSHD(t)
	locked := write(t, s.Dir+"/locked", read(t, s.Key))
	keygen(t, "-p", "-a", "1", "-N", "open sesame", "-f", locked)
	equal(t, setUp(t, s.Roster("a", "priv: "+locked, "priv_passwd: open sesame")).raw("echo hi"), saidHi)
	said := setUp(t, s.Roster("a", "priv: "+locked, "priv_passwd: hunter2")).fails(transport.StageLogin, "priv_passwd")
	equal(t, strings.Contains(said, "hunter2"), false)

	f := setUp(t, s.Roster("a", "priv: "+locked))
	f.fails(transport.StageLogin, "is encrypted", "priv_passwd")
	// The server takes the locked key, which cannot sign, and then the next.
	write(t, s.Key+".pub", read(t, s.Key+".pub")+read(t, s.HostKey+".pub"))
	equal(t, setUp(t, s.Roster("a", "priv: "+locked, options(s, "IdentityFile="+s.HostKey))).raw("echo hi"), saidHi)
	f, prompts := setUp(t, s.Roster("a", "priv: "+locked)), 0
	f.Prompt = func(string, bool) (string, error) { prompts++; return "open sesame", nil }
	equal(t, f.raw("echo hi")+f.raw("echo hi"), saidHi+saidHi)
	equal(t, prompts, 1)

	startAgent(t, s, s.Key)
	equal(t, setUp(t, s.Roster("a", "priv: "+locked, "identities_only: true")).raw("echo hi"), saidHi)
}

func TestServerThatWantsTwoKeys(t *testing.T) {
	s := testhost.StartSSHD(t, "AuthenticationMethods publickey,publickey")
	write(t, s.Key+".pub", read(t, s.Key+".pub")+read(t, s.HostKey+".pub"))
	setUp(t, s.Roster("a")).fails(transport.StageLogin, "Permission denied (publickey)")
	equal(t, setUp(t, s.Roster("a", options(s, "IdentityFile="+s.HostKey))).raw("echo hi"), saidHi)
}

func TestHomeThatIsNoFolder(t *testing.T) {
	s := testhost.StartSSHD(t)
	t.Setenv("HOME", os.DevNull)
	entry := s.Roster("a", "ssh_options: ['UserKnownHostsFile=~/known_hosts "+s.KnownHosts+"']")
	equal(t, setUp(t, entry, "ssh_config_file", "").raw("echo hi"), saidHi)
}

func TestAgent(t *testing.T) {
	need.Program(t, "ssh-add")
	s := testhost.StartSSHD(t)
	startAgent(t, s, s.HostKey, s.Key)
	const list = `[ -z "$SSH_AUTH_SOCK" ] || ssh-add -l | grep -c "test key"`
	equal(t, setUp(t, s.Roster("a", "priv: agent-forwarding")).raw(list), `"" "" 0`)
	equal(t, setUp(t, s.Roster("a", "priv: agent-forwarding", options(s, "ForwardAgent=yes"))).raw(list), `"2\n" "" 0`)
	setUp(t, s.Roster("a", "priv: /no/such/key", "identities_only: true")).fails(transport.StageLogin, "/no/such/key: no such file")
}

func TestAddresses(t *testing.T) {
	s := testhost.StartSSHD(t, "ListenAddress ::1")
	for _, host := range []string{"::1", "'[::1]'", "[::1]", "0:0::0001", "::ffff:127.0.0.1", "'[::ffff:7f00:1]'"} {
		equal(t, setUp(t, s.Roster("a", "host: "+host)).raw("echo hi"), saidHi)
	}
	equal(t, setUp(t, s.Roster("a", "host: ::1%lo"), "ignore_host_keys", true).raw("echo hi"), saidHi)
}

func TestUnreachable(t *testing.T) {
	closed, err := testhost.FreePort()
	must(t, err)
	at := func(port any) *fixture {
		return setUp(t, fmt.Sprintf("a: {host: 127.0.0.1, port: %v, timeout: 0.5}", port))
	}
	serve := func(text string) *fixture {
		return at(listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
			_, _ = io.WriteString(conn, text)
			_, _ = io.Copy(io.Discard, conn)
		}).(*net.TCPAddr).Port)
	}
	at(closed).fails(transport.StageConnect, "unreachable: connection refused", "`port`")
	serve("").fails(transport.StageConnect, "no answer within 0.5 s")
	serve("220 mail \x1b[31mready\r\n").fails(transport.StageConnect, "the host said: 220 mail [31mready", "no SSH server")
	busy := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 100))
		_, _ = io.WriteString(conn, "Exceeded MaxStartups\r\n")
	})
	at(busy.(*net.TCPAddr).Port).fails(transport.StageConnect, "timed out")
	// No resolver sends a query for a name with an empty label.
	setUp(t, "a: {host: no..name}").fails(transport.StageResolve, "no..name")
}

func TestOptionsThatCannotBeHonoured(t *testing.T) {
	s := testhost.StartSSHD(t, "Ciphers aes256-ctr", "AcceptEnv GREETING")
	with := func(more ...string) *fixture { return setUp(t, s.Roster("a", options(s, more...)), "strict", true) }
	with("RefuseConnection=retired").fails(transport.StageConfig, "RefuseConnection: retired")
	with("RevokedHostKeys=/x").fails(transport.StageConfig, "RevokedHostKeys affects security", "--transport=openssh")
	with("PubkeyAuthentication=host-bound").fails(transport.StageConfig, "--transport=openssh")
	with("GSSAPIAuthentication=yes").fails(transport.StageConfig, "--transport=openssh")
	with("StrictHostKeyCheking=no").fails(transport.StageConfig, "did you mean StrictHostKeyChecking")
	with("StrictHostKeyChecking=maybe").fails(transport.StageConfig, `cannot be "maybe"`)
	with("Ciphers=-aes*").fails(transport.StageConnect, "no common algorithm")
	equal(t, s.Logins(), 0)
	equal(t, with("IgnoreUnknown=Odd*", "Oddity=1", "ControlMaster=auto", "SetEnv=GREETING=hi").raw("echo $GREETING"), saidHi)
}

func TestSSHStandsInForWhatGoLacks(t *testing.T) {
	need.Program(t, "ssh")
	s := testhost.StartSSHD(t)
	with := func(more ...string) *fixture { return setUp(t, s.Roster("a", options(s, more...))) }
	var log bytes.Buffer
	f := with("KnownHostsCommand=/bin/cat "+s.KnownHosts, "UserKnownHostsFile=/dev/null")
	f.Log = slog.New(slog.NewTextHandler(&log, nil))
	f.works()
	contains(t, log.String(), "KnownHostsCommand", "the system's ssh instead")
	with("RevokedHostKeys="+s.HostKey+".pub").fails(transport.StageHostKey, "revoked")
	with("Nonsense=1").fails(transport.StageConfig, "Bad configuration option")
	setUp(t, s.Roster("a", options(s, "CheckHostIP=yes")), "ssh_transport", "native").fails(transport.StageConfig, "CheckHostIP")

	hardened := testhost.StartSSHD(t, "KexAlgorithms sntrup761x25519-sha512@openssh.com")
	equal(t, setUp(t, hardened.Roster("a")).raw("echo hi"), saidHi)

	write(t, s.KnownHosts, fmt.Sprintf("[127.0.0.1]:%d %s", s.Port, read(t, s.Key+".pub")))
	with("CheckHostIP=yes", "StrictHostKeyChecking=no").fails(transport.StageHostKey, "HAS CHANGED")
}

// relay passes connections on to a server. It stops passing data once frozen, and drops the first few.
func relay(t *testing.T, s *testhost.SSHD, frozen *atomic.Bool, drop int32) int {
	var seen atomic.Int32
	return listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		if seen.Add(1) <= drop {
			return
		}
		server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", s.Port))
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(conn, server) }()
		for buf := make([]byte, 32<<10); ; {
			n, err := conn.Read(buf)
			if err != nil {
				return
			}
			if !frozen.Load() {
				_, _ = server.Write(buf[:n])
			}
		}
	}).(*net.TCPAddr).Port
}

func TestBusyServerAndDeadPeer(t *testing.T) {
	s := testhost.StartSSHD(t)
	var frozen atomic.Bool
	f := setUp(t, s.Roster("a", fmt.Sprint("port: ", relay(t, s, &frozen, 2))), "no_host_keys", true, "ssh_keepalive_interval", 0.2, "ssh_keepalive_count_max", 8)
	equal(t, f.raw("sleep 2; echo hi"), saidHi)
	conn, err := f.Dial(t.Context(), f.last())
	must(t, err)
	defer conn.Close()
	session, err := conn.StartExecutor(t.Context(), transport.StartOptions{})
	must(t, err)
	frozen.Store(true)
	_, _ = io.Copy(io.Discard, session)
	contains(t, session.Diagnosis(), "no answer to keepalives")
}

func TestRemoteForward(t *testing.T) {
	s := testhost.StartSSHD(t)
	bash := need.Program(t, "bash")
	local := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) { _, _ = io.WriteString(conn, "hi\n") })
	port, err := testhost.FreePort()
	must(t, err)
	f := setUp(t, s.Roster("a"), "ssh_remote_port_forwards", fmt.Sprintf("%d:%s", port, local))
	equal(t, f.raw(fmt.Sprintf("%s -c 'cat </dev/tcp/127.0.0.1/%d'", bash, port)), saidHi)
}

func TestJumpChainFromSSHConfig(t *testing.T) {
	j1, j2, target := testhost.StartSSHD(t), testhost.StartSSHD(t), testhost.StartSSHD(t)
	var blocks string
	for name, s := range map[string]*testhost.SSHD{"j1": j1, "j2": j2, "target": target} {
		blocks += fmt.Sprintf("Host %s\n Port %d\n IdentityFile %s\n UserKnownHostsFile %s\n", name, s.Port, s.Key, s.KnownHosts)
	}
	write(t, j1.Dir+"/conf.d/hosts", blocks)
	with := func(text string) *fixture {
		text += "\nMatch all\nInclude " + j1.Dir + "/conf.d/*\nMatch final all\n User " + j1.User + "\nHost *\n HostName 127.0.0.1\n"
		return setUp(t, "target:", "ssh_config_file", write(t, j1.Dir+"/config", text))
	}
	logins := func() string { return fmt.Sprint(j1.Logins(), j2.Logins(), target.Logins()) }
	equal(t, with("Host target\n ProxyJump j1,j2").raw("echo hi"), saidHi)
	equal(t, with("Host target\n ProxyJump j2\nHost j2\n ProxyJump j1").raw("echo hi"), saidHi)
	equal(t, logins(), "2 2 2")
	equal(t, with("Host j1\n ProxyJump none\nHost *\n ProxyJump j1").raw("echo hi"), saidHi)
	equal(t, logins(), "3 2 3")
	with("Host *\n ProxyJump j1").fails(transport.StageConfig, "loop")
	with("Host target\n ProxyJump j1\nHost j1\n ProxyJump target,j2").fails(transport.StageConfig, "loop")
	must(t, os.Remove(j2.KnownHosts))
	with("Host target\n ProxyJump j1,j2").fails(transport.StageHostKey, fmt.Sprintf("jump host %s@127.0.0.1:%d", j2.User, j2.Port))
}

func TestFiftyHostsShareOneBastion(t *testing.T) {
	bastion, target := testhost.StartSSHD(t), testhost.StartSSHD(t)
	write(t, bastion.Key+".pub", read(t, target.Key+".pub"))
	write(t, target.KnownHosts, read(t, target.KnownHosts)+read(t, bastion.KnownHosts))
	var text string
	for i := range 50 {
		text += target.Roster(fmt.Sprint("web", i), fmt.Sprint("proxy_jump: 127.0.0.1:", bastion.Port))
	}
	f := setUp(t, text)
	var hosts sync.WaitGroup
	for _, host := range f.hosts {
		hosts.Go(func() {
			conn, err := f.Dial(t.Context(), host)
			if err != nil {
				t.Error(err)
				return
			}
			conn.Close()
		})
	}
	hosts.Wait()
	equal(t, bastion.Logins(), 1)
	equal(t, target.Logins(), 50)

	closed := testhost.StartSSHD(t, "AllowTcpForwarding no")
	setUp(t, closed.Roster("a")+target.Roster("b", "proxy_jump: a")).fails(transport.StageConnect, "must allow TCP forwarding")
}

func TestProxyCommand(t *testing.T) {
	s := testhost.StartSSHD(t)
	nc := need.Program(t, "busybox") + " nc"
	setUp(t, s.Roster("a", options(s, `ProxyCommand="`+nc+` %h %p"`))).works()
	setUp(t, s.Roster("a", options(s, `ProxyCommand=sh -c "echo no route >&2"`))).fails(transport.StageConnect, "the host said: no route", "ProxyCommand")
	setUp(t, s.Roster("a", "user: a;id", options(s, "ProxyCommand=echo %r"))).fails(transport.StageConfig, "cannot stand for %r")
}

func TestRawCommandThatIsCutOff(t *testing.T) {
	s := testhost.StartSSHD(t)
	var frozen atomic.Bool
	f := setUp(t, s.Roster("a", fmt.Sprint("port: ", relay(t, s, &frozen, 0))), "no_host_keys", true)
	conn, err := f.Dial(t.Context(), f.last())
	must(t, err)
	defer conn.Close()
	// The command says that it has started, and then the server hears no more from us.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	started := listen(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		frozen.Store(true)
		cancel()
		<-t.Context().Done()
	}).(*net.TCPAddr)
	_, _, code, err := conn.Raw(ctx, fmt.Sprintf("%s -c 'cat </dev/tcp/127.0.0.1/%d'", need.Program(t, "bash"), started.Port))
	equal(t, code, -1)
	contains(t, fmt.Sprint(err), "may still be running")
}
