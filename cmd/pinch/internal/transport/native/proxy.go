package transport

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"pinch/internal/platform/sshconfig"
)

// proxy is a ProxyCommand, seen through the socket that is its input and output.
type proxy struct {
	net.Conn
	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *proxy) Close() error {
	err := p.Conn.Close()
	_ = p.cmd.Process.Signal(syscall.SIGHUP)
	select {
	case <-p.exited:
	case <-time.After(time.Second):
		_ = p.cmd.Process.Kill()
	}
	return err
}

func openProxy(r *route, command string) (*socket, error) {
	command, err := r.settings.Command(command)
	if err != nil {
		return nil, &Error{Stage: StageConfig, Err: fmt.Errorf("ProxyCommand: %w", err)}
	}
	said := &tail{}
	p := &proxy{cmd: exec.Command(sshconfig.Shell(), "-c", "exec "+command), exited: make(chan struct{})}
	p.cmd.Stderr, p.cmd.WaitDelay = said, 100*time.Millisecond
	if p.Conn, err = startOnSocket(p.cmd); err != nil {
		return nil, &Error{Stage: StageConnect, Err: fmt.Errorf("ProxyCommand: %w", err)}
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return &socket{Conn: p, proxySaid: said}, nil
}

// startOnSocket starts cmd with one end of a socket pair as its input and output, and returns the other.
func startOnSocket(cmd *exec.Cmd) (*net.UnixConn, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	cmd.Stdin, cmd.Stdout = theirs, theirs
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn.(*net.UnixConn), nil
}
