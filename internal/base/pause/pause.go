// Package pause waits in a way that a context can end. It touches only the clock.
package pause

import (
	"context"
	"time"
)

// For waits that long. If ctx ends first, it returns the cause.
func For(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
