package python

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/engine"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// resultKeys are what every state returns.
var resultKeys = []string{"name", "result", "changes", "comment"}

// ownState declares a state. Its plan is to run it: in a preview too, where it must heed __opts__['test'] itself.
type ownState struct {
	Keywords *value.Dict `arg:"**kwargs"`
	target   *callable
}

// watchingState is an ownState whose module has a mod_watch, or that replaces a built-in state which has one.
type watchingState struct{ ownState }

// State implements host.Python.
func (r *Runtime) State(ctx context.Context, name string) (host.State, error) {
	target, err := r.findAndKeep(ctx, wire.PluginStates, name)
	if target == nil {
		if r.host.States[name] != nil {
			r.warnOfOverrides(name)
		}
		return nil, err
	}
	_, builtInWatches := r.host.States[name].(host.Watcher)
	if s := (ownState{target: target}); builtInWatches || s.hasModWatch() {
		return watchingState{s}, nil
	}
	return ownState{target: target}, nil
}

// warnOfOverrides is for a built-in state. In Salt it would call the tree's version of its module's functions.
func (r *Runtime) warnOfOverrides(state string) {
	module, _, _ := strings.Cut(state, ".")
	for _, p := range r.host.Job.Python.Plugins {
		if p.Kind != wire.PluginModules || !slices.Contains(p.Modules, module) {
			continue
		}
		if i := slices.IndexFunc(p.Functions, func(f string) bool { return r.host.Functions[module+"."+f] != nil }); i >= 0 {
			r.host.WarnOnce(fmt.Sprintf("%s overrides %s.%s for templates, the command line and Python, but the built-in %[2]s states do not call it",
				p.Origin, module, p.Functions[i]))
		}
	}
}

func (s ownState) modWatch() string {
	module, _, _ := strings.Cut(s.target.name, ".")
	return module + ".mod_watch"
}

func (s ownState) hasModWatch() bool {
	return slices.Contains(s.target.runtime.loaded[s.target.plugin.Path], s.modWatch())
}

// Origin names the file, for a check, which cannot judge such a state.
func (s ownState) Origin() string { return s.target.plugin.Origin }

func (s ownState) Plan(ctx context.Context, _ *host.Host) (state.Plan, error) {
	return s.target.plan(state.Current(ctx).Low, s.Keywords), nil
}

func (s watchingState) OnWatch(ctx context.Context, h *host.Host) (state.Plan, error) {
	current := state.Current(ctx)
	if _, err := s.target.runtime.load(ctx, s.target.plugin); err != nil {
		return state.Plan{}, err
	}
	if !s.hasModWatch() {
		bound, err := engine.Bind(h.States[s.target.name], compile.NewChunk(current.Low, fault.Place{}), s.Keywords)
		if err != nil {
			return state.Plan{}, err
		}
		return bound.State.(host.Watcher).OnWatch(ctx, h)
	}
	watcher, err := s.target.runtime.describe(ctx, s.target.plugin, s.modWatch())
	if err != nil {
		return state.Plan{}, err
	}
	added := value.DictOf("sfun", current.Low.At("fun"), "__reqs__", watched(current))
	low, keywords := current.Low.Copy(), s.Keywords.Copy()
	low.Update(added)
	low.Set("fun", "mod_watch")
	for name, v := range added.All() {
		if watcher.takes(value.Str(name)) {
			keywords.Set(name, v)
		}
	}
	return watcher.plan(low, keywords), nil
}

// watched is Salt's __reqs__: the states that each requisite names.
func watched(current *state.Context) *value.Dict {
	requisites := value.DictOf("require", value.NewList(), "watch", value.NewList())
	for kind, lows := range current.Needs {
		requisites.Set(kind, lows)
	}
	return requisites
}

func (c *callable) plan(low, keywords *value.Dict) state.Plan {
	// **kwargs gets none of the arguments that every state takes, but a function may ask for one by name.
	keywords = keywords.Copy()
	for name, v := range low.All() {
		if !keywords.Has(name) && c.declares(value.Str(name)) {
			keywords.Set(name, v)
		}
	}
	run := func(ctx context.Context) (state.Outcome, error) {
		returned, err := c.ask(ctx, "state", "kwargs", keywords, "low", low, "saltenv", state.Current(ctx).Saltenv)
		if err != nil {
			return state.Outcome{}, fmt.Errorf("An exception occurred in this state: %w", err)
		}
		if problem := malformed(returned); problem != nil {
			return state.Outcome{Changes: value.AsDict(returned).DictAt("changes")}, placed(problem, c.place())
		}
		return outcomeOf(value.AsDict(returned))
	}
	preview := func(ctx context.Context) (state.Outcome, error) {
		defer inPreview(c.runtime.host)()
		return run(ctx)
	}
	return state.Plan{Steps: []state.Step{{Run: run}}, Probe: &state.Step{Run: preview}}
}

// inPreview sets the option test, which the preview for a prereq leaves alone.
func inPreview(h *host.Host) (leave func()) {
	type options struct {
		Test bool `setting:"test"`
	}
	if bind.Settings[options](h.Opts).Test {
		return func() {}
	}
	return h.Enter(host.Scope{Test: bind.Some(true)})
}

func malformed(returned value.Value) error {
	d, isDict := returned.(*value.Dict)
	if !isDict {
		return fmt.Errorf("Malformed state return. Data must be a dictionary type, not %s.", value.TypeName(returned))
	}
	if missing := slices.DeleteFunc(slices.Clone(resultKeys), func(key string) bool { return d.Has(key) }); len(missing) > 0 {
		return fmt.Errorf("The following keys were not present in the state return: %s.", strings.Join(missing, ", "))
	}
	if d.DictAt("changes") == nil {
		return fmt.Errorf("'Changes' should be a dictionary, not %s.", value.TypeName(d.At("changes")))
	}
	for _, part := range value.OneOrMany(d.At("sub_state_run")) {
		if err := malformed(part); err != nil {
			return fmt.Errorf("sub_state_run: %w", err)
		}
	}
	return nil
}

func outcomeOf(returned *value.Dict) (state.Outcome, error) {
	failed := func(d *value.Dict) bool { return d.At("result") != nil && !value.Truth(d.At("result")) }
	comment := func(d *value.Dict) string { return strings.Join(value.Strings(value.OneOrMany(d.At("comment"))), "\n") }
	outcome := state.Outcome{Changes: returned.DictAt("changes"), Pending: returned.At("result") == nil, Own: returned.Copy()}
	if failed(returned) {
		return outcome, errors.New(comment(returned))
	}
	outcome.Comment = comment(returned)
	for _, part := range value.OneOrMany(returned.At("sub_state_run")) {
		if d := value.AsDict(part); failed(d) {
			return outcome, fmt.Errorf("%s failed: %s", value.Str(d.At("name")), comment(d))
		}
	}
	return outcome, nil
}

// callState runs a built-in state for __states__. It returns None if there is none.
func (r *Runtime) callState(ctx context.Context, name string, keywords *value.Dict, test bool) value.Value {
	if r.host.States[name] == nil {
		return nil
	}
	if test {
		defer inPreview(r.host)()
	}
	full, result := engine.Call(ctx, r.host, name, keywords), value.NewDict()
	for key, v := range full.All() {
		if key == "warnings" || slices.Contains(resultKeys, value.Str(key)) {
			result.Set(key, v)
		}
	}
	return result
}
