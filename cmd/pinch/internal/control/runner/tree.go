package runner

import (
	"context"
	"fmt"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/executor"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// RunWithTree is Run for the operator, who may also call the tree's own runners. Those win over the built-in ones.
func RunWithTree(ctx context.Context, env Env, name string, args value.Args) (Answer, error) {
	c, err := controller.New(env.Config, env.Log)
	if err != nil {
		return Answer{}, err
	}
	builtIns := executor.Functions{}
	for _, name := range Names() {
		builtIns[name] = builtIn{name: name, env: env}
	}
	result, found, err := c.Runner(ctx, name, args, builtIns)
	switch {
	case !found:
		return Run(ctx, env, name, args)
	case err != nil:
		return Answer{}, fmt.Errorf("%s: %w", name, err)
	}
	return Answer{Data: result.Return, Outputter: result.Outputter, Retcode: result.Retcode}, nil
}

// builtIn lets a runner in Python call one of ours.
type builtIn struct {
	Args     []value.Value `arg:"*args"`
	Keywords *value.Dict   `arg:"**kwargs"`
	name     string
	env      Env
}

func (b builtIn) Run(ctx context.Context, _ *executor.Host) (value.Value, error) {
	answer, err := Run(ctx, b.env, b.name, value.Args{Positional: b.Args, Keywords: b.Keywords})
	return answer.Data, err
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
