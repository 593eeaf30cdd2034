package host

import (
	"context"
	"iter"

	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

// Joiner is embedded in a State that can do the work of later states of its module along with its own.
// Its Plan finds them with PeersOf. They still take their turns, and report there what was done for them.
type Joiner struct{}

// Joins marks the State.
func (Joiner) Joins() {}

// A Peer is a later state that is sure to run: it has no conditions, and its requisites are met.
type Peer struct {
	// State has its arguments.
	State   State
	Low     *value.Dict
	Saltenv string
}

// Peers are the states whose work a Joiner may do.
type Peers struct {
	// All gives them in the order of their turns. Nothing runs between them, unless they are Aggregated.
	All iter.Seq[Peer]
	// Aggregated says that the tree has asked for it, so what they do together may differ from what they would do in turn.
	Aggregated bool
}

type peersKey struct{}

// WithPeers returns ctx for planning a Joiner.
func WithPeers(ctx context.Context, peers Peers) context.Context {
	return context.WithValue(ctx, peersKey{}, peers)
}

// PeersOf returns the peers of the state that is being planned. All is nil if it must work alone.
func PeersOf(ctx context.Context) Peers {
	peers, _ := ctx.Value(peersKey{}).(Peers)
	return peers
}

// DoneAhead is Shared. It has the work that was done for states before their turns, and that they have not reported yet.
type DoneAhead struct {
	// Reports is keyed by a state's low data. The engine calls one only if the state's own steps did not take it out,
	// as when the run stops first. Its error says that the work is unfinished.
	Reports map[*value.Dict]func() (state.Outcome, error)
	// Notes are added to the comments of the states that did the work.
	Notes map[*value.Dict]string
}
