package engine

import (
	"context"
	"slices"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/state"
)

// settledNeeds is what follows from requisites that have all run, for each state that has the same ones.
type settledNeeds struct {
	verdict *result
	context *state.Context
}

// weighNeeds returns the result of a state that its requisites keep from running, or else its context.
func (r *run) weighNeeds(ctx context.Context, n *compile.Node, early bool) (*result, *state.Context) {
	isShared := !early && n.Fault == nil && n.Alike != nil && n.Alike != n
	settled := r.alike[n.Alike]
	if settled == nil || !isShared {
		settled = &settledNeeds{verdict: r.checkRequisites(ctx, n, early)}
		if settled.verdict == nil {
			settled.context = r.contextOf(n)
		}
		if !isShared {
			return settled.verdict, settled.context
		}
		r.alike[n.Alike] = settled
	}
	if settled.verdict != nil {
		verdict := *settled.verdict
		verdict.comments = slices.Clone(verdict.comments)
		return &verdict, nil
	}
	own := r.contextOf(&compile.Node{Chunk: n.Chunk})
	own.Needs, own.Required, own.Changed = settled.context.Needs, settled.context.Required, settled.context.Changed
	return nil, own
}
