// Package state is how a state function is written. A state only plans: it
// reads the host and returns steps. The engine runs the steps or, in a preview,
// only reports them. A state never learns which, so none can forget to check.
package state

import (
	"context"
	"fmt"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
)

// State is a state function: a struct whose tagged fields are its arguments
// (see package bind). It is given a global argument, such as runas or check_cmd,
// only if it declares it, and a check_cmd that it declares is its own to run.
type State interface {
	// Plan may query, refresh an index and download to the cache. It changes
	// nothing that is managed. Its error fails the state, and is the comment;
	// see package missing for the errors that a preview forgives.
	Plan(ctx context.Context, h *host.Host) (Plan, error)
}

// Watcher is a State that reacts to watch and listen. OnWatch is planned when a
// watched state has changed and this one has not.
type Watcher interface {
	OnWatch(ctx context.Context, h *host.Host) (Plan, error)
}

// Prefetcher is a State that knows better than the engine which salt:// files it
// will need, and says so with the Want methods of h.Files. By default, each
// salt:// file in a state's arguments is wanted unless the cache has it.
type Prefetcher interface {
	Prefetch(ctx context.Context, h *host.Host)
}

// Table maps names such as "file.managed" to their declarations.
type Table map[string]State

// TableOf returns the job's states.
func TableOf(h *host.Host) *Table { return host.Shared[Table](h) }

// Plan is what a state would do. Without steps, the host is as it should be.
type Plan struct {
	Steps []Step
	// Comment is the state's comment when the steps give none, or there are none.
	Comment  string
	Warnings []string
	// Probe, if set, is a step that the user wrote for previews and that a
	// preview runs instead of reporting Steps. It is pending if it has changes.
	Probe *Step
	// Observes says that the steps only look, as a health check does. A preview
	// cannot tell how they will end, but they are no change that is pending.
	Observes bool
	// StillWatch has OnWatch run even after these steps made changes.
	StillWatch bool
}

// Outcome is changes and a comment. Those of a state's steps are merged: the
// comments line by line, and the changes key by key.
type Outcome struct {
	Changes *value.Dict
	Comment string
}

// Step is one action.
type Step struct {
	// Predicted is what a preview reports.
	Predicted Outcome
	// Run acts, and returns what it really changed, also when it fails.
	// Its error fails the state, and no later step runs.
	Run func(ctx context.Context) (Outcome, error)
}

// Unchanged is the plan of a state that has nothing to do.
func Unchanged(format string, args ...any) (Plan, error) {
	return Plan{Comment: fmt.Sprintf(format, args...)}, nil
}

// Do is the plan of a state that has steps.
func Do(steps ...Step) (Plan, error) { return Plan{Steps: steps}, nil }

// Action is a step whose changes are known in advance. would and did are its
// comments in a preview and after it has run.
func Action(changes *value.Dict, would, did string, act func(ctx context.Context) error) Step {
	return Step{
		Predicted: Outcome{changes, would},
		Run: func(ctx context.Context) (Outcome, error) {
			if err := act(ctx); err != nil {
				return Outcome{}, err
			}
			return Outcome{changes, did}, nil
		},
	}
}

// Context is a state's place in its run. States appear as Salt's low data:
// dicts with state, fun, name, __id__, __sls__, __env__ and the arguments.
// None of it may be changed.
type Context struct {
	ID, SLS, Saltenv string
	Low              *value.Dict
	// All is every state of the run, in order.
	All []*value.Dict
	// Required is the states that this one requires or watches, and Changed the
	// watched ones that have changed.
	Required, Changed []*value.Dict
	// EarlierPending says that, in a preview, an earlier state has yet to make
	// its changes, so the host is not as this state will find it.
	EarlierPending bool
}

type contextKey struct{}

// With returns ctx for planning and running the state that c describes.
func With(ctx context.Context, c *Context) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// Current returns the state being planned or run.
func Current(ctx context.Context) *Context {
	if c, ok := ctx.Value(contextKey{}).(*Context); ok {
		return c
	}
	return &Context{Saltenv: "base"}
}

// Apply plans a state and runs its steps, for an execution function that does
// what the state does. It returns the changes, also when a step fails.
func Apply(ctx context.Context, h *host.Host, s State) (*value.Dict, error) {
	changes := value.NewDict()
	plan, err := s.Plan(ctx, h)
	for i := 0; i < len(plan.Steps) && err == nil; i++ {
		var outcome Outcome
		outcome, err = plan.Steps[i].Run(ctx)
		changes.Update(outcome.Changes)
		h.NextEpoch()
	}
	return changes, err
}
