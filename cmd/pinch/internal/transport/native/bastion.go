package transport

import (
	"context"
	"errors"
	"time"
)

const (
	// bastionTries is how many failed or lost connections to its bastion a host goes through.
	bastionTries = 3
	bastionPause = 250 * time.Millisecond
)

// connectVia logs in to r's server through the connection that all hosts behind
// its bastion share. One that fails or dies is dialled again.
func (d *Dialer) connectVia(ctx context.Context, r *route) (*client, error) {
	for try := 1; ; try++ {
		bastion, err := d.bastion(ctx, r.via)
		again := mayPass(err) && !timedOut(err)
		if err == nil {
			var c *client
			if c, err = d.logInVia(ctx, r, bastion); err == nil {
				return c, nil
			}
			again = !bastion.usable() && (mayPass(err) || timedOut(err))
		}
		if !again || try == bastionTries || pause(ctx, time.Duration(try-1)*bastionPause) != nil {
			return nil, err
		}
	}
}

// logInVia also finds out whether a silence is the bastion's. Its keepalives
// may take longer to tell than the host's timeout.
func (d *Dialer) logInVia(ctx context.Context, r *route, bastion *client) (*client, error) {
	heard := make(chan int64, 1)
	probe := time.AfterFunc(r.timeout/2, func() {
		heard <- bastion.socket.heard.Load()
		bastion.ping()
	})
	c, err := d.logIn(ctx, r, bastion)
	if !probe.Stop() && timedOut(err) && <-heard == bastion.socket.heard.Load() {
		bastion.retired.Store(true)
	}
	return c, err
}

// bastion returns the shared connection to r. A refused login is shared too, so
// that a wrong key is not offered once for every host. Any other failure
// reaches only the hosts that were waiting for that attempt.
func (d *Dialer) bastion(ctx context.Context, r *route) (*client, error) {
	for {
		fresh := false
		c, err := d.bastions.getIf(r.identity(), func() (*client, error) {
			fresh = true
			c, err := d.connect(ctx, r)
			if err == nil {
				d.atClose(func() { c.close(nil) })
			}
			if err != nil && ctx.Err() != nil {
				err = abandoned{err}
			}
			return c, err
		}, func(c *client, err error) bool {
			if err != nil {
				return !mayPass(err) && !errors.As(err, new(abandoned))
			}
			return c.usable()
		})
		if errors.As(err, new(abandoned)) && !fresh && ctx.Err() == nil {
			continue
		}
		if fault, ok := errors.AsType[*Error](err); ok && fault.Via == "" {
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

// mayPass reports whether err is a failure of the network, and no verdict of either end.
func mayPass(err error) bool {
	fault, ok := errors.AsType[*Error](err)
	return ok && (fault.Stage == StageResolve || fault.Stage == StageConnect || fault.cutOff)
}

func timedOut(err error) bool { return errors.As(err, new(timeoutError)) }
