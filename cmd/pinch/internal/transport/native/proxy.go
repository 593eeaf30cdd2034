package native

import (
	"context"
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
	kill   context.CancelFunc
	exited chan struct{}
}

func (p *proxy) Close() error {
	err := p.Conn.Close()
	_ = p.cmd.Process.Signal(syscall.SIGHUP)
	select {
	case <-p.exited:
	case <-time.After(time.Second):
	}
	p.kill()
	return err
}

func openProxy(r *route.Route, command string) (*socket, error) {
	command, err := r.Settings.Command(command)
	if err != nil {
		return nil, &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("ProxyCommand: %w", err)}
	}
	said := &transport.Tail{}
	alive, kill := context.WithCancel(context.Background())
	p := &proxy{cmd: exec.CommandContext(alive, sshconfig.Shell(), "-c", "exec "+command), kill: kill, exited: make(chan struct{})}
	p.cmd.Stderr, p.cmd.WaitDelay = said, 100*time.Millisecond
	if p.Conn, err = transport.StartOnSocket(p.cmd); err != nil {
		kill()
		return nil, &transport.Error{Stage: transport.StageConnect, Err: fmt.Errorf("ProxyCommand: %w", err)}
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return &socket{Conn: p, proxySaid: said}, nil
}
