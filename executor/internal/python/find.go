package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// find returns the Python that has a function of this kind and name, or nil. The tree's own files come
// first, and those of python_path only fill what is not built in. Errors are as host.Python has them.
func (r *Runtime) find(ctx context.Context, kind, name string, builtIn bool) (*callable, error) {
	manifest := r.host.Job.Python
	if len(manifest.Plugins) == 0 && (builtIn || !manifest.HasPath) {
		return nil, nil
	}
	if known := r.found[[2]string{kind, name}]; known != nil {
		return known, nil
	}
	module, function, _ := strings.Cut(name, ".")
	var claiming, unlikely, unnamed []wire.Plugin
	for _, p := range manifest.Plugins {
		switch {
		case p.Kind != kind || builtIn && !p.MayDefine(function):
		case slices.Contains(p.Modules, module) && p.MayDefine(function):
			claiming = append(claiming, p)
		case slices.Contains(p.Modules, module):
			unlikely = append(unlikely, p)
		case p.Unnamed && !builtIn && p.MayDefine(function):
			unnamed = append(unnamed, p)
		}
	}
	found, why := r.firstWith(ctx, append(claiming, unlikely...), name)
	if errors.As(why, new(involuntary)) && builtIn {
		return nil, r.host.Tolerate(fmt.Errorf("the tree's %s is passed over for the built-in one: %s", name, why.Error()))
	}
	if found != nil || builtIn || isBroken(why) {
		return found, why
	}
	// What is wrong with a file that does not claim the name is no reason why that is missing.
	if found, _ := r.firstWith(ctx, unnamed, name); found != nil {
		return found, nil
	}
	offered, err := r.inPath(ctx, kind, module)
	if err != nil {
		return nil, err
	}
	found, err = r.firstWith(ctx, slices.DeleteFunc(offered, func(p wire.Plugin) bool { return !p.MayDefine(function) }), name)
	if found != nil {
		return found, nil
	}
	return nil, cmp.Or(context.Cause(ctx), why, err)
}

func isBroken(err error) bool { return err != nil && !errors.Is(err, fault.Unavailable) }

// firstWith loads the plug-ins in turn, until one has the function.
func (r *Runtime) firstWith(ctx context.Context, plugins []wire.Plugin, name string) (*callable, error) {
	var reasons []string
	var causes []error
	for _, p := range plugins {
		names, err := r.load(ctx, p)
		switch {
		case slices.Contains(names, name), err == nil && p.Open && r.host.Role == role.Check:
			return r.describe(ctx, p, name)
		case isBroken(err) && (inTree(p) || r.process == nil): // One of Salt's that raises may be for another system.
			return nil, err
		case err != nil:
			// An earlier state may install what the module looks for.
			reasons, causes = append(reasons, err.Error()), append(causes, err, fault.Missing)
		default:
			reasons = append(reasons, p.Origin+" does not define it"+suggest.Hint(name, slices.Values(names)))
		}
	}
	if len(reasons) == 0 {
		return nil, nil
	}
	return nil, fault.Unavailable.Errorf("%w", fault.Reword(errors.Join(causes...), strings.Join(reasons, "; ")))
}

// load returns the full names of a plug-in's functions. A check has only what its text claims.
func (r *Runtime) load(ctx context.Context, p wire.Plugin) (names []string, err error) {
	if names, ok := r.loaded[p.Path]; ok {
		return names, nil
	}
	if r.disabled() {
		r.host.WarnOnce(p.Origin + " is skipped, since the setting python is False")
		return nil, fault.Unavailable.Errorf("it comes from %s, and the setting python is False", p.Origin)
	}
	if p.Unreadable != "" {
		return nil, fmt.Errorf("%s cannot be read: %s", p.Origin, p.Unreadable)
	}
	if r.host.Role == role.Check {
		return p.Claims(), nil
	}
	if p.Rival != "" {
		r.host.WarnOnce(fmt.Sprintf("%s is run, and not the other version that the saltenv '%s' has; saltenv= chooses", p.Origin, p.Rival))
	}
	answer, err := r.askOf(ctx, p, "load")
	if err != nil {
		return nil, placed(err, fault.Place{File: p.Origin})
	}
	if why := value.AsDict(answer).StringAt("why"); why != "" {
		declined := fault.Unavailable.Errorf("%s did not load: %s", p.Origin, why)
		if value.Truth(value.AsDict(answer).At("involuntary")) {
			return nil, involuntary{declined}
		}
		return nil, declined
	}
	names = value.Strings(value.OneOrMany(value.AsDict(answer).At("names")))
	put(&r.loaded, p.Path, names)
	r.Pool.learn(p)
	return names, nil
}

