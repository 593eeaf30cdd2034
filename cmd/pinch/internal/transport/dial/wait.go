package dial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/base/pause"
	"pinch/roster"
)

const (
	retryPause = 500 * time.Millisecond
	// loginPause is longer, since sshd logs each failed login and counts it against our address.
	loginPause = 3 * time.Second
)

// IsFinal reports whether trying again would be wrong whatever the host is doing: its key
// is not the one that is trusted, a password would be guessed, a script of the user's has failed, or the fault is on the controller.
func IsFinal(err error) bool {
	fault, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return true
	}
	switch fault.Stage {
	case transport.StageConfig, transport.StagePreHook, transport.StageCommand, transport.StageHostKey:
		return true
	case transport.StagePreFlight:
		return !fault.CutOff
	}
	return fault.Unsupported || fault.WrongPassword
}

// isNotUpYet is how a host fails while it is being made or is booting. Its users and their keys may come after sshd.
func isNotUpYet(err error) bool {
	fault, _ := errors.AsType[*transport.Error](err)
	if IsFinal(err) {
		return false
	}
	return fault.CutOff || fault.Stage == transport.StageResolve || fault.Stage == transport.StageConnect || fault.Stage == transport.StageLogin
}

// PauseAfter returns how long to wait before the next try. err may be nil.
func PauseAfter(err error) time.Duration {
	if isRefusedLogin(err) {
		return loginPause
	}
	return retryPause
}

func isRefusedLogin(err error) bool {
	fault, ok := errors.AsType[*transport.Error](err)
	return ok && fault.Stage == transport.StageLogin
}

// Retry returns the context for trying a host again after err.
func (d *Dialer) Retry(ctx context.Context, host roster.Host, err error) context.Context {
	if isRefusedLogin(err) {
		d.RenewHook(host)
	}
	return transport.Retrying(ctx)
}

// HasEnded reports whether ctx has ended. A socket notices its deadline a moment before it does, and the host must not be blamed for that.
func HasEnded(ctx context.Context) bool {
	if end, ends := ctx.Deadline(); ends && !time.Now().Before(end) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

// Await calls try until the host is up, or the limit has passed. A try that has begun by then may finish. waiting is told of each pause.
func (d *Dialer) Await(ctx context.Context, host roster.Host, limit time.Duration, waiting func(), try func(context.Context) error) error {
	deadline, trying := time.Now().Add(limit), ctx
	for {
		err := try(trying)
		switch {
		case err == nil || limit == 0 || !isNotUpYet(err) || HasEnded(ctx):
			return err
		case !time.Now().Before(deadline):
			return fmt.Errorf("not up after %s: %w", limit, err)
		}
		waiting()
		if pause.For(ctx, min(PauseAfter(err), time.Until(deadline))) != nil {
			return fmt.Errorf("not up yet: %w", err)
		}
		trying = d.Retry(ctx, host, err)
	}
}
