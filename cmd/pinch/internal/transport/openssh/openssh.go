package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"pinch/internal/proto/startup"
	"pinch/roster"
)

// askpass answers ssh's prompts from its environment, so that no password is in
// an argument list or a file. A prompt of another server, a bastion, gets nothing.
const askpass = `#!/bin/sh
case $1 in
*"passphrase for"*) printf '%s\n' "$PINCH_ASKPASS_KEY" ;;
*"@$PINCH_ASKPASS_HOST"[\'\)]*[Pp]assword* | [Pp]assword*) printf '%s\n' "$PINCH_ASKPASS_LOGIN" ;;
*) exit 1 ;;
esac
`

// openSSH is a link through the system's ssh. Each session is one run of it.
type openSSH struct {
	program   string
	args, env []string
	host      string
	alive     context.Context
	end       context.CancelCauseFunc
}

func (d *Dialer) openSSH(r *route) (*openSSH, error) {
	program, err := exec.LookPath("ssh")
	if err != nil {
		return nil, &Error{Stage: StageConnect, Err: err, Hint: "install OpenSSH's client, or leave out --transport=openssh"}
	}
	o := &openSSH{program: program, host: r.settings.Alias, args: []string{"-e", "none"}}
	o.alive, o.end = context.WithCancelCause(context.Background())
	if file := d.configFile(); file != "" {
		o.args = append(o.args, "-F", file)
	}
	options := slices.Concat(r.given, []string{
		"RemoteCommand=none", "User=" + r.settings.User(), "NumberOfPasswordPrompts=1",
		fmt.Sprintf("ConnectTimeout=%.0f", math.Ceil(r.timeout.Seconds())),
		"ServerAliveInterval=" + r.settings.Get("serveraliveinterval"), "ServerAliveCountMax=" + r.settings.Get("serveralivecountmax"),
	})
	// A user who did not choose ssh still counts on a changed key being refused.
	checking := strings.ToLower(r.settings.Get("stricthostkeychecking"))
	if !d.useOpenSSH && !d.flag("no_host_keys") && slices.Contains([]string{"no", "off", "false"}, checking) {
		options = append([]string{"StrictHostKeyChecking=accept-new"}, options...)
	}
	if via := r.host.Via; via != nil {
		options = append([]string{"ProxyCommand=" + d.jumpCommand(program, *via)}, options...)
	}
	if r.host.Passwd == "" && r.host.PrivPasswd == "" {
		options = append(options, "BatchMode=yes")
	} else {
		helper, err := d.files.get("askpass", d.writeAskpass)
		if err != nil {
			return nil, &Error{Stage: StageLogin, Err: err}
		}
		o.env = append(os.Environ(), "SSH_ASKPASS="+helper, "SSH_ASKPASS_REQUIRE=force", "PINCH_ASKPASS_HOST="+r.settings.HostName(),
			"PINCH_ASKPASS_LOGIN="+r.host.Passwd, "PINCH_ASKPASS_KEY="+r.host.PrivPasswd)
	}
	named, usual := d.keyFiles(r)
	if len(named) > 0 { // Naming one key would hide ssh's usual ones.
		for _, path := range slices.Concat(named, slices.DeleteFunc(usual, func(path string) bool { return !fileExists(path) })) {
			o.args = append(o.args, "-i", path)
		}
	}
	for _, option := range options {
		o.args = append(o.args, "-o", option)
	}
	return o, nil
}

func (d *Dialer) writeAskpass() (string, error) {
	dir, err := os.MkdirTemp("", "pinch-askpass-")
	if err != nil {
		return "", err
	}
	d.atClose(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "askpass")
	return path, os.WriteFile(path, []byte(askpass), 0o700)
}

func (o *openSSH) close(why error) {
	if why == nil {
		why = errClosed
	}
	o.end(why)
}

func (o *openSSH) lost() error { return context.Cause(o.alive) }

func (o *openSSH) start(_ context.Context, r request) (*process, error) {
	last := []string{"-T", "--", o.host, r.command}
	if r.pty {
		last[0] = "-tt"
	} else if r.command == "" {
		last = []string{"-T", "-s", "--", o.host, "sftp"}
	}
	cmd := exec.CommandContext(o.alive, o.program, slices.Concat(o.args, last)...)
	stderr, stderrEnd := io.Pipe()
	// In a session of its own ssh cannot prompt, and Ctrl-C reaches us alone.
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = o.env, stderrEnd, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 500 * time.Millisecond // A ControlPersist master keeps standard error open.
	conn, err := startOnSocket(cmd)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(o.alive, func() { _ = conn.Close() })
	p := &process{
		stdin: conn, stdout: conn, stderr: stderr, done: make(chan struct{}), interrupt: func() {},
		closeStdin: func() { _ = conn.CloseWrite() },
	}
	p.hangUp = func() {
		p.closeStdin()
		select {
		case <-p.done:
		case <-time.After(2 * time.Second):
			_ = cmd.Process.Signal(syscall.SIGTERM)
		}
	}
	go func() {
		_ = cmd.Wait()
		p.status.code = cmd.ProcessState.ExitCode()
		_ = stderrEnd.Close()
		close(p.done)
	}()
	return p, nil
}

// openSSHFault reads the stage from what ssh printed before it exited with 255. It is nil for other output.
func openSSHFault(said string) *Error {
	for _, sign := range []struct {
		text  string
		stage Stage
		hint  string
	}{
		{"Bad configuration option", StageConfig, ""},
		{"Could not resolve hostname", StageResolve, "check `host` in the roster, or HostName in ssh_config"},
		{"IDENTIFICATION HAS CHANGED", StageHostKey, "if the host was reinstalled, remove the old key with `ssh-keygen -R`; -i accepts only new hosts"},
		{"Host key verification failed", StageHostKey, "check the host's key, then run once with -i (--ignore-host-keys) to accept and record it"},
		{"Permission denied (", StageLogin, "check `user`, `priv` and `passwd` in the roster"},
		{"Too many authentication failures", StageLogin, "name the right key in `priv`, and set `identities_only: True`"},
		{"ssh: connect to host", StageConnect, "check `host` and `port`"},
		{"Unable to negotiate", StageConnect, ""},
		{"kex_exchange_identification", StageConnect, "sshd may refuse this address after failed logins (PerSourcePenalties), or have too many at once (MaxStartups)"},
		{"banner exchange", StageConnect, ""},
	} {
		if strings.Contains(said, sign.text) {
			return &Error{Stage: sign.stage, Err: errors.New("ssh failed: " + said), Hint: sign.hint}
		}
	}
	return nil
}

// jumpCommand is the ProxyCommand that reaches a bastion as its own roster entry says.
func (d *Dialer) jumpCommand(program string, via roster.Host) string {
	argv := []string{program, "-o", "BatchMode=yes"}
	if file := d.configFile(); file != "" {
		argv = append(argv, "-F", file)
	}
	if via.Priv != "" && via.Priv != agentOnly {
		argv = append(argv, "-i", via.Priv)
	}
	if via.Via != nil {
		argv = append(argv, "-o", "ProxyCommand="+d.jumpCommand(program, *via.Via))
	}
	for _, option := range d.givenOptions(via) {
		argv = append(argv, "-o", option)
	}
	line := strings.TrimPrefix(startup.CommandLine(append(argv, via.Host)), "exec ")
	return strings.ReplaceAll(line, "%", "%%") + " -W '[%h]:%p'"
}
