// Package orchestrate runs Salt's orchestration files: an SLS on the controller, whose salt.* states each start a job.
// It reaches hosts and runners only within the limits of its Caller. The file's other states may change the controller's machine.
package orchestrate

import (
	"context"
	"errors"
	"slices"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/executor"
	"pinch/internal/lang/value"
)

// Limits say what a caller may have steps do. Each error is a step's comment.
type Limits interface {
	MayCall(function string) error
	// MayTarget is asked of each host of a step. A caller that has Limits reaches only hosts that the roster lists.
	MayTarget(id string) error
}

// A Watcher is told how an orchestration is going, possibly from several goroutines.
type Watcher interface {
	// State says that a state's turn has come.
	State(id string)
	// Job says that a step's job has begun. end is called when it is over.
	Job(run *rollout.Run) (observer controller.Observer, end func())
	// Output, unless it is nil, takes what commands on the controller print.
	Output() controller.OutputFunc
}

// Caller is whom an orchestration runs for.
type Caller struct {
	rollout.Launcher
	// Limits and Watcher may be nil.
	Limits  Limits
	Watcher Watcher
	// Applies says that the caller has given test=False, which the hosts are then told too.
	Applies bool
	// Runners returns those that the caller may use, whose jobs the launcher starts.
	Runners func(rollout.Launcher) Runners
}

// Runners are the functions of `pinch run`.
type Runners interface {
	// Check finds what Step would refuse at once.
	Check(ctx context.Context, name string, args value.Args) error
	// Step runs one as a job of its own. The result's Return is the runner's.
	Step(ctx context.Context, step jobs.Step, name string, args value.Args) (jid string, r result.Result, err error)
	// ForTemplates are those that saltutil.runner has. They must end with ctx, whatever they are given.
	ForTemplates(ctx context.Context) map[string]controller.RunnerFunc
}

// An orchestration is one that is running.
type orchestration struct {
	Caller
	jid     string
	runners Runners
	// ctx is for the steps' jobs. That of a state says how that one is run, which must not reach their pillars.
	ctx  context.Context
	stop context.CancelCauseFunc
}

// States declares the steps, for a check. They cannot be run.
func States() executor.States { return states(nil) }

func states(o *orchestration) executor.States {
	onHosts := hostStep{step: step{o: o}}
	return executor.States{
		"salt.state":            stateStep{hostStep: onHosts},
		"salt.function":         functionStep{hostStep: onHosts},
		"salt.runner":           runnerStep{step: step{o: o}},
		"salt.parallel_runners": parallelStep{step: step{o: o}},
		"salt.wait_for_event":   waitStep{step: step{o: o}},
		"salt.wheel":            wheelStep{},
	}
}

// Run calls a function of the module state, such as state.sls, on the controller. The steps' jobs are tied to jid.
// The error is why it could not start or, beside a result, the jobs.Stopped of a step.
func Run(ctx context.Context, caller Caller, jid, function string, args value.Args) (result.Result, error) {
	if config.Read[rollout.Options](caller.Config).Shard != "" {
		return result.Result{}, errors.New("the setting shard cannot split an orchestration, whose steps depend on each other")
	}
	if caller.Reserve != nil {
		release, err := caller.Reserve()
		if err != nil {
			return result.Result{}, err
		}
		defer release()
	}
	c, err := caller.Controller()
	if err != nil {
		return result.Result{}, err
	}
	fleet, err := c.Orchestrating(caller.Prompt)
	if err != nil {
		return result.Result{}, err
	}
	defer fleet.Close()
	// No step may be refused half-way because others have become busy.
	caller.Within, caller.Reserve = c, nil
	o := &orchestration{Caller: caller, jid: jid, runners: caller.Runners(caller.Launcher)}
	o.ctx, o.stop = context.WithCancelCause(ctx)
	defer o.stop(nil)
	var output controller.OutputFunc
	if o.Watcher != nil {
		output = o.Watcher.Output()
	}
	r := fleet.Orchestrate(o.ctx, controller.Orchestration{
		ID: config.Read[jobs.Options](c.Config).MasterID(), JID: jid, Function: function, Args: args,
		States: states(o), Runners: o.runners.ForTemplates(o.ctx), Started: o.started, Output: output, NoLog: o.NoLog,
	})
	if stopped, ok := errors.AsType[jobs.Stopped](context.Cause(o.ctx)); ok {
		return r, stopped
	}
	return r, nil
}

func (o *orchestration) started(id string) {
	if o.Watcher != nil {
		o.Watcher.State(o.masked(id))
	}
}

func (o *orchestration) masked(text string) string { return value.Str(o.Within.Masked(text)) }

// stopWith ends the whole when jobs.stop has ended a step: allow_fail, retry or onfail must not go on instead.
func (o *orchestration) stopWith(err error) {
	if stopped, ok := errors.AsType[jobs.Stopped](err); ok {
		o.stop(stopped)
	}
}

// step is what every step declares.
type step struct {
	o     *orchestration
	ID    string `arg:"__id__"`
	Name  string `arg:"name,required"`
	NoLog bool   `arg:"no_log"`
}

// tie is for the history.
func (s step) tie() jobs.Step {
	return jobs.Step{Parent: s.o.jid, ID: s.o.masked(s.ID), NoLog: s.NoLog}
}

// leftPending reports whether a run only previewed, and found something to do.
func leftPending(r result.Result) bool {
	states, _ := result.States(r.Return)
	return r.Previewed && slices.ContainsFunc(states, func(s result.State) bool { return s.Pending && !s.Idle() })
}

// wheelStep stands for what manages a master's keys and files.
type wheelStep struct {
	Rest *value.Dict `arg:"**kwargs"`
}

// Refusal has a check report it.
func (wheelStep) Refusal() error {
	return errors.New("salt.wheel needs Salt's master, and pinch has none; hosts are known through the roster and known_hosts")
}

func (s wheelStep) Plan(context.Context, *executor.Host) (executor.Plan, error) {
	return executor.Plan{}, s.Refusal()
}
