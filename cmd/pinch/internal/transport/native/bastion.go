package native

import (
	"context"
	"errors"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/base/pause"
)

const (
	// bastionTries is how many failed or lost connections to its bastion a host goes through.
	bastionTries = 3
	bastionPause = 250 * time.Millisecond
	// refusalLife is how long hosts that are waited for share one refusal of their bastion's.
	refusalLife = 2 * time.Second
)

// connectVia logs in to r's server through the connection that all hosts behind
// its bastion share. One that fails or dies is dialled again.
func (t *Transport) connectVia(ctx context.Context, r *route.Route) (*client, error) {
	for try := 1; ; try++ {
		bastion, err := t.bastion(ctx, r.Via)
		again := isTransient(err) && !transport.TimedOut(err)
		if err == nil {
			var c *client
			if c, err = t.logInVia(ctx, r, bastion); err == nil {
				return c, nil
			}
			again = !bastion.usable() && (isTransient(err) || transport.TimedOut(err))
		}
		if !again || try == bastionTries || pause.For(ctx, time.Duration(try-1)*bastionPause) != nil {
			return nil, err
		}
	}
}

// logInVia also finds out whether a silence is the bastion's. Its keepalives
// may take longer to tell than the host's timeout.
func (t *Transport) logInVia(ctx context.Context, r *route.Route, bastion *client) (*client, error) {
	reads := make(chan int64, 1)
	probe := time.AfterFunc(r.Timeout/2, func() {
		reads <- bastion.socket.reads.Load()
		bastion.ping()
	})
	c, err := t.logIn(ctx, r, bastion)
	pinged := !probe.Stop()
	ignoredPing := pinged && <-reads == bastion.socket.reads.Load()
	if ignoredPing && transport.TimedOut(err) {
		bastion.retired.Store(true)
	}
	return c, err
}

// bastion returns the shared connection to r. A refused login is shared too, so
// that a wrong key is not offered once for every host. Any other failure
// reaches only the hosts that were waiting for that attempt.
func (t *Transport) bastion(ctx context.Context, r *route.Route) (*client, error) {
	for {
		fresh := false
		c, err := t.bastions.getIf(r.Identity(), func() (*client, error) {
			fresh = true
			c, err := t.connect(ctx, r)
			if err == nil {
				t.shared.AtClose(func() { c.Close(nil) })
			}
			if err != nil && ctx.Err() != nil {
				err = abandoned{err}
			} else if err != nil {
				err = refusal{err, time.Now()}
			}
			return c, err
		}, func(c *client, err error) bool {
			if err != nil {
				return !isTransient(err) && !errors.As(err, new(abandoned)) && (!transport.IsRetry(ctx) || !mayHavePassed(err))
			}
			return c.usable()
		})
		anotherHostGaveUp := errors.As(err, new(abandoned)) && !fresh
		if anotherHostGaveUp && ctx.Err() == nil {
			continue
		}
		if fault, ok := errors.AsType[*transport.Error](err); ok && fault.Via == "" {
			named := *fault
			named.Via = r.String()
			return nil, &named
		}
		return c, err
	}
}

// abandoned is the failure of a dial whose own host gave up. It says nothing of the bastion.
type abandoned struct{ error }

func (a abandoned) Unwrap() error { return a.error }

// refusal is the failure of a dial, and when that was.
type refusal struct {
	error
	at time.Time
}

func (r refusal) Unwrap() error { return r.error }

// mayHavePassed reports whether a bastion may have refused only because it was not wholly up, some time ago.
func mayHavePassed(err error) bool {
	refused, _ := errors.AsType[refusal](err)
	fault, ok := errors.AsType[*transport.Error](err)
	return ok && fault.Stage == transport.StageLogin && !fault.WrongPassword && time.Since(refused.at) > refusalLife
}

// isTransient reports whether err is a failure of the network, and no verdict of either end.
func isTransient(err error) bool {
	fault, ok := errors.AsType[*transport.Error](err)
	return ok && (fault.Stage == transport.StageResolve || fault.Stage == transport.StageConnect || fault.CutOff)
}
