// Package state is what a state function returns: a plan. A state only reads the
// host and returns steps. The engine runs the steps or, in a preview, only reports
// them. A state never learns which, so none can forget to check. The package touches nothing.
package state

import (
	"context"
	"fmt"
	"time"

	"pinch/internal/lang/value"
)

// Plan is what a state would do. Without steps, the host is as it should be.
type Plan struct {
	Steps []Step
	// Comment is the state's comment when the steps give none, or there are none.
	Comment  string
	Warnings []string
	// Probe, if set, is a step that the user wrote for previews and that a
	// preview runs instead of reporting Steps. It is pending if it has changes, or says so.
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
	// Pending is how a Probe says that there is something to do, though it cannot tell what.
	Pending bool
	// Own is set by a step that is a whole state of its own, as one in Python is. Pending alone then
	// says whether the result is None, in a run too, and the keys of Own are added to the result.
	Own *value.Dict
}

// Step is one action.
type Step struct {
	// Predicted is what a preview reports.
	Predicted Outcome
	// Run acts, and returns what it really changed, also when it fails.
	// Its error fails the state, and no later step runs.
	Run func(ctx context.Context) (Outcome, error)
	// Unshown, if set, tells a saved plan what Predicted hides or sums up.
	Unshown func(ctx context.Context) Unshown
}

// Unshown is what a step depends on, beyond its prediction.
type Unshown struct {
	Files []Rewrite
	// Facts are the other things that it would replace, such as a file's mode or a user's shell.
	Facts []string
}

// Rewrite is a file or folder that a step writes or removes. New stands for what it will hold, if that is known.
type Rewrite struct{ Path, New string }

// Rewrites is Step.Unshown for a step that writes one file or folder.
func Rewrites(path, content string) func(context.Context) Unshown {
	return func(context.Context) Unshown { return Unshown{Files: []Rewrite{{path, content}}} }
}

// Replaces is Step.Unshown for a step that replaces these facts.
func Replaces(facts ...string) func(context.Context) Unshown {
	return func(context.Context) Unshown { return Unshown{Facts: facts} }
}

// Add merges what a step does not show into u.
func (u *Unshown) Add(ctx context.Context, step Step) {
	if step.Unshown != nil {
		more := step.Unshown(ctx)
		u.Files, u.Facts = append(u.Files, more.Files...), append(u.Facts, more.Facts...)
	}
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
		Predicted: Outcome{Changes: changes, Comment: would},
		Run: func(ctx context.Context) (Outcome, error) {
			if err := act(ctx); err != nil {
				return Outcome{}, err
			}
			return Outcome{Changes: changes, Comment: did}, nil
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
	// Results has the result of each state that has run, under its tag.
	Results *value.Dict
	// Required is the states that this one requires or watches, and Changed the
	// watched ones that have changed.
	Required, Changed []*value.Dict
	// Needs is Required, by the requisite that names them.
	Needs map[string][]*value.Dict
	// EarlierPending says that, in a preview, an earlier state has yet to make
	// its changes, so the host is not as this state will find it.
	EarlierPending bool
	// CanPause says that the state is one of the job's own run, and of none that a state or a template has started.
	CanPause bool
	// StepAside is set if the run can go on while this state waits. See Wait.
	StepAside func(Waiting)
}

// Pause is the error of a step that asks for a reboot, where Context.CanPause allows that.
// The run stops, and goes on once the host is back.
type Pause struct {
	Reboot
	// Order has the host go down when this process has ended. It is called once the run is safe with the controller.
	Order func(ctx context.Context) error
}

// Reboot is what a Pause waits for.
type Reboot struct {
	BootID  string
	Timeout time.Duration
	// Done is the step's outcome, if the host comes back.
	Done Outcome
}

func (*Pause) Error() string { return "the host is rebooting" }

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

// Change is how a state's changes show one value before and after.
func Change(old, now value.Value) *value.Dict { return value.DictOf("old", old, "new", now) }
