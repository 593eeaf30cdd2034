package python

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

func notAvailable(name string, why error) error {
	if why == nil {
		return fault.Unavailable.Errorf("'%s' is not available", name)
	}
	return fault.Unavailable.Errorf("'%s' is not available: %w", name, why)
}

// ErrNoExtPillar is an ext_pillar that no file claims.
var ErrNoExtPillar = errors.New("no file claims this ext_pillar")

// ExtPillar runs an ext_pillar with the arguments that its settings give. It may change soFar.
// builtIn says that there is one of this name already, which only the tree's own replaces.
func (r *Runtime) ExtPillar(ctx context.Context, name string, builtIn bool, args value.Args, soFar *value.Dict) (*value.Dict, error) {
	target, err := r.find(ctx, wire.PluginPillar, name+".ext_pillar", builtIn)
	switch {
	case target == nil && (err == nil || builtIn && !isBroken(err)):
		return nil, ErrNoExtPillar
	case target == nil:
		return nil, err
	}
	args.Positional = append([]value.Value{r.host.ID, soFar}, args.Positional...)
	outcome, err := target.call(ctx, args)
	if err != nil {
		return nil, err
	}
	data, isDict := outcome.Value.(*value.Dict)
	if !isDict && value.Truth(outcome.Value) {
		return nil, placed(fmt.Errorf("ext_pillar() must return a dict, not %s", value.TypeName(outcome.Value)), target.place())
	}
	return data, nil
}

// ErrNoRunner is a runner that no file claims.
var ErrNoRunner = errors.New("no file claims this runner")

// Runner runs one of the tree's runners.
func (r *Runtime) Runner(ctx context.Context, name string, args value.Args) (*host.Outcome, error) {
	target, err := r.findAndKeep(ctx, wire.PluginRunners, name)
	switch {
	case target != nil:
		return target.call(ctx, args)
	case isBroken(err):
		return nil, err
	case err == nil || r.Runners[name] != nil:
		return nil, ErrNoRunner
	}
	return nil, notAvailable(name, err)
}

// ControllerFunctions are those that the templates of a pillar or an orchestration get beside the usual ones.
func (r *Runtime) ControllerFunctions() host.Functions {
	if !r.host.Role.OnController() || len(r.Runners) == 0 {
		return nil
	}
	return host.Functions{"saltutil.runner": runner{runtime: r}}
}

// runner is saltutil.runner.
type runner struct {
	Name     string        `arg:"name,required"`
	Args     []value.Value `arg:"arg"`
	Keywords *value.Dict   `arg:"kwarg"`
	_        bind.Lacking  `arg:"full_return"`
	_        bind.Inert    `arg:"saltenv,jid"`
	More     *value.Dict   `arg:"**kwargs"`
	runtime  *Runtime
}

func (f runner) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	args := value.Args{Positional: f.Args, Keywords: f.Keywords.Copy()}
	args.Keywords.Update(f.More)
	outcome, err := f.runtime.Runner(ctx, f.Name, args)
	if !errors.Is(err, ErrNoRunner) {
		return outcome, err
	}
	builtIn := f.runtime.Runners[f.Name]
	if builtIn == nil {
		names := slices.Sorted(maps.Keys(f.runtime.Runners))
		return nil, notAvailable(f.Name, errors.New("a template can call the tree's own runners, and "+strings.Join(names, ", ")))
	}
	answer, err := h.InvokeBuiltIn(ctx, f.Name, builtIn, args)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return answer.Value, nil
}
