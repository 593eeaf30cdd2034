// Package command reaches hosts through a program that the roster names, such as `docker exec -i web` or `chroot /srv/image`.
//
// It runs that program once for each session, with `sh -c SCRIPT` after its own arguments, and ends what it has started.
package command

import (
	"context"
	"errors"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/proto/startup"
	"pinch/roster"
)

// sweepWait bounds the session that ends another's processes.
const sweepWait = 5 * time.Second

// Transport makes links for one run.
type Transport struct {
	shared *transport.Shared
	routes *route.Planner
	run    transport.Lifetime
	// ending counts the programs that have neither ended nor been given up.
	ending sync.WaitGroup
}

// New returns the transport of one run. The run's end waits for its programs, so that none is left behind.
func New(shared *transport.Shared, routes *route.Planner) *Transport {
	t := &Transport{shared: shared, routes: routes, run: transport.NewLifetime()}
	shared.AtClose(func() {
		t.run.Close(nil)
		t.ending.Wait()
	})
	return t
}

// Connect implements transport.Transport. The shell that answers is kept for the first session, so a job runs the program once.
func (t *Transport) Connect(ctx context.Context, host roster.Host) (transport.Link, error) {
	l := &link{Lifetime: transport.NewLifetime(), transport: t, host: host, terms: t.routes.TermsWithoutSSH(host)}
	forget := context.AfterFunc(t.run.Alive, func() { l.Close(nil) })
	context.AfterFunc(l.Alive, func() { forget() })
	defer context.AfterFunc(ctx, func() { l.Close(context.Cause(ctx)) })()
	watchdog := transport.NewWatchdog(l.terms.Timeout, l.Close)
	defer watchdog.Stop()
	first, err := l.open(l.Alive)
	if err != nil {
		l.Close(err)
		return nil, err
	}
	l.first, l.terms.User, l.terms.Lacks = first, first.user, first.announced[startup.Lacks]
	switch {
	case first.has(startup.MadeNull):
		t.shared.Warn(host.ID + ": it had no /dev/null, so pinch has made one")
	case first.has(startup.PlainNull):
		t.shared.Warn(host.ID + ": its /dev/null is an ordinary file, which keeps what is written to it; replace it with `mknod -m 666 /dev/null c 1 3`")
	}
	return l, nil
}

// link is a host's command. Each session is one run of it.
type link struct {
	transport.Lifetime
	transport *Transport
	host      roster.Host
	terms     transport.Terms
	first     *shell // Nil once a session has taken it.
}

func (l *link) Terms() transport.Terms { return l.terms }

func (l *link) Start(_ context.Context, r transport.Request) (_ *transport.Process, err error) {
	if r.Command == "" || r.PTY {
		return nil, errors.New("a host behind a command has neither SFTP nor a terminal")
	}
	s := l.first
	l.first = nil
	if s == nil {
		if s, err = l.open(l.Alive); err != nil {
			return nil, err
		}
	}
	s.Interrupt = func() { l.interrupt(s) }
	return s.Process, s.run(r.Command)
}

// interrupt ends a session's command. A client such as docker passes no signal on, so another session does it there.
func (l *link) interrupt(s *shell) {
	s.interrupted.Store(true)
	if !s.isOurChild.Load() {
		ctx, cancel := context.WithTimeout(context.Background(), sweepWait)
		defer cancel()
		if sweep, err := l.open(ctx); err == nil && sweep.run(startup.EndSession(s.nonce)) == nil {
			sweep.CloseStdin()
			if sweep.endsWithin(sweepWait) && sweep.Status.Code == 0 && s.endsWithin(hangUpWait) {
				return
			}
		}
	}
	s.terminate()
}
