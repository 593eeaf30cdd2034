package engine

import (
	"context"
	"strings"
	"time"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// A phase is the part of its turn that a state is in.
type phase int

const (
	outside  phase = iota // No state is running.
	planning              // Its conditions, or its Plan.
	probing               // Its Probe, in a preview.
	acting                // One of its steps, in a real run.
)

type phaseKey struct{}

func inPhase(ctx context.Context, p phase) context.Context {
	return context.WithValue(ctx, phaseKey{}, p)
}

func phaseOf(ctx context.Context) phase {
	p, _ := ctx.Value(phaseKey{}).(phase)
	return p
}

// InState reports whether a state is being planned or run.
func InState(ctx context.Context) bool { return phaseOf(ctx) != outside }

// Call runs the built-in state with a name such as "file.managed", and returns its result in Salt's shape.
//
// Within another state it acts only from a step of a real run, and is a preview from anywhere
// else, so the caller need not know which it is in. Outside a state the `test` option decides.
// Requisites among the arguments are left out, since they are the calling state's.
func Call(ctx context.Context, h *host.Host, name string, args *value.Dict) *value.Dict {
	started, caller := time.Now(), state.Current(ctx)
	module, function, _ := strings.Cut(name, ".")
	low := args.Copy()
	low.Update(value.DictOf("state", module, "fun", function, "__id__", args.At("name"), "__sls__", caller.SLS, "__env__", caller.Saltenv))
	n := &compile.Node{Chunk: compile.NewChunk(low, fault.Place{})}

	r := newRun(h, []*compile.Node{n})
	if p := phaseOf(ctx); p != outside {
		r.Test, r.anyPending = r.Test || p != acting, caller.EarlierPending
	}
	res := turn{run: r, chunk: n.Chunk, preview: r.Test, context: r.contextOf(n), builtIn: h.States[name]}.take(ctx, false)
	// To what the caller asks next, this is an earlier state that is still to run.
	caller.EarlierPending = caller.EarlierPending || res.willAct()
	return res.data(n.Chunk, 0, started)
}
