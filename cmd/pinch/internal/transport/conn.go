package transport

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"pinch/internal/base/excerpt"
	"pinch/internal/proto/startup"
	"pinch/roster"
)

const (
	// maxRawOutput is how much of each of a raw command's two streams is kept whole.
	maxRawOutput = 64 << 20
	// wipeWait is how long Close gives an executor to remove its work folder.
	wipeWait = 5 * time.Second
)

// Conn is a login on one host. It runs one session at a time.
type Conn struct {
	shared *Shared
	host   roster.Host
	link   Link
	terms  Terms
	wiping *Session
}

// Connect reaches a host through a transport. Its error is an *Error. ctx governs only the connecting.
func (s *Shared) Connect(ctx context.Context, through Transport, host roster.Host) (*Conn, error) {
	link, err := through.Connect(ctx, host)
	if err != nil {
		return nil, err
	}
	c := &Conn{shared: s, host: host, link: link, terms: link.Terms()}
	// A container that runs as root seldom has sudo, and roster_defaults may ask for it on all hosts.
	if host.IsBehindCommand() && c.runAs() == c.terms.User && !host.SudoLogin {
		c.host.Sudo = false
	}
	return c, nil
}

// Close logs out.
func (c *Conn) Close() error {
	if c.wiping != nil {
		_ = c.wiping.Close()
		select {
		case <-c.wiping.done:
		case <-time.After(wipeWait):
		}
	}
	c.link.Close(nil)
	return nil
}

// IsLost reports whether the connection has ended.
func (c *Conn) IsLost() bool { return c.link.Lost() != nil }

// noteCutOff marks a fault of the start that came of the connection's end, and not of anything on the host.
func (c *Conn) noteCutOff(err error) {
	fault, ok := errors.AsType[*Error](err)
	if !ok || !slices.Contains([]Stage{StageStart, StageUpload, StagePreFlight}, fault.Stage) {
		return
	}
	if saysCut(fault.Said) && fault.Stage != StagePreFlight {
		fault.CutOff, fault.Hint = true, ""
	}
	fault.CutOff = fault.CutOff || c.IsLost() || errors.Is(err, io.EOF)
}

// abortWith ends the connection if ctx ends before the returned function is called.
func (c *Conn) abortWith(ctx context.Context) func() bool {
	return context.AfterFunc(ctx, func() { c.link.Close(context.Cause(ctx)) })
}

// runAs is the user that the job runs as.
func (c *Conn) runAs() string {
	if c.host.Sudo {
		return cmp.Or(c.host.SudoUser, "root")
	}
	return c.terms.User
}

func newNonce() string { return rand.Text()[:16] }

// Raw runs a shell command without the executor: in the login shell, or under
// sudo in sh. A command that fails is not an error; one whose end is unknown is.
func (c *Conn) Raw(ctx context.Context, command string) (stdout, stderr string, retcode int, err error) {
	return c.RawLive(ctx, command, Live{})
}

// RawLive is Raw for a command that is given input, or is watched.
func (c *Conn) RawLive(ctx context.Context, command string, live Live) (stdout, stderr string, retcode int, err error) {
	isInexact := func() bool { return live.Stdin != nil && c.host.TTY }
	if isInexact() {
		return "", "", -1, errInputOnTerminal
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out := &excerpt.Buffer{Limit: maxRawOutput}
	errOut := &rawStderr{Buffer: excerpt.Buffer{Limit: maxRawOutput}, watcher: cmp.Or(live.Stderr, io.Discard)}
	release := c.abortWith(ctx)
	var e *exchange
	if c.host.Sudo || c.host.SetPath != "" {
		var word string
		e, word, err = c.asTargetUntil(ctx, errOut, func(nonce string) []string {
			errOut.mark = startup.Marker(nonce) + startup.Shell + "\n"
			if isInexact() { // It has turned out that becoming root needs a terminal.
				command = ":"
			}
			return startup.Raw(nonce, command, live.Stdin != nil)
		}, startup.Ready)
		if err == nil && word == "" {
			err = e.fault(StageStart, "the shell did not start")
		} else if err == nil && isInexact() {
			err = errInputOnTerminal
		}
	} else {
		stoppedBefore := ctx.Err() != nil
		e, err = c.begin(ctx, &exchange{copyStderr: errOut}, Request{Command: cmp.Or(command, ":"), PTY: c.host.TTY})
		// A server starts the command before its answer reaches us.
		if err != nil && ctx.Err() != nil && !stoppedBefore {
			err = fmt.Errorf("the command did not finish, and may still be running: %w", context.Cause(ctx))
		}
	}
	release()
	if err != nil {
		return "", "", -1, err
	}
	defer context.AfterFunc(ctx, func() {
		timer := time.AfterFunc(time.Second, func() { c.link.Close(context.Cause(ctx)) })
		defer timer.Stop()
		e.Interrupt()
		c.link.Close(context.Cause(ctx))
	})()
	broken := make(chan error, 1)
	if live.Stdin != nil { // sudo has had its password by now.
		go func() {
			if err := e.feed(live.Stdin); err != nil && ctx.Err() == nil {
				broken <- err
				stop(err)
			}
		}()
	} else if !c.host.TTY {
		e.CloseStdin()
	}
	_, _ = io.Copy(io.MultiWriter(out, cmp.Or(live.Stdout, io.Discard)), e.rest())
	e.wait()
	stdout, stderr = out.String(), e.afterPrompts(errOut.String())
	if e.Unreached != nil && stdout == "" {
		if fault := e.Unreached(e.said.String()); fault != nil {
			return "", "", -1, fault
		}
	}
	if len(broken) > 0 { // The command may have taken the end of the session for that of its input.
		return stdout, stderr, -1, <-broken
	}
	if ctx.Err() == nil && e.wasCut() {
		return stdout, stderr, -1, fmt.Errorf("the connection was cut, so the command did not finish, and may still be running: %w", e.endedBy())
	}
	if e.Status.Code < 0 {
		what := "the command did not finish"
		if e.Status.Signal == "" { // OpenSSH, for one, signals no command of root's.
			what += ", and may still be running"
		}
		return stdout, stderr, -1, fmt.Errorf("%s: %w", what, cmp.Or(context.Cause(ctx), e.endedBy()))
	}
	return stdout, stderr, e.Status.Code, nil
}
