package wrappers

import (
	"context"
	"sync/atomic"
)

// A pillar may ask about other hosts, whose own pillars are needed for the answer and may ask the same. So that none
// waits for itself, those are told nothing, as in Salt before the mine is filled. A part of such a pillar that fails
// for want of an answer is left out, since it is rendered only for what it says of its own host.

type (
	withoutPeersKey struct{}
	withheldKey     struct{}
)

// WithoutPeers returns the context for work that must not ask other hosts, and that applies nothing.
func WithoutPeers(ctx context.Context) context.Context {
	// What this work is denied must not excuse a failure in the pillar that has asked for it.
	return context.WithValue(context.WithValue(ctx, withheldKey{}, nil), withoutPeersKey{}, true)
}

// IsWithoutPeers reports whether a context comes from WithoutPeers.
func IsWithoutPeers(ctx context.Context) bool { return ctx.Value(withoutPeersKey{}) != nil }

// PeersWithheld is IsWithoutPeers for whoever then gives an empty answer. It calls NoteWithheld for that.
func PeersWithheld(ctx context.Context) bool {
	if IsWithoutPeers(ctx) {
		NoteWithheld(ctx)
	}
	return IsWithoutPeers(ctx)
}

// NoteWithheld says that the part of a pillar which is being rendered was given an empty answer in place of the true one.
func NoteWithheld(ctx context.Context) {
	if withheld, ok := ctx.Value(withheldKey{}).(*atomic.Bool); ok {
		withheld.Store(true)
	}
}

// watchWithheld returns the context for one part of a pillar, and what NoteWithheld sets for it.
func watchWithheld(ctx context.Context) (context.Context, *atomic.Bool) {
	withheld := new(atomic.Bool)
	return context.WithValue(ctx, withheldKey{}, withheld), withheld
}

func (p *Pillar) warnLeftOut(part string) {
	p.warnOnce(part + " fails while it is told nothing of other hosts, so it is left out where a pillar is rendered only to match its host, or for another's sake")
}
