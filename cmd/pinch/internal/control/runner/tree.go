package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// OperatorNames lists all the built-in runners, sorted.
func OperatorNames() []string { return slices.Sorted(maps.Keys(builtIn())) }

func builtIn() map[string]call {
	calls := reading()
	maps.Copy(calls, acting())
	for _, name := range controller.HostRunnerNames() {
		calls[name] = declareHostRunner(name)
	}
	return calls
}

// Check finds what RunWithTree would refuse at once, and runs nothing. A runner that the tree may have is taken as it is.
func Check(ctx context.Context, env Env, name string, args value.Args) error {
	withTree, err := env.mayRun(name)
	if err != nil {
		return err
	}
	_, refusal := bindBuiltIn(name, args)
	if refusal == nil || !withTree {
		return refusal
	}
	c, err := env.Controller()
	if err != nil {
		return err
	}
	if mayHave, err := c.MayHaveRunner(ctx, name); mayHave || err != nil {
		return err
	}
	return refusal
}

// RunWithTree calls the named runner, within the caller's limits. The tree's own win over the built-in ones.
// With jobs.ErrNotFound comes the empty answer that Salt gives.
func RunWithTree(ctx context.Context, env Env, name string, args value.Args) (Answer, error) {
	if withTree, err := env.mayRun(name); err != nil {
		return Answer{}, err
	} else if !withTree {
		return env.runBuiltIn(ctx, name, args)
	}
	c, err := env.Controller()
	if err != nil {
		return Answer{}, err
	}
	env.hosts = &hostRunners{controller: c}
	defer env.hosts.close()
	builtIns := map[string]controller.RunnerFunc{}
	for _, name := range OperatorNames() {
		builtIns[name] = func(ctx context.Context, args value.Args) (value.Value, error) {
			answer, err := env.runBuiltIn(ctx, name, args)
			return answer.Data, err
		}
	}
	result, found, err := c.Runner(ctx, name, args, builtIns)
	if !found && err == nil {
		answer, err := env.runBuiltIn(ctx, name, args)
		answer.Data = c.Masked(answer.Data)
		return answer, c.MaskedError(err)
	} else if err != nil {
		return Answer{}, fmt.Errorf("%s: %w", name, c.MaskedError(err))
	}
	// As in Salt, it may also return its status, as it does when it hands on what an orchestration gave.
	returned, _ := result.Return.(*value.Dict)
	said, _ := returned.At("retcode").(int64)
	return Answer{Data: c.Masked(result.Return), Outputter: result.Outputter, Retcode: cmp.Or(result.Retcode, int(min(max(said, 0), 255)))}, nil
}

// hostRunners is what the runners that tell of any host share within one call.
type hostRunners struct {
	controller *controller.Controller
	fleet      *controller.Fleet // Made when a runner first needs it.
}

func declareHostRunner(name string) call {
	return func(args value.Args) (runner, error) {
		return late(func(ctx context.Context, env Env) (value.Value, error) { return env.hosts.run(ctx, env, name, args) }), nil
	}
}

func (h *hostRunners) run(ctx context.Context, env Env, name string, args value.Args) (value.Value, error) {
	if h.fleet == nil {
		fleet, err := h.controller.Fleet(env.Prompt)
		if err != nil {
			return nil, err
		}
		h.fleet = fleet
	}
	data, err := h.fleet.HostRunner(ctx, name, args)
	return data, blameCaller(err)
}

func (h *hostRunners) close() {
	if h.fleet != nil {
		h.fleet.Close()
	}
}

// fileserverUpdate is what orchestrations often begin with. It shows early that a remote cannot be fetched.
type fileserverUpdate struct {
	_ bind.Inert `arg:"backend,remotes"`
}

func (fileserverUpdate) run(ctx context.Context, env Env) (value.Value, error) {
	err := env.hosts.controller.FetchTree(ctx)
	return err == nil, err
}

// syncOne finds nothing to sync: the controller runs the tree's Python as it is.
type syncOne struct {
	_ bind.Inert `arg:"saltenv,extmod_whitelist,extmod_blacklist"`
}

func (syncOne) run(context.Context, Env) (value.Value, error) { return value.NewList(), nil }

// syncAll is syncOne for each kind that the controller runs.
type syncAll syncOne

func (syncAll) run(context.Context, Env) (value.Value, error) {
	synced := value.NewDict()
	for _, kind := range []string{wire.PluginModules, wire.PluginPillar, wire.PluginRenderers, wire.PluginRunners, wire.PluginUtils} {
		synced.Set(kind, value.NewList())
	}
	return synced, nil
}
