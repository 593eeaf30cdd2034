// Package offline marks work that must start no program and look at no host.
package offline

import (
	"context"
	"errors"
)

// ErrNeedsHost is what such work gets in place of an answer.
var ErrNeedsHost = errors.New("not judged without a host")

type key struct{}

// With marks a context.
func With(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, true) }

// Refusal returns ErrNeedsHost for a marked context, and otherwise nil.
func Refusal(ctx context.Context) error {
	if ctx.Value(key{}) != nil {
		return ErrNeedsHost
	}
	return nil
}
