// Package transport starts the executor on a host, or runs a raw command there, over
// any Link. Packages native, openssh and command make links, and package dial chooses one for each host.
//
// It reads the files that it sends, and asks on the terminal. It reaches the network only through a Link.
package transport

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"pinch/roster"
)

// Transport is one way of reaching hosts. It is safe for concurrent use.
type Transport interface {
	// Connect returns a link to the host, or an *Error. ctx governs only the connecting.
	Connect(ctx context.Context, host roster.Host) (Link, error)
}

// Link runs sessions on one host.
type Link interface {
	Start(ctx context.Context, r Request) (*Process, error)
	// Close ends the link and with it every blocked read and write. why is what Lost then returns.
	Close(why error)
	// Lost is nil while the link is up.
	Lost() error
	Terms() Terms
}

// Terms are what a transport has settled for one host.
type Terms struct {
	// User is who a session runs as, before sudo.
	User string
	// Timeout bounds each stage of starting the executor.
	Timeout time.Duration
	// MaxSilence is how long the executor and the controller wait for a sign of each other. Zero is for ever.
	MaxSilence time.Duration
	// Lacks are the programs that an upload needs and the host has not, where the transport knows that.
	Lacks []string
}

// Request is a command line for the user's shell, or else the SFTP subsystem.
type Request struct {
	Command string
	PTY     bool
}

// Process is one session.
type Process struct {
	Stdin          io.Writer
	Stdout, Stderr io.Reader
	CloseStdin     func()
	// HangUp ends the session, and Interrupt also asks the server to end the command. Both may block.
	HangUp, Interrupt func()
	// Done is closed when the session is wholly over; then Status is set.
	Done   chan struct{}
	Status ExitStatus
	// Unreached is set by a link that connects anew for each session. Given what a
	// session that is over has printed, it returns why the host was not reached, or nil.
	Unreached func(said string) *Error
}

// ExitStatus is how a session's command ended.
type ExitStatus struct {
	Code   int // -1 when the host gave none.
	Signal string
}

func (s ExitStatus) String() string {
	switch {
	case s.Signal != "":
		return "killed by signal " + s.Signal
	case s.Code < 0:
		return "no exit status"
	}
	return "exit status " + strconv.Itoa(s.Code)
}

var errClosed = errors.New("the connection was closed")

// Lifetime gives a Link its Close and Lost.
type Lifetime struct {
	// Alive ends with the link.
	Alive  context.Context
	cancel context.CancelCauseFunc
}

// NewLifetime returns that of a link which is up.
func NewLifetime() Lifetime {
	alive, cancel := context.WithCancelCause(context.Background())
	return Lifetime{alive, cancel}
}

// Close implements Link.
func (l Lifetime) Close(why error) { l.cancel(cmp.Or(why, errClosed)) }

// Lost implements Link.
func (l Lifetime) Lost() error { return context.Cause(l.Alive) }
