package sshserver

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"
)

// closeGrace is how long a command may outlive the server.
const closeGrace = 2 * time.Second

// session serves one command or one SFTP client.
func (s *Server) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	var cmd *exec.Cmd
	started := false
	for r := range requests {
		var payload struct{ Text string }
		var serve func()
		_ = ssh.Unmarshal(r.Payload, &payload) // A request without text leaves it empty.
		switch {
		case r.Type == "exec" && !started:
			cmd, serve = s.command(channel, payload.Text)
		case r.Type == "subsystem" && payload.Text == "sftp" && !started:
			if server, err := sftp.NewServer(channel, sftp.WithServerWorkingDirectory(s.options.Dir)); err == nil {
				serve = func() { _ = server.Serve() }
			}
		case r.Type == "signal" && cmd != nil:
			_ = cmd.Process.Signal(unix.SignalNum("SIG" + payload.Text))
		}
		_ = r.Reply(serve != nil, nil)
		if serve != nil {
			started = true
			s.running.Go(func() {
				defer channel.Close()
				serve()
			})
		}
	}
}

// command starts a shell command, and returns what waits for it and reports its end.
func (s *Server) command(channel ssh.Channel, text string) (*exec.Cmd, func()) {
	alive, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(alive, "/bin/sh", "-c", text)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "USER=" + os.Getenv("USER"), "HOME=" + s.options.Dir}, s.options.Env...)
	cmd.Dir, cmd.SysProcAttr = s.options.Dir, &syscall.SysProcAttr{Setsid: true}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = channel, channel.Stderr(), closeGrace
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		kill()
		return nil, nil
	}
	return cmd, func() {
		exited := make(chan struct{})
		go func() {
			_, _ = io.Copy(stdin, channel)
			_ = stdin.Close()
		}()
		go s.killAfterClose(kill, exited)
		_ = cmd.Wait()
		close(exited)
		if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			_, _ = channel.SendRequest("exit-signal", false, ssh.Marshal(struct {
				Name              string
				Core              bool
				Message, Language string
			}{Name: strings.TrimPrefix(unix.SignalName(status.Signal()), "SIG")}))
			return
		}
		_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(cmd.ProcessState.ExitCode())}))
	}
}

func (s *Server) killAfterClose(kill func(), exited <-chan struct{}) {
	select {
	case <-exited:
		return
	case <-s.closed:
	}
	select {
	case <-exited:
	case <-time.After(closeGrace):
		kill()
	}
}
