// Package engine runs compiled states. It plans each just before its turn, and
// then runs the plan's steps or, in a preview, only reports them. It touches what those
// steps and the states' conditions do.
package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// Report is how a run went.
type Report struct {
	// Results maps each state's tag to its result, in Salt's shape.
	Results           *value.Dict
	Failed, Previewed bool
	// Halted is why states were left unrun, other than failhard.
	Halted error
	// Paused is set if that is a reboot, after which Resume goes on.
	Paused      *Paused
	OrderReboot func(ctx context.Context) error
}

// options are the settings that bear on a run.
type options struct {
	Test     bool `setting:"test"`
	Failhard bool `setting:"failhard"`
	// MaxParallel is the most commands that run at once by `parallel`. 0 is no limit.
	MaxParallel int `setting:"state_max_parallel"`
}

type run struct {
	Report
	options
	overlap
	host    *host.Host
	nodes   []*compile.Node
	lows    []*value.Dict
	results map[*compile.Node]*result
	// begun has the states whose turn has come. One that is waiting has no result yet.
	begun map[*compile.Node]bool
	// planned holds the previews that the prereqs of the current state have asked for, and everPlanned those that
	// still hold: no state has failed since, and none has made changes but those in the layers.
	planned, everPlanned map[*compile.Node]*result

	// alike is by compile.Node.Alike.
	alike map[*compile.Node]*settledNeeds

	anyPending bool
	failedHard bool
	canPause   bool
	// reviewing is set for the run that makes a saved plan, or is held to one.
	reviewing *Reviewing
	schedule  schedule
}

// Run applies the wanted states and what they need; all is every state of the tree.
// Under the host's `test` option, or within a probe, it changes nothing.
func Run(ctx context.Context, h *host.Host, all, wanted []*compile.Node) Report {
	return newRun(h, all).all(ctx, wanted)
}

func (r *run) all(ctx context.Context, wanted []*compile.Node) Report {
	r.Test = r.Test || phaseOf(ctx) == probing
	if InState(ctx) {
		caller := state.Current(ctx)
		r.anyPending = caller.EarlierPending
		defer func() { caller.EarlierPending = r.anyPending }()
	}
	r.schedule.wanted = wanted
	r.expectFiles(ctx)
	defer r.host.Files.OnMiss(nil)
	if r.isDescribed() {
		r.describeInputs(ctx)
	}
	for _, n := range wanted {
		r.visit(ctx, n)
	}
	r.finishAll()
	r.concludeDoneAhead(ctx)
	if r.Paused == nil {
		r.notifyListeners(ctx)
		r.finishAll()
	}
	r.Failed, r.Previewed = r.Failed || r.Halted != nil, r.Test
	if r.isDescribed() {
		r.reviewing.Complete = !r.halted(ctx)
	}
	return r.Report
}

func newRun(h *host.Host, nodes []*compile.Node) *run {
	r := &run{
		Report: Report{Results: value.NewDict()}, options: bind.Settings[options](h.Opts), host: h,
		alike: map[*compile.Node]*settledNeeds{},
		nodes: nodes, results: map[*compile.Node]*result{}, begun: map[*compile.Node]bool{}, everPlanned: map[*compile.Node]*result{},
	}
	for _, n := range nodes {
		r.lows = append(r.lows, n.Low)
	}
	return r
}

func (r *run) halted(ctx context.Context) bool {
	if r.Halted == nil {
		r.Halted = r.host.Halted(ctx)
	}
	return r.Halted != nil
}

func (r *run) visit(ctx context.Context, n *compile.Node) {
	if r.results[n] != nil || r.begun[n] || r.failedHard || r.halted(ctx) {
		return
	}
	var before []*compile.Node
	if r.alike[n.Alike] == nil {
		before = n.Before()
	}
	for _, other := range before {
		r.visit(ctx, other)
	}
	r.makeWay(n, before)
	if r.failedHard || r.halted(ctx) {
		return
	}
	started := time.Now()
	r.begun[n] = true
	r.planned = map[*compile.Node]*result{n: {status: pending}} // For a prereq that also requires this state.
	r.takeTurn(n, func(stepAside func(state.Waiting)) *result {
		return r.evaluate(ctx, n, r.Test, false, stepAside)
	}, func(res *result) {
		if r.Paused != nil && !res.overtook.hasNumber {
			r.finishAll()
			r.pauseAt(n, res, started)
			return
		}
		r.conclude(ctx, n, res, started)
	})
}

// conclude records how a state went.
func (r *run) conclude(ctx context.Context, n *compile.Node, res *result, started time.Time) {
	r.addDoneAhead(n, res)
	r.results[n] = res
	changedAside := res.changed() && !r.Test && len(n.Needs["prereq"])+len(n.Needs["prerequired"]) == 0
	if len(r.everPlanned) > 0 && (res.status == failed || changedAside) {
		r.everPlanned = map[*compile.Node]*result{}
	}
	parts := res.takeParts(n.Chunk)
	r.recordOwn(ctx, n, n.Shown(), res, started)
	for _, part := range parts {
		for r.Results.Has(part.chunk.Tag()) {
			part.chunk.ID += "*" // It must not take the place of another's result.
		}
		r.recordOwn(ctx, n, part.chunk, part.result, time.Now())
	}
	r.failedHard = r.failedHard || res.status == failed && !r.Test && r.failsHard(n)
}

