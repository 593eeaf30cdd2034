package runner

import (
	"context"
	"fmt"
	"slices"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// OperatorNames lists the runners that RunWithTree has built in, sorted.
func OperatorNames() []string {
	return slices.Sorted(slices.Values(append(Names(), controller.HostRunnerNames()...)))
}

// RunWithTree is Run for the operator, who may also call the runners that tell of any host, and the tree's own. Those win over the built-in ones.
func RunWithTree(ctx context.Context, env Env, name string, args value.Args) (Answer, error) {
	c, err := controller.New(env.Config, env.Log)
	if err != nil {
		return Answer{}, err
	}
	o := &operator{env: env, controller: c}
	defer o.close()
	builtIns := map[string]controller.RunnerFunc{}
	for _, name := range OperatorNames() {
		builtIns[name] = func(ctx context.Context, args value.Args) (value.Value, error) {
			answer, err := o.run(ctx, name, args)
			return answer.Data, err
		}
	}
	result, found, err := c.Runner(ctx, name, args, builtIns)
	if !found && err == nil {
		answer, err := o.run(ctx, name, args)
		answer.Data = c.Masked(answer.Data)
		return answer, c.MaskedError(err)
	} else if err != nil {
		return Answer{}, fmt.Errorf("%s: %w", name, c.MaskedError(err))
	}
	return Answer{Data: c.Masked(result.Return), Outputter: result.Outputter, Retcode: result.Retcode}, nil
}

// An operator runs the built-in runners of one command.
type operator struct {
	env        Env
	controller *controller.Controller
	fleet      *controller.Fleet // Made when a runner first needs it.
}

func (o *operator) run(ctx context.Context, name string, args value.Args) (answer Answer, err error) {
	if !slices.Contains(controller.HostRunnerNames(), name) {
		return Run(ctx, o.env, name, args)
	}
	if o.fleet == nil {
		fleet, err := o.controller.Fleet(o.env.Prompt)
		if err != nil {
			return Answer{}, err
		}
		o.fleet = fleet
	}
	if answer.Data, err = o.fleet.HostRunner(ctx, name, args); err != nil {
		return Answer{}, fmt.Errorf("%s: %w", name, blameCaller(err))
	}
	return answer, nil
}

func (o *operator) close() {
	if o.fleet != nil {
		o.fleet.Close()
	}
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
