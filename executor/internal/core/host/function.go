package host

import (
	"context"
	"fmt"
	"strings"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// maxCallDepth bounds functions that call functions, as a template that renders itself does.
const maxCallDepth = 40

// Function is an execution function: a struct whose tagged fields are its
// arguments (see package bind). The result goes through value.From.
type Function interface {
	Run(ctx context.Context, h *Host) (value.Value, error)
}

// Functions maps names such as "cp.get_file" to their declarations.
type Functions map[string]Function

// Pure is embedded in a declaration to say that its answer comes from its arguments, grains,
// pillar, opts and the tree, and that it leaves the machine alone. A check runs only such
// functions. One that is pure for some arguments only has an IsPure of its own instead.
type Pure struct{ _ bind.Incomparable }

// IsPure is asked once the arguments are bound.
func (Pure) IsPure() bool { return true }

type purity interface{ IsPure() bool }

// Outcome is what a call gave. A function returns an *Outcome as its value when
// there is more to say than the value: to a template or another function it is
// just Value, as in Salt, but a direct call exits non-zero with Reason.
type Outcome struct {
	Value     value.Value
	Retcode   int
	Reason    string
	Outputter string
	// Previewed is set by a state run that only previewed, and Reboot by one that has only paused.
	Previewed bool
	Reboot    *wire.Reboot
}

// Unsuccessful returns v, which is what Salt returns when this goes wrong, together with the reason.
func Unsuccessful(v value.Value, reason error) (value.Value, error) {
	return &Outcome{Value: v, Retcode: 1, Reason: reason.Error()}, nil
}

// Call runs a function and returns its value.
func (h *Host) Call(ctx context.Context, name string, args value.Args) (value.Value, error) {
	outcome, err := h.Invoke(ctx, name, args)
	return outcome.Value, err
}

// A frame is one call of a function.
type frame struct {
	depth int
	// direct marks the job itself, and not a call by a template, a state or another function.
	direct bool
	// onlyAsks marks a call whose caller vouches that it changes nothing.
	onlyAsks bool
	// shown marks a call whose value becomes a state's result.
	shown      bool
	fromPython bool
}

// Invoke is Call for a caller that judges whether the function succeeded.
func (h *Host) Invoke(ctx context.Context, name string, args value.Args) (Outcome, error) {
	return h.invoke(ctx, frame{}, name, args)
}

// InvokeJob is Invoke for the function that the user asked for.
func (h *Host) InvokeJob(ctx context.Context, name string, args value.Args) (Outcome, error) {
	return h.invoke(ctx, frame{direct: true}, name, args)
}

// InvokeShown is Invoke for a function that a state runs in order to show what it gives.
func (h *Host) InvokeShown(ctx context.Context, name string, args value.Args) (Outcome, error) {
	return h.invoke(ctx, frame{shown: true}, name, args)
}

// Ask is Invoke for a condition of a state. Those run in previews too, so they are taken to change nothing.
func (h *Host) Ask(ctx context.Context, name string, args value.Args) (Outcome, error) {
	return h.invoke(ctx, frame{onlyAsks: true}, name, args)
}

func (h *Host) invoke(ctx context.Context, call frame, name string, args value.Args) (Outcome, error) {
	declaration, err := h.FindFunction(ctx, name)
	if err != nil {
		return Outcome{}, err
	}
	return h.run(ctx, call, name, declaration, args)
}

// InvokeBuiltIn is Invoke for Python, which calls its own functions by itself, and may want the one that it has replaced.
func (h *Host) InvokeBuiltIn(ctx context.Context, name string, declaration Function, args value.Args) (Outcome, error) {
	return h.run(ctx, frame{fromPython: true}, name, declaration, args)
}

func (h *Host) run(ctx context.Context, call frame, name string, declaration Function, args value.Args) (Outcome, error) {
	refusal := h.Reach(name)
	if _, mayBePure := declaration.(purity); refusal != nil && !mayBePure {
		return Outcome{}, refusal
	}
	function, err := h.bind(call, name, declaration, args)
	if err != nil {
		return Outcome{}, fmt.Errorf("%s: %w", name, err)
	}
	declared, mayBePure := function.(purity)
	pure := mayBePure && declared.IsPure()
	if refusal != nil && !pure {
		return Outcome{}, refusal
	}
	caller := h.call
	call.depth = caller.depth + 1
	if call.depth > maxCallDepth {
		return Outcome{}, fmt.Errorf("%s: functions call each other more than the limit of %d deep", name, maxCallDepth)
	}
	h.call = call
	defer func() { h.call = caller }()
	if !pure && !call.onlyAsks {
		defer h.MachineMayHaveChanged()
	}
	v, err := function.Run(ctx, h)
	if err != nil {
		return Outcome{}, err
	}
	outcome, ok := v.(*Outcome)
	if !ok {
		outcome = &Outcome{Value: v}
	}
	outcome.Value = value.From(outcome.Value)
	return *outcome, nil
}

// bind is strict with the job itself: a keyword that was typed wrong may be the one that made it safe.
func (h *Host) bind(call frame, name string, declaration Function, args value.Args) (Function, error) {
	if !call.direct {
		return h.BindCall(name, declaration, args)
	}
	for _, keyword := range []string{"test", "Test", "TEST", "dry_run", "dryrun", "no_log"} {
		text, isText := args.Keywords.At(keyword).(string)
		if isText && strings.TrimSpace(text) == "" {
			return nil, fmt.Errorf("argument '%s' is empty; write %[1]s=True or %[1]s=False", keyword)
		}
	}
	return bind.Strict(declaration, args)
}

// CalledDirectly reports whether the running function is the job itself, and
// not one that a template, a state or another function called.
func (h *Host) CalledDirectly() bool { return h.call.direct }

// CalledToShow reports whether InvokeShown called the running function.
func (h *Host) CalledToShow() bool { return h.call.shown }

// CalledFromPython reports whether Python called the running function.
func (h *Host) CalledFromPython() bool { return h.call.fromPython }
