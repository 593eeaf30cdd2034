package dial

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pinch/cmd/pinch/internal/transport"
)

const (
	retryPause = 500 * time.Millisecond
	// loginPause is longer, since sshd logs each failed login and counts it against our address.
	loginPause = 3 * time.Second
)

// IsFinal reports whether trying again would be wrong whatever the host is doing: its key
// is not the one that is trusted, a password would be guessed, or the fault is on the controller.
func IsFinal(err error) bool {
	fault, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return true
	}
	switch fault.Stage {
	case transport.StageConfig, transport.StagePreHook, transport.StageHostKey:
		return true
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
	if fault, ok := errors.AsType[*transport.Error](err); ok && fault.Stage == transport.StageLogin {
		return loginPause
	}
	return retryPause
}

// Await calls try until the host is up, or the limit has passed. A try that has begun by then may finish. waiting is told of each pause.
func Await(ctx context.Context, limit time.Duration, waiting func(), try func() error) error {
	deadline := time.Now().Add(limit)
	for {
		err := try()
		switch {
		case err == nil || limit == 0 || !isNotUpYet(err) || ctx.Err() != nil:
			return err
		case !time.Now().Before(deadline):
			return fmt.Errorf("not up after %s: %w", limit, err)
		}
		waiting()
		select {
		case <-ctx.Done():
			return fmt.Errorf("not up yet: %w", err)
		case <-time.After(min(PauseAfter(err), time.Until(deadline))):
		}
	}
}
