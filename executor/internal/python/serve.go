package python

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/python/library"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/match"
)

// serve does what Python asks for while it carries out a request.
func (r *Runtime) serve(ctx context.Context, operation string, a *value.Dict) (value.Value, error) {
	kind, name := a.StringAt("kind"), a.StringAt("name")
	switch operation {
	case "resolve":
		return r.resolve(ctx, kind, name)
	case "names":
		return r.allNames(ctx, kind)
	case "call":
		return r.callBuiltIn(ctx, kind, name, value.Args{Positional: value.OneOrMany(a.At("args")), Keywords: a.DictAt("kwargs")})
	case "state":
		r.host.MachineMayHaveChanged()
		return r.callState(ctx, name, a.DictAt("kwargs"), value.Truth(a.At("test"))), nil
	case "fetch":
		return r.fetch(ctx, name)
	case "render":
		return r.renderBuiltIn(ctx, a)
	case "match":
		return matches(kind, a)
	case wire.AskImport, wire.AskFolder:
		return r.copyFromPath(ctx, operation+" "+name)
	}
	return nil, fmt.Errorf("pinch has no operation %q", operation)
}

// resolve says who has a name: a plug-in, Go, or nobody and why.
func (r *Runtime) resolve(ctx context.Context, kind, name string) (value.Value, error) {
	found, err := r.findAndKeep(ctx, kind, name)
	switch {
	case isBroken(err):
		return nil, err
	case found != nil && r.process != nil:
		return value.DictOf("plugin", r.process.reference(found.plugin)), nil
	case r.isBuiltIn(kind, name):
		return value.NewDict(), nil
	case kind == wire.PluginModules:
		_, err = r.host.FindFunction(ctx, name)
	case kind == wire.PluginStates:
		_, err = r.host.FindState(ctx, name, func() string { return fmt.Sprintf("State '%s' was not found", name) })
	default:
		err = notAvailable(name, err)
	}
	return value.DictOf("why", fmt.Sprint(err)), nil
}

func (r *Runtime) table(kind string) host.Functions {
	switch kind {
	case wire.PluginModules:
		return r.host.Functions
	case wire.PluginRunners:
		return r.Runners
	case "library":
		return library.Functions
	}
	return nil
}

func (r *Runtime) allNames(ctx context.Context, kind string) (value.Value, error) {
	own, err := r.List(ctx, kind, func(string) bool { return true })
	names := slices.AppendSeq(slices.Collect(maps.Keys(own)), maps.Keys(r.table(kind)))
	if kind == wire.PluginStates {
		names = slices.AppendSeq(names, maps.Keys(r.host.States))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// callBuiltIn returns the value and the arguments that were changed in place, or None if there is no such function.
func (r *Runtime) callBuiltIn(ctx context.Context, kind, name string, args value.Args) (value.Value, error) {
	declaration := r.table(kind)[name]
	if declaration == nil {
		return nil, nil
	}
	given := args.Keywords.Copy()
	for i, v := range args.Positional {
		given.Set(i, v)
	}
	before := value.DeepCopy(given)
	r.host.MachineMayHaveChanged() // By what Python has done so far.
	outcome, err := r.host.InvokeBuiltIn(ctx, name, declaration, args)
	changed := value.NewDict()
	for key, v := range given.All() {
		if !value.Equal(v, before.At(key)) {
			changed.Set(key, v)
		}
	}
	return value.DictOf("value", outcome.Value, "changed", changed), err
}

func (r *Runtime) fetch(ctx context.Context, name string) (value.Value, error) {
	told := &r.process.told
	switch name {
	case "pillar":
		pillar, err := r.host.Pillar(ctx)
		told.pillar = pillar
		return pillar, err
	case "grains":
		grains, err := r.host.Grains(ctx)
		told.grains, _ = marshal(grains) // If that fails, so does the answer.
		return grains, err
	case "lowstate":
		return state.Current(ctx).All, nil
	}
	return state.Current(ctx).Results.Copy(), nil
}

// matches is one of salt.loader.matchers.
func matches(kind string, a *value.Dict) (value.Value, error) {
	expression := match.Joined(a.At("target"), kind)
	matcher, err := match.Compile(kind, expression, match.Options{Nodegroups: a.DictAt("nodegroups"), Delimiter: a.StringAt("delimiter")})
	if err != nil {
		return nil, err
	}
	return matcher.Match(match.Subject{ID: a.StringAt("id"), Grains: a.DictAt("grains"), Pillar: a.DictAt("pillar")})
}

// copyFromPath returns where the copy of a module of python_path is, or None.
func (r *Runtime) copyFromPath(ctx context.Context, question string) (value.Value, error) {
	answers, err := r.store.get(ctx, question)
	if err != nil || len(answers[0].Names) == 0 {
		return nil, err
	}
	return r.store.path("") + "/" + answers[0].Names[0], nil
}
