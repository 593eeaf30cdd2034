package host

import (
	"context"
	"fmt"

	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// State is a state function: a struct whose tagged fields are its arguments
// (see package bind). It is given a global argument, such as runas or check_cmd,
// only if it declares it, and a check_cmd that it declares is its own to run.
type State interface {
	// Plan may query, refresh an index and download to the cache. It changes
	// nothing that is managed. Its error fails the state, and is the comment;
	// see fault.Missing for the errors that a preview forgives.
	Plan(ctx context.Context, h *Host) (state.Plan, error)
}

// Watcher is a State that reacts to watch and listen. OnWatch is planned when a
// watched state has changed and this one has not.
type Watcher interface {
	OnWatch(ctx context.Context, h *Host) (state.Plan, error)
}

// Prefetcher is a State that knows better than the engine which salt:// files it
// will need, and says so with the Want methods of h.Files. By default, each
// salt:// file in a state's arguments is wanted unless the cache has it.
type Prefetcher interface {
	Prefetch(ctx context.Context, h *Host)
}

// States maps names such as "file.managed" to their declarations.
type States map[string]State

// RunStep runs a step, unless the job has halted. Every step is run through it.
func (h *Host) RunStep(ctx context.Context, step state.Step) (state.Outcome, error) {
	link, isRemote := h.Controller.(*wire.Link)
	if isRemote {
		link.AwaitController(ctx)
	}
	if err := h.Halted(ctx); err != nil {
		return state.Outcome{}, fmt.Errorf("stopped before it was done: %w", err)
	}
	// The step may cut the connection, and the controller is to know which state did.
	if isRemote {
		link.Flush()
	}
	defer h.MachineMayHaveChanged()
	return step.Run(ctx)
}

// Apply plans a state and runs its steps, for an execution function that does
// what the state does. It returns the changes, also when a step fails.
// It always acts; engine.Call is the way to a state that heeds a preview.
func (h *Host) Apply(ctx context.Context, s State) (*value.Dict, error) {
	changes := value.NewDict()
	plan, err := s.Plan(ctx, h)
	if err != nil {
		return changes, err
	}
	for _, step := range plan.Steps {
		outcome, err := h.RunStep(ctx, step)
		changes.Update(outcome.Changes)
		if err != nil {
			return changes, err
		}
	}
	return changes, nil
}
