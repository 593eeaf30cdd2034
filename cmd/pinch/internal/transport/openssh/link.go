package openssh

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"pinch/cmd/pinch/internal/transport"
)

// link is a command line of ssh's. Each session is one run of it.
type link struct {
	transport.Lifetime
	terms       transport.Terms
	program     string
	args, env   []string
	host        string
	hasPassword bool
}

func (l *link) Terms() transport.Terms { return l.terms }

func (l *link) Start(_ context.Context, r transport.Request) (*transport.Process, error) {
	last := []string{"-T", "--", l.host, r.Command}
	if r.PTY {
		last[0] = "-tt"
	} else if r.Command == "" {
		last = []string{"-T", "-s", "--", l.host, "sftp"}
	}
	cmd := exec.CommandContext(l.Alive, l.program, slices.Concat(l.args, last)...)
	stderr, stderrEnd, err := transport.NewChildStderr()
	if err != nil {
		return nil, err
	}
	defer stderrEnd.Close()
	// In a session of its own ssh cannot prompt, and Ctrl-C reaches us alone.
	cmd.Env, cmd.Stderr, cmd.SysProcAttr = l.env, stderrEnd, &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 500 * time.Millisecond
	conn, err := transport.StartOnSocket(cmd)
	if err != nil {
		stderr.Close()
		return nil, err
	}
	context.AfterFunc(l.Alive, func() { _ = conn.Close() })
	p := &transport.Process{
		Stdin: conn, Stdout: conn, Stderr: stderr, Done: make(chan struct{}), Interrupt: func() {},
		CloseStdin: func() { _ = conn.CloseWrite() },
	}
	p.Unreached = func(said string) *transport.Error {
		if p.Status.Code != sshFailed {
			return nil
		}
		fault := connectError(said)
		if fault != nil && fault.Stage == transport.StageLogin {
			fault.WrongPassword = l.hasPassword && !transport.IsClosedForNow(said)
		}
		return fault
	}
	p.HangUp = func() {
		p.CloseStdin()
		select {
		case <-p.Done:
		case <-time.After(2 * time.Second):
			_ = cmd.Process.Signal(syscall.SIGTERM)
		}
	}
	go func() {
		_ = cmd.Wait()
		p.Status.Code = cmd.ProcessState.ExitCode()
		stderr.Exited()
		close(p.Done)
	}()
	return p, nil
}

// sshFailed is the exit status of ssh's own errors. A command may end with it too.
const sshFailed = 255

// connectError reads the stage from what ssh printed before it failed. It is nil for other output.
func connectError(said string) *transport.Error {
	if transport.IsClosedForNow(said) {
		return &transport.Error{Stage: transport.StageLogin, Err: errors.New("ssh failed: " + said)}
	}
	for _, sign := range []struct {
		text  string
		stage transport.Stage
		hint  string
	}{
		{"Bad configuration option", transport.StageConfig, ""},
		{"Could not resolve hostname", transport.StageResolve, "check `host` in the roster, or HostName in ssh_config"},
		{"IDENTIFICATION HAS CHANGED", transport.StageHostKey, "if the host was reinstalled, remove the old key with `ssh-keygen -R`; -i accepts only new hosts"},
		{"Host key verification failed", transport.StageHostKey, "check the host's key, then run once with -i (--ignore-host-keys) to accept and record it"},
		{"Permission denied (", transport.StageLogin, "check `user`, `priv` and `passwd` in the roster"},
		{"Too many authentication failures", transport.StageLogin, "name the right key in `priv`, and set `identities_only: True`"},
		{"ssh: connect to host", transport.StageConnect, "check `host` and `port`"},
		{"Unable to negotiate", transport.StageConnect, ""},
		{"kex_exchange_identification", transport.StageConnect, "sshd may refuse this address after failed logins (PerSourcePenalties), or have too many at once (MaxStartups)"},
		{"banner exchange", transport.StageConnect, ""},
	} {
		if strings.Contains(said, sign.text) {
			return &transport.Error{Stage: sign.stage, Err: errors.New("ssh failed: " + said), Hint: sign.hint}
		}
	}
	return nil
}
