package controller

import (
	"cmp"
	"context"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/dial"
	"pinch/executor"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// shared is what the jobs of an orchestration have in common, those of nested ones included.
type shared struct {
	dialer *dial.Dialer
	began  time.Time
	// boots has, by host, the ID of the boot in which its last step began.
	boots sync.Map
	// askedForGrains has the IDs of the hosts that a target has had asked.
	askedForGrains sync.Map
}

// Orchestrating returns a Fleet whose logins last until it is closed, and serve the controllers that ForStep gives too.
func (c *Controller) Orchestrating(prompt transport.Prompt) (*Fleet, error) {
	f, err := c.Fleet(prompt)
	if err == nil && c.shared == nil {
		// As many may be kept as could be open, beside those that are at work.
		f.dialer.Keep(max(openLimit()-f.parallelism(), 0))
		c.shared = &shared{dialer: f.dialer, began: time.Now()}
	}
	return f, err
}

// ForStep returns the controller of one job of c's orchestration. It reads the roster and the trees anew, since
// an earlier step may have changed them, and masks what c does. rosterKind, if set, replaces the setting roster.
func (c *Controller) ForStep(rosterKind string) (*Controller, error) {
	step, err := assemble(&Controller{Config: c.Config, role: c.role, secrets: c.secrets, shared: c.shared}, c.Log)
	if err != nil {
		return nil, err
	}
	c.shared.dialer.RereadKnownHosts()
	step.rosterKind = rosterKind
	return step, nil
}

// An Orchestration is a function of the module state, called on the controller.
type Orchestration struct {
	// ID is the controller's, and what its pillar is rendered for.
	ID, JID  string
	Function string
	Args     value.Args
	// States are the steps, and Runners what the templates may call through saltutil.runner.
	States  executor.States
	Runners map[string]RunnerFunc
	// Started is told of each state whose turn has come.
	Started func(id string)
	// Output and NoLog are as for a job on hosts, for the states that run on the controller.
	Output OutputFunc
	NoLog  bool
}

// Orchestrate runs one in this process, on the engine that targets use.
func (f *Fleet) Orchestrate(ctx context.Context, o Orchestration) result.Result {
	failure := func(err error) result.Result {
		return f.masked(result.Result{ID: o.ID, Return: value.ListOf(fault.Texts(err)...), Retcode: retcodeFailed, Outputter: "highstate"})
	}
	f.name(o.Args)
	t, err := f.currentTree(ctx)
	if err != nil {
		return failure(err)
	}
	options := withPython(f.sessionOptions(o.ID, nil, nil, f.files, "runner_cache"), f.python)
	files := orchestrationFiles{ownFiles: options.Files.(ownFiles)}
	files.python = f.python.ForOrchestration()
	options.Files, options.Python, options.Saltenvs = files, files.python.Manifest(true), t.saltenvs
	options.States, options.PythonOptions.Runners = o.States, asFunctions(o.Runners)
	options.JID, options.Started, options.AsksForPillar = o.JID, o.Started, true
	options.Profile = f.profiles()
	follower := f.newFollower(ctx, o.ID, o.NoLog, o.Output)
	options.Watch, options.Stream = follower.take, follower.output != nil
	options.Opts.Set("__cli", "salt-run")
	if err := f.resolveOpts(ctx, options.Opts); err != nil {
		return failure(err)
	}
	session := executor.NewSession(options)
	defer session.Close(ctx)
	r := resultOf(session.Call(ctx, o.Function, o.Args))
	r.ID = o.ID
	return f.masked(failIfStopped(ctx, r))
}

// orchestrationFiles also serves the controller's own pillar.
type orchestrationFiles struct{ ownFiles }

// Call implements wire.Controller.
func (o orchestrationFiles) Call(ctx context.Context, function string, args value.Args) (value.Value, error) {
	if function != wire.CallPillar {
		return o.ownFiles.Call(ctx, function, args)
	}
	call, err := bind.Strict(pillarCall{}, args)
	if err != nil {
		return nil, err
	}
	c := o.controller
	pillar, err := c.pillarUnder(ctx, c.Config.TargetOpts(), call.Grains, call.Saltenv, call.Pillarenv, call.Override)
	if err != nil && ctx.Err() == nil {
		return value.ListOf(fault.Texts(err)...), nil
	}
	return value.DeepCopy(pillar), cmp.Or(context.Cause(ctx), err)
}

// rosterOpts are the settings from which the roster is loaded.
func (c *Controller) rosterOpts() *value.Dict {
	if c.rosterKind == "" {
		return c.Config.Opts
	}
	type chosen struct {
		Roster config.Setting[value.Value] `setting:"roster"`
	}
	opts := c.Config.Opts.Copy()
	opts.Set(config.Read[chosen](c.Config).Roster.Name, c.rosterKind)
	return opts
}
