package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/base/pause"
)

// A busy sshd drops connections before its greeting (MaxStartups). We try again
// after a pause that starts at firstRetry and doubles: until the timeout if the
// server says that it is busy, and maxRetries times if it says nothing.
const (
	maxRetries = 7
	firstRetry = 40 * time.Millisecond
)

// connect logs in to r's server, through its bastion if it has one.
func (t *Transport) connect(ctx context.Context, r *route.Route) (*client, error) {
	if r.Via != nil {
		return t.connectVia(ctx, r)
	}
	return t.logIn(ctx, r, nil)
}

// logIn takes a nil bastion for a server that has none.
func (t *Transport) logIn(ctx context.Context, r *route.Route, bastion *client) (*client, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	l := &login{Transport: t, route: r, watchdog: transport.NewWatchdog(r.Timeout, cancel)}
	defer l.watchdog.Stop()
	config, err := l.config()
	if err != nil {
		return nil, err
	}
	for attempt := 0; ; attempt++ {
		started := time.Now()
		s, err := t.open(ctx, r, bastion)
		t.shared.LogDuration(r.Host.ID, transport.StageConnect, started)
		if err != nil && l.turnedAway != nil && ctx.Err() != nil {
			return nil, l.fault(l.turnedAway, context.Cause(ctx))
		}
		if err != nil {
			return nil, err
		}
		release := context.AfterFunc(ctx, func() { _ = s.Close() })
		started = time.Now()
		conn, channels, requests, err := ssh.NewClientConn(s, r.Address(), config)
		t.shared.LogDuration(r.Host.ID, transport.StageLogin, started)
		if release() && err == nil {
			return t.newClient(ssh.NewClient(conn, channels, requests), s, r)
		}
		_ = s.Close()
		if s.busy() {
			l.turnedAway = s
		} else if l.turnedAway != nil && !s.greeted.Load() {
			s = l.turnedAway // A reset or our time-out may come before the server's words.
		}
		worthAnotherTry := s.busy() || s.proxySaid == nil && attempt < maxRetries
		droppedEarly := dropped(err) && !s.greeted.Load()
		if ctx.Err() == nil && droppedEarly && worthAnotherTry {
			if wait := firstRetry << min(attempt, 5); pause.For(ctx, wait/2+rand.N(wait)) == nil {
				continue
			}
		}
		return nil, l.fault(s, cause(ctx, err))
	}
}

func dropped(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// Since OpenSSH 9.8 the words are the same for both causes. But MaxStartups
// lets a client through as soon as other logins end, and we have tried all along.
const hintPenalty = "sshd refuses this address for up to 10 minutes after failed or abandoned logins from it (PerSourcePenalties): " +
	"mend the login that fails and wait, or add the address to PerSourcePenaltyExemptList; sshd's log has the reason"

// fault names the stage at which the handshake failed.
func (l *login) fault(s *socket, err error) *transport.Error {
	if fault, ok := errors.AsType[*transport.Error](err); ok {
		return fault
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Some servers answer a wrong password by hanging up.
	if l.hostKey != nil && dropped(err) && !l.passwordSent {
		return &transport.Error{
			Stage: transport.StageLogin, Err: fmt.Errorf("%s: the connection was closed during the login", l.route), Said: l.banner.String(),
			Hint: "the server's log tells whether it refused this user, or too many keys", CutOff: true,
		}
	}
	if l.hostKey != nil && !transport.TimedOut(err) {
		return l.refusal(err)
	}
	fault := &transport.Error{Stage: transport.StageConnect}
	if !s.greeted.Load() {
		fault.Said, fault.Hint = s.opening.String(), "no SSH server answers there; check `host` and `port`"
	}
	if s.busy() && strings.Contains(fault.Said, notAllowed) {
		fault.Hint = hintPenalty
	} else if s.busy() {
		fault.Hint = "the server limits logins at once: lower --max-procs, or raise its MaxStartups"
	} else if s.proxySaid != nil {
		fault.Said, fault.Hint = strings.TrimSpace(fault.Said+"\n"+s.proxySaid.String()), "check the ProxyCommand"
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the connection was closed")
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		// Hardened servers may allow only this exchange, which Go lacks.
		fault.Unsupported = strings.Contains(strings.Join(mismatch.RequestedAlgorithms, ","), "sntrup761")
		fault.Hint = "allow one of the server's algorithms in ssh_options, as in HostKeyAlgorithms=+ssh-rsa; or " + hintOpenSSH
	}
	if l.hostKey != nil {
		fault.CutOff = true
		fault.Stage, fault.Hint = transport.StageLogin, "raise `timeout` in the roster if the host is only slow"
	}
	fault.Err = fmt.Errorf("%s: %w", l.route.Address(), err)
	return fault
}
