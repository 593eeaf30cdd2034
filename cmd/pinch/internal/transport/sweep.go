package transport

import (
	"context"
	"sync"

	"pinch/internal/proto/startup"
)

// runSweepable is run for a raw command under sudo or su, behind a command. The link cannot signal
// another user's processes, and sudo passes a signal on to its own child alone, so a session of that user ends them.
func (c *Conn) runSweepable(ctx context.Context, e *exchange, argv []string) (*exchange, error) {
	e, err := c.run(ctx, e, startup.InSession(e.nonce, argv))
	if err != nil {
		return nil, err
	}
	interrupt := e.Interrupt
	e.Interrupt = func() {
		var both sync.WaitGroup
		defer both.Wait()
		both.Go(interrupt)
		if sweep, err := c.exec(context.WithoutCancel(ctx), newNonce(), []string{"/bin/sh", "-c", startup.EndSession(e.nonce)}, asTarget); err == nil {
			sweep.await()
		}
	}
	return e, nil
}
