package native

import (
	"fmt"
	"net"
	"os/exec"
	"syscall"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/platform/sshconfig"
)

// proxy is a ProxyCommand, seen through the socket that is its input and output. Close ends
// the command, and is called when the login's context ends, and later when the link does.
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

func openProxy(r *route.Route, command string) (*socket, error) {
	command, err := r.Settings.Command(command)
	if err != nil {
		return nil, &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("ProxyCommand: %w", err)}
	}
	said := &transport.Tail{}
	p := &proxy{cmd: exec.Command(sshconfig.Shell(), "-c", "exec "+command), exited: make(chan struct{})}
	p.cmd.Stderr, p.cmd.WaitDelay = said, 100*time.Millisecond
	if p.Conn, err = transport.StartOnSocket(p.cmd); err != nil {
		return nil, &transport.Error{Stage: transport.StageConnect, Err: fmt.Errorf("ProxyCommand: %w", err)}
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return &socket{Conn: p, proxySaid: said}, nil
}