// askOf starts the process if need be, and has it carry out an operation on a plug-in.
func (r *Runtime) askOf(ctx context.Context, p wire.Plugin, operation string, arguments ...value.Value) (value.Value, error) {
	if err := r.start(ctx, p); err != nil {
		return nil, notStarted{err}
	}
	return r.ask(ctx, operation, append(arguments, "plugin", r.process.reference(p))...)
}

// involuntary is a module that is unavailable though its __virtual__ has not said so: it lacks a library, or that raised.
type involuntary struct{ error }

func (e involuntary) Unwrap() error { return e.error }

// notStarted is an error that names the file for which Python was needed.
type notStarted struct{ error }

func (e notStarted) Unwrap() error { return e.error }

// placed gives an error a place, unless it has one.
func placed(err error, place fault.Place) error {
	f := fault.Of(err)
	if f.File != "" || errors.As(err, new(notStarted)) {
		return err
	}
	return f.At(place)
}

func put[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}

// inPath returns the plug-ins of python_path that may be a module, or all for "*".
func (r *Runtime) inPath(ctx context.Context, kind, module string) ([]wire.Plugin, error) {
	if !r.host.Job.Python.HasPath {
		return nil, nil
	}
	question := wire.AskClaims + " " + kind + " " + module
	var answers []wire.PythonAnswer
	var err error
	if r.host.Role == role.Remote {
		answers, err = r.store.get(ctx, question)
	} else {
		answers, err = askController(ctx, r.host, wire.PythonRequest{Wanted: []string{question}}) // It is in this process.
	}
	if err != nil {
		return nil, err
	} else if answers[0].Error != "" {
		return nil, errors.New(answers[0].Error)
	}
	return slices.Clone(answers[0].Plugins), nil
}

func (r *Runtime) isBuiltIn(kind, name string) bool {
	switch kind {
	case wire.PluginModules:
		return r.host.Functions[name] != nil
	case wire.PluginStates:
		return r.host.States[name] != nil
	case wire.PluginRunners:
		return r.Runners[name] != nil
	}
	return kind == wire.PluginRenderers && slices.Contains([]string{"gpg.render", "jinja.render", "json.render", "py.render", "yaml.render"}, name)
}

// List implements host.Python. A file that is broken is left out, with a warning if it is the tree's.
func (r *Runtime) List(ctx context.Context, kind string, wanted func(module string) bool) (map[string]host.Foreign, error) {
	offered, err := r.inPath(ctx, kind, "*")
	if err != nil {
		return nil, err
	}
	all := map[string]host.Foreign{}
	for _, p := range append(r.plugins(kind), offered...) {
		if !slices.ContainsFunc(p.Modules, wanted) {
			continue
		}
		names, err := r.load(ctx, p)
		if ctx.Err() != nil || errors.As(err, new(notStarted)) {
			return nil, err
		} else if isBroken(err) && inTree(p) {
			r.host.WarnOnce(err.Error())
		} else if err != nil {
			r.host.Logf(slog.LevelDebug, "%v", err)
		}
		for _, name := range names {
			if all[name] == nil && (inTree(p) || !r.isBuiltIn(kind, name)) {
				if all[name], err = r.describe(ctx, p, name); err != nil {
					return nil, err
				}
			}
		}
	}
	return all, nil
}
