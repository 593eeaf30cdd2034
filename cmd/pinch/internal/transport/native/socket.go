package native

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
)

// socket is the byte stream under an SSH connection. It notes when the peer last sent anything.
type socket struct {
	net.Conn
	beforeRead func()
	buffered   *bufio.Reader  // Nil until packets are large.
	reads      atomic.Int64   // Counts reads, for the keepalive.
	opening    transport.Tail // What came before the SSH greeting.
	greeted    atomic.Bool
	broken     atomic.Bool // Set before any of the connection's channels can learn of it.
	proxySaid  *transport.Tail
}

// Read takes more than it is asked for once packets are large, since the library would read each in two parts.
func (s *socket) Read(p []byte) (int, error) {
	const largePacket, ahead = 16 << 10, 256 << 10
	if s.buffered == nil && len(p) >= largePacket {
		s.buffered = bufio.NewReaderSize(unbuffered{s}, ahead)
	}
	if s.buffered != nil {
		return s.buffered.Read(p)
	}
	return unbuffered{s}.Read(p)
}

type unbuffered struct{ *socket }

func (s unbuffered) Read(p []byte) (int, error) {
	if s.beforeRead != nil {
		s.beforeRead()
	}
	n, err := s.Conn.Read(p)
	s.reads.Add(1)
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
func (t *Transport) open(ctx context.Context, r *route.Route, bastion *client) (*socket, error) {
	if bastion != nil {
		conn, err := bastion.conn.DialContext(ctx, "tcp", r.Address())
		if err != nil {
			fault := &transport.Error{Stage: transport.StageConnect, Err: fmt.Errorf("%s cannot reach %s: %w", r.Via, r.Address(), cause(ctx, err))}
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
	if command := r.Settings.Option("proxycommand").Text; command != "" && !strings.EqualFold(command, "none") {
		return openProxy(r, command)
	}
	network := "tcp"
	switch strings.ToLower(r.Settings.Get("addressfamily")) {
	case "inet":
		network = "tcp4"
	case "inet6":
		network = "tcp6"
	}
	var dialer net.Dialer
	if bind := r.Settings.Get("bindaddress"); bind != "" {
		local, err := net.ResolveTCPAddr(network, net.JoinHostPort(bind, "0"))
		if err != nil {
			return nil, &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("BindAddress: %w", err)}
		}
		dialer.LocalAddr = local
	}
	conn, err := dialer.DialContext(ctx, network, r.Address())
	if err != nil {
		return nil, dialFault(r, cause(ctx, err))
	}
	return &socket{Conn: conn, beforeRead: quickAck(conn)}, nil
}

// cause prefers the reason why ctx ended to the error that its ending caused.
func cause(ctx context.Context, err error) error {
	_, isLookup := errors.AsType[*net.DNSError](err)
	if ctx.Err() != nil && !isLookup {
		return context.Cause(ctx)
	}
	return err
}

func dialFault(r *route.Route, err error) *transport.Error {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return &transport.Error{
			Stage: transport.StageResolve, Err: fmt.Errorf("could not resolve hostname %s: %s", r.Settings.HostName(), lookup.Err),
			Hint: "check `host` in the roster, or HostName in ssh_config",
		}
	}
	fault := &transport.Error{Stage: transport.StageConnect, Hint: "check `host` and `port`, the firewall, and whether a `proxy_jump` is needed"}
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
	fault.Err = fmt.Errorf("%s is unreachable: %w", r.Address(), err)
	return fault
}