// evaluate decides from a state's requisites whether it runs, and runs it. An
// early evaluation is the preview that a prereq asks for.
func (r *run) evaluate(ctx context.Context, n *compile.Node, preview, early bool, stepAside func(state.Waiting)) *result {
	verdict, stateContext := r.weighNeeds(ctx, n, early)
	if verdict != nil {
		return verdict
	}
	t := turn{run: r, chunk: n.Chunk, preview: preview, context: stateContext}
	// What a state lacks now, the one that has it as a prereq may yet provide.
	t.context.EarlierPending = r.anyPending || early
	t.context.StepAside = stepAside
	if !early {
		r.reportStart(n.Shown())
	}
	t.parallel = r.isParallel(n)
	res := t.take(ctx, false)
	// As in Salt, a state that has made changes of its own does not react as well.
	settled := res.status == failed || res.skipWatch || res.changed() && !res.stillWatch
	if len(t.context.Changed) == 0 || settled {
		return res
	}
	declaration, _ := Lookup(ctx, r.host, n.Chunk) // Without one it has not succeeded.
	if _, watches := declaration.(host.Watcher); !watches {
		return res
	}
	reaction := t.take(ctx, true)
	if res.changed() {
		reaction.prepend(res)
	}
	return reaction
}

func (r *run) reportStart(shown compile.Chunk) {
	r.host.Report(wire.Event{Started: shown.ID, Function: shown.FullName()}, false)
}

func (r *run) contextOf(n *compile.Node) *state.Context {
	c := &state.Context{
		ID: n.ID, SLS: n.SLS, Saltenv: r.saltenvOf(n.Chunk), Low: n.Low, All: r.lows, Results: r.Results,
		EarlierPending: r.anyPending, CanPause: r.canPause,
	}
	for _, kind := range []string{"require", "require_any", "watch", "watch_any"} {
		for _, other := range n.Needs[kind] {
			if c.Needs == nil {
				c.Needs = map[string][]*value.Dict{}
			}
			c.Needs[kind] = append(c.Needs[kind], other.Low)
			c.Required = append(c.Required, other.Low)
			if strings.HasPrefix(kind, "watch") && hasChanged(cmp.Or(r.results[other], r.planned[other])) {
				c.Changed = append(c.Changed, other.Low)
			}
		}
	}
	return c
}

func (r *run) saltenvOf(c compile.Chunk) string {
	if saltenv := c.Low.StringAt("saltenv"); saltenv != "" {
		return saltenv
	}
	return r.host.Saltenv(c.Low.StringAt("__env__"))
}

// notifyListeners runs, once each and after all else, the states that listen to one that changed.
// As in Salt, changes count even if that state then failed: the next run may not find them again.
func (r *run) notifyListeners(ctx context.Context) {
	for _, n := range r.nodes {
		r.reportUnmatchedListen(n)
		var changed []*value.Dict
		for _, other := range n.Needs["listen"] {
			if res := r.results[other]; res != nil && res.changed() && !res.skipReq {
				changed = append(changed, other.Low)
			}
		}
		if len(changed) > 0 {
			r.notify(ctx, n, changed)
		}
	}
}

func (r *run) notify(ctx context.Context, n *compile.Node, changed []*value.Dict) {
	r.makeWay(n, slices.Concat(n.Before(), n.Needs["listen"]))
	if r.halted(ctx) {
		return
	}
	started := time.Now()
	t := turn{run: r, chunk: n.Chunk, preview: r.Test, parallel: r.isParallel(n), context: r.contextOf(&compile.Node{Chunk: n.Chunk})}
	t.context.Changed = changed
	listener := n.Shown()
	listener.ID, listener.Function = "listener_"+listener.ID, "mod_watch"
	r.reportStart(listener)
	r.takeTurn(n, func(stepAside func(state.Waiting)) *result {
		t.context.StepAside = stepAside
		return t.take(ctx, true)
	}, func(res *result) { r.recordOwn(ctx, n, listener, res, started) })
}

// reportUnmatchedListen adds a failure of its own, under Salt's tag, for a listen that names nothing.
// A listen_in fails only when it had something to tell.
func (r *run) reportUnmatchedListen(n *compile.Node) {
	own := r.results[n]
	if own == nil {
		return
	}
	for _, u := range n.Unheard {
		if u.Kind == "id" || u.Argument == "listen_in" && !own.changed() {
			r.host.Logf(slog.LevelWarn, "%v", u.Err)
			continue
		}
		c := compile.Chunk{Low: n.Low, Module: "Listen_Error", Function: "Listen_Error", ID: "listen_" + u.Name, Name: "listen_" + u.Kind}
		res := failure(fmt.Errorf("Referenced state %s: %s does not exist", u.Kind, u.Name))
		res.warnings = []string{whereIs(u)}
		r.record(c, res, time.Now())
	}
}

// record adds a result under c, which is the state as it may be shown, and returns its tag.
func (r *run) record(c compile.Chunk, res *result, started time.Time) string {
	shown := res
	if c.NoLog() {
		shown = res.hidden()
		// The states of one `names` differ only in what is hidden.
		for r.Results.Has(c.Tag()) {
			c.Name += "*"
		}
	}
	number := r.nextNumber()
	if res.overtook.hasNumber {
		number = res.overtook.number
	}
	data := shown.data(c, number, started)
	host.Shared[budget](r.host).fit(data)
	r.Results.Set(c.Tag(), data)
	r.Failed = r.Failed || res.status == failed
	r.anyPending = r.anyPending || res.willAct()
	// What changed the host is sent at once, so that it is known even if the executor is killed next.
	r.host.Report(wire.Event{Finished: &wire.StateResult{Tag: c.Tag(), Result: data}}, res.changed() && !r.Test)
	return c.Tag()
}
