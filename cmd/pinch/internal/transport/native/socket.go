package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// socket is the byte stream under an SSH connection. It notes when the peer last sent anything.
type socket struct {
	net.Conn
	beforeRead func()
	heard      atomic.Int64 // Counts reads, for the keepalive.
	opening    tail         // What came before the SSH greeting.
	greeted    atomic.Bool
	broken     atomic.Bool // Set before any of the connection's channels can learn of it.
	proxySaid  *tail
}

func (s *socket) Read(p []byte) (int, error) {
	if s.beforeRead != nil {
		s.beforeRead()
	}
	n, err := s.Conn.Read(p)
	s.heard.Add(1)
	if err != nil {
		s.broken.Store(true)
	}
	if !s.greeted.Load() {
		_, _ = s.opening.Write(p[:n])
		s.greeted.Store(strings.Contains(s.opening.String(), "SSH-"))
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil {
		s.broken.Store(true)
	}
	return n, err
}

const notAllowed = "Not allowed at this time"

// busy reports whether sshd turned us away in its own words, which changed in OpenSSH 9.8.
func (s *socket) busy() bool {
	said := s.opening.String()
	return !s.greeted.Load() && (strings.Contains(said, "Exceeded MaxStartups") || strings.Contains(said, notAllowed))
}

// open makes the stream to r's server: directly, through a bastion, or through a command.
func (d *Dialer) open(ctx context.Context, r *route, bastion *client) (*socket, error) {
	if bastion != nil {
		conn, err := bastion.DialContext(ctx, "tcp", r.address())
		if err != nil {
			fault := &Error{Stage: StageConnect, Err: fmt.Errorf("%s cannot reach %s: %w", r.via, r.address(), cause(ctx, err))}
			refusal, answered := errors.AsType[*ssh.OpenChannelError](err)
			if !answered && ctx.Err() == nil {
				bastion.retired.Store(true)
			} else if answered && refusal.Reason == ssh.Prohibited {
				fault.Hint = "the jump host's sshd must allow TCP forwarding to that address"
			}
			return nil, fault
		}
		return &socket{Conn: paced{conn, bastion.pacer}}, nil
	}
	if command := r.settings.Option("proxycommand").Text; command != "" && !strings.EqualFold(command, "none") {
		return openProxy(r, command)
	}
	network := "tcp"
	switch strings.ToLower(r.settings.Get("addressfamily")) {
	case "inet":
		network = "tcp4"
	case "inet6":
		network = "tcp6"
	}
	var dialer net.Dialer
	if bind := r.settings.Get("bindaddress"); bind != "" {
		local, err := net.ResolveTCPAddr(network, net.JoinHostPort(bind, "0"))
		if err != nil {
			return nil, &Error{Stage: StageConfig, Err: fmt.Errorf("BindAddress: %w", err)}
		}
		dialer.LocalAddr = local
	}
	conn, err := dialer.DialContext(ctx, network, r.address())
	if err != nil {
		return nil, dialFault(r, cause(ctx, err))
	}
	return &socket{Conn: conn, beforeRead: quickAck(conn)}, nil
}

// cause prefers the reason why ctx ended to the error that its ending caused.
func cause(ctx context.Context, err error) error {
	if _, isLookup := errors.AsType[*net.DNSError](err); ctx.Err() != nil && !isLookup {
		return context.Cause(ctx)
	}
	return err
}

func dialFault(r *route, err error) *Error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return &Error{
			Stage: StageResolve, Err: fmt.Errorf("could not resolve hostname %s: %s", r.settings.HostName(), lookup.Err),
			Hint: "check `host` in the roster, or HostName in ssh_config",
		}
	}
	fault := &Error{Stage: StageConnect, Hint: "check `host` and `port`, the firewall, and whether a `proxy_jump` is needed"}
	if number, ok := errors.AsType[syscall.Errno](err); ok {
		err = number
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		fault.Hint = "check `port`, and that sshd runs there"
	case errors.Is(err, syscall.EMFILE):
		fault.Hint = "lower --max-procs, or raise `ulimit -n`"
	case errors.Is(err, context.Canceled):
		fault.Hint = ""
	}
	fault.Err = fmt.Errorf("%s is unreachable: %w", r.address(), err)
	return fault
}
