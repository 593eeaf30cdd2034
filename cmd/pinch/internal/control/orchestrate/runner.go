package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/executor"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// runnerArgs are a runner's arguments, as Salt takes them: under arg and kwarg, or as further keywords.
type runnerArgs struct {
	Args     []value.Value `arg:"arg"`
	Keywords *value.Dict   `arg:"kwarg"`
	Saltenv  string        `arg:"saltenv"`
	More     *value.Dict   `arg:"**kwargs"`
}

func (a runnerArgs) all() value.Args {
	args := arguments(a.Args, a.Keywords)
	args.Keywords.Update(a.More)
	if a.Saltenv != "" {
		args.Keywords.Set("saltenv", a.Saltenv)
	}
	return args
}

// A ran is how a runner went.
type ran struct {
	jid string
	result.Result
	// err is why it could not be run or recorded.
	err error
}

func (s step) runRunner(name string, args value.Args) ran {
	jid, r, err := s.o.runners.Step(s.o.ctx, s.tie(), name, args)
	s.o.stopWith(err)
	return ran{jid, r, err}
}

func (r ran) failed() bool { return r.err != nil || r.Retcode != 0 }

// runnerStep is salt.runner: it runs the runner that its name gives.
type runnerStep struct {
	step
	runnerArgs
}

func (s runnerStep) Plan(context.Context, *executor.Host) (executor.Plan, error) {
	if err := s.o.runners.Check(s.o.ctx, s.Name, s.all()); err != nil {
		return executor.Plan{}, err
	}
	return executor.Plan{Steps: []executor.Step{{
		Predicted: executor.Outcome{Comment: fmt.Sprintf("Runner function '%s' would be executed.", s.Name)},
		Run:       s.run,
	}}}, nil
}

func (s runnerStep) run(context.Context) (executor.Outcome, error) {
	r := s.runRunner(s.Name, s.all())
	if r.jid == "" {
		return executor.Outcome{}, r.err
	}
	outcome := executor.Outcome{Changes: value.DictOf("return", r.Return), Own: value.DictOf("__jid__", r.jid), Pending: leftPending(r.Result)}
	if r.failed() {
		return outcome, errors.Join(fmt.Errorf("Runner function '%s' failed.", s.Name), r.err)
	}
	outcome.Comment = fmt.Sprintf("Runner function '%s' executed.", s.Name)
	return outcome, nil
}

// parallelStep is salt.parallel_runners: it runs several at once.
type parallelStep struct {
	step
	// Runners has, under a name of the user's for each, its `name` and `kwarg`. It may also be the name of one.
	Runners value.Value `arg:"runners,required"`
}

type parallelRunner struct {
	id   string
	Name string `arg:"name"`
	runnerArgs
}

func (s parallelStep) list() ([]parallelRunner, error) {
	if name, isText := s.Runners.(string); isText {
		return []parallelRunner{{id: name, Name: name}}, nil
	}
	byID, _ := s.Runners.(*value.Dict)
	if byID.Len() == 0 {
		return nil, errors.New("The runners parameter must be a string or dict.")
	}
	var list []parallelRunner
	for id, written := range byID.All() {
		fields := value.NewDict()
		for _, item := range value.OneOrMany(written) {
			some, ok := item.(*value.Dict)
			if !ok {
				return nil, fmt.Errorf("runners: %s must have a list of arguments, such as name and kwarg", value.Str(id))
			}
			fields.Update(some)
		}
		runner, err := bind.Strict(parallelRunner{id: value.Str(id), Name: value.Str(id)}, value.Args{Keywords: fields})
		if err != nil {
			return nil, fmt.Errorf("runners: %s: %w", value.Str(id), err)
		}
		list = append(list, runner)
	}
	return list, nil
}

// Refusal has a check report runners that are not written as they should be.
func (s parallelStep) Refusal() error {
	_, err := s.list()
	return err
}

func (s parallelStep) Plan(context.Context, *executor.Host) (executor.Plan, error) {
	list, err := s.list()
	var names []string
	for _, runner := range list {
		names, err = append(names, runner.Name), errors.Join(err, s.o.runners.Check(s.o.ctx, runner.Name, runner.all()))
	}
	if err != nil {
		return executor.Plan{}, err
	}
	return executor.Plan{Steps: []executor.Step{{
		Predicted: executor.Outcome{Comment: "Runner functions would be executed: " + strings.Join(names, ", ")},
		Run:       func(context.Context) (executor.Outcome, error) { return s.run(list) },
	}}}, nil
}

func (s parallelStep) run(list []parallelRunner) (executor.Outcome, error) {
	all := make([]ran, len(list))
	var running sync.WaitGroup
	for i, runner := range list {
		running.Go(func() { all[i] = s.runRunner(runner.Name, runner.all()) })
	}
	running.Wait()
	returns, changes, allOrchestrate := value.NewDict(), value.NewDict(), true
	var failed []string
	var errs []error
	for i, r := range all {
		id := list[i].id
		returns.Set(id, r.Return)
		states, isRun := result.States(r.Return)
		allOrchestrate = allOrchestrate && isRun && len(states) > 0
		if changed := changesOf(states); changed.Len() > 0 {
			changes.Set(id, value.DictOf(r.ID, changed))
		}
		if r.failed() {
			failed, errs = append(failed, id), append(errs, r.err)
		}
	}
	// Salt gives only the changes of orchestrations. Why one has failed is kept too.
	if !allOrchestrate || len(failed) > 0 {
		changes = value.DictOf("ret", returns)
	}
	if len(failed) == 0 {
		isPending := slices.ContainsFunc(all, func(r ran) bool { return leftPending(r.Result) })
		return executor.Outcome{Changes: changes, Comment: "All runner functions executed successfully.", Pending: isPending, Own: value.NewDict()}, nil
	}
	noun := "Runner"
	if len(failed) > 1 {
		noun = "Runners"
	}
	return executor.Outcome{Changes: changes}, errors.Join(fmt.Errorf("%s %s failed.", noun, strings.Join(failed, ", ")), errors.Join(errs...))
}

// changesOf returns the changes of an orchestration's states, by tag.
func changesOf(states []result.State) *value.Dict {
	changes := value.NewDict()
	for _, s := range states {
		if runs := s.Fields.DictAt("changes").DictAt("ret"); runs != nil && s.HostRuns() != nil {
			changes.Set(s.Tag, runs)
		} else if s.Changed {
			changes.Set(s.Tag, s.Fields.At("changes"))
		}
	}
	return changes
}
