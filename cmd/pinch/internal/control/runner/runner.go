// Package runner holds the functions of `pinch run`, which work on the controller.
// They read the history, and reach hosts only by starting a job through their Env. An orchestration, and the tree's own, may do anything.
package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/manage"
	"pinch/cmd/pinch/internal/control/orchestrate"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// Env is what runners may use.
type Env struct {
	// Launcher starts jobs as the caller, and has the configuration and the log.
	rollout.Launcher
	// Sees, if set, says whether the caller may see a job's part on a host.
	Sees func(job jobs.Job, id string) bool
	// Limits are nil for the operator. Watcher, if set, follows an orchestration.
	Limits  Limits
	Watcher orchestrate.Watcher
	// ChosenJID, if set, is the ID for the runner's job, and Begun is told that ID. Most runners are no job.
	ChosenJID string
	Begun     func(jid string)

	// jid is the job that the runner is, and nesting counts the orchestrations around it.
	jid     string
	nesting int
	// applies says that an orchestration around it was given test=False.
	applies bool
	hosts   *hostRunners
}

// Limits say what a caller may do.
type Limits interface {
	orchestrate.Limits
	// MayRun also says whether the caller may have the tree's own runner of this name.
	MayRun(name string) (withTree bool, err error)
	MayStop(job jobs.Job) error
}

func (env Env) mayRun(name string) (withTree bool, err error) {
	if env.Limits == nil {
		return true, nil
	}
	return env.Limits.MayRun(name)
}

// Answer is what a runner gives. One that has only Data may return that.
type Answer struct {
	Data value.Value
	// Outputter is the format that suits Data, and Note a warning about it.
	Outputter, Note string
	// Retcode is what one of the tree's runners says of its success.
	Retcode int
	// Job is set when Data is a job's returns, so that it can be reported on.
	Job *jobs.Job
	// Orchestration is set when Data is one, in Salt's shape.
	Orchestration *result.Result
}

// runner is a declaration: a struct whose tagged fields are its arguments.
type runner interface {
	run(ctx context.Context, env Env) (value.Value, error)
}

// A call binds a runner's arguments, as far as that can be done before it runs.
type call func(value.Args) (runner, error)

func declare[T runner](declaration T) call {
	return func(args value.Args) (runner, error) { return bind.Strict(declaration, args) }
}

// A late runner binds its arguments as it runs.
type late func(ctx context.Context, env Env) (value.Value, error)

func (l late) run(ctx context.Context, env Env) (value.Value, error) { return l(ctx, env) }

// acting has the runners that change something, or run the tree's code on the controller.
func acting() map[string]call {
	calls := map[string]call{
		"fileserver.update":          declare(fileserverUpdate{}),
		"jobs.stop":                  declare(jobsStop{}),
		"state.orch_show_sls":        declare(stateShow{}),
		"state.orchestrate_show_sls": declare(stateShow{}),
	}
	for _, name := range orchestrating {
		calls[name] = declareOrchestrate(name)
	}
	return calls
}

// Acts reports whether a built-in runner changes something, or runs the tree's code on the controller.
func Acts(name string) bool { return acting()[name] != nil }

// Orchestrates reports whether a name is one of those of state.orchestrate.
func Orchestrates(name string) bool { return slices.Contains(orchestrating, name) }

// reading has the runners that only read, and tell only of the hosts that their Env allows.
func reading() map[string]call {
	calls := map[string]call{
		"saltutil.sync_all":     declare(syncAll{}),
		"saltutil.sync_modules": declare(syncOne{}),
		"saltutil.sync_pillar":  declare(syncOne{}),
		"saltutil.sync_states":  declare(syncOne{}),
		"saltutil.sync_runners": declare(syncOne{}),
		"jobs.active":           declare(jobsActive{}),
		"jobs.exit_success":     declare(jobsExitSuccess{}),
		"jobs.last_run":         declare(jobsLastRun{}),
		"jobs.list_job":         declare(jobsListJob{}),
		"jobs.list_jobs":        declare(jobsList{}),
		"jobs.list_jobs_filter": declare(jobsListFilter{}),
		"jobs.lookup_jid":       declare(jobsLookup{}),
		"jobs.print_job":        declare(jobsPrint{}),
		"sdb.get":               declare(sdbGet{}),
	}
	for name := range manage.Names() {
		calls[name] = declareManage(name)
	}
	return calls
}

// UsageError says that there is no such runner, or that its arguments are wrong.
type UsageError struct{ error }

// Names lists, sorted, the runners that only read, and tell only of the hosts that their Env allows.
func Names() []string { return slices.Sorted(maps.Keys(reading())) }

func bindBuiltIn(name string, args value.Args) (runner, error) {
	declared, ok := builtIn()[name]
	if !ok {
		return nil, &UsageError{fmt.Errorf("'%s' is not available%s", name, suggest.Hint(name, slices.Values(OperatorNames())))}
	}
	bound, err := declared(args)
	if err != nil {
		return nil, &UsageError{fmt.Errorf("%s: %w", name, err)}
	}
	return bound, nil
}

// runBuiltIn calls the named runner, if the caller may. With jobs.ErrNotFound comes the empty answer that Salt gives.
func (env Env) runBuiltIn(ctx context.Context, name string, args value.Args) (Answer, error) {
	if _, err := env.mayRun(name); err != nil {
		return Answer{}, err
	}
	bound, err := bindBuiltIn(name, args)
	if err != nil {
		return Answer{}, err
	}
	data, err := bound.run(ctx, env)
	answer, ok := data.(Answer)
	if !ok {
		answer = Answer{Data: data}
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return answer, err
}
