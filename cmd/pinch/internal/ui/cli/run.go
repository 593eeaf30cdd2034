package cli

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/htmlpage"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
)

func runCommand() command {
	return command{
		name: "run", saltName: "salt-run", kind: config.Master, run: runRunner, completeArgument: completeFirst(runner.OperatorNames),
		summary: "run an orchestration, or another function of the controller's", arguments: "RUNNER [ARG...] [KEY=VALUE...]",
		example: "pinch run state.orchestrate deploy test=True\npinch run jobs.lookup_jid 20260316190000123456\npinch run manage.up tgt='web*'\n\nThe runners: " +
			strings.Join(runner.OperatorNames(), ", "),
		options: slices.Concat(generalOptions(), outputOptions(), rosterOptions(), scanOptions(), loginOptions(), []option{
			{names: "max-procs", key: "ssh_max_procs", argument: "N", help: "work on N hosts at a time (25)"},
			{names: "timeout t", key: "ssh_timeout", argument: "SECONDS", help: "wait SECONDS for a host whose roster entry has no timeout"},
		}, named(slices.Concat(jobOptions(), liveOptions(), runOptions(), rolloutOptions(), deployOptions()),
			"no-parse", "strict", "fail-on-changes", "return", "verbose", "jid", "async", "no-progress", "wipe", "stream")),
	}
}

func runRunner(ctx context.Context, in *invocation) error {
	if len(in.words) == 0 {
		return usageErrorf("name a runner: %s", strings.Join(runner.OperatorNames(), ", "))
	}
	plan, err := rollout.Options{JID: config.Read[rollout.Options](in.config).JID}.Plan()
	if err != nil {
		return &usageError{err}
	}
	if err := in.checkLive(); err != nil {
		return err
	}
	if starts, err := in.startIfAsync(); starts || err != nil {
		return err
	}
	request, watcher, jid := in.request(in.words), in.newStepWatcher(), ""
	env := runner.Env{
		Launcher: rollout.Launcher{Config: in.config, Log: in.log, User: userName(), Prompt: in.prompt(ctx), Select: selectHosts},
		Watcher:  watcher, ChosenJID: plan.JID, Begun: func(begun string) {
			jid = begun
			in.begun(jid)
		},
	}
	// A fault in the output settings must show before any step has run.
	var p *printer
	if runner.Orchestrates(request.Function) {
		if p, err = in.newPrinter(title(request)); err != nil {
			return err
		}
		var stopStream func()
		ctx, watcher.output, stopStream = in.startStream(ctx, "state.orchestrate")
		defer stopStream()
	} else if in.settings.Stream {
		return usageErrorf("--stream is for state.orchestrate, and %s is no orchestration; leave it out", request.Function)
	}
	answer, err := in.answerTo(ctx, env, request)
	watcher.stop()
	if p != nil && answer.Orchestration != nil {
		return in.printOrchestration(p, answer, jid, watcher, err)
	} else if p != nil {
		err = errors.Join(err, p.close())
	}
	if err != nil && !errors.Is(err, jobs.ErrNotFound) {
		return err
	}
	return in.printAnswer(ctx, env, answer, err)
}

// answerTo calls a runner. Under --async that is a job, so that its answer can be looked up.
func (in *invocation) answerTo(ctx context.Context, env runner.Env, request controller.Request) (runner.Answer, error) {
	call := func(ctx context.Context, env runner.Env) (runner.Answer, error) {
		return runner.RunWithTree(ctx, env, request.Function, request.Args)
	}
	if !in.settings.Async {
		return call(ctx, env)
	}
	if err := runner.Check(ctx, env, request.Function, request.Args); err != nil {
		return runner.Answer{}, err
	}
	job, err := runner.Begin(ctx, env, request.Function, request.Args)
	if err != nil {
		return runner.Answer{}, err
	}
	return job.Finish(ctx, call)
}

// printAnswer prints what a runner has given. notFound is nil, or holds jobs.ErrNotFound.
func (in *invocation) printAnswer(ctx context.Context, env runner.Env, answer runner.Answer, notFound error) error {
	answer.Data = in.config.Secrets().Value(answer.Data)
	if answer.Retcode != 0 {
		return &passedStatus{answer.Retcode, in.show(answer.Data)}
	}
	if answer.Note != "" {
		in.log.Warn(answer.Note)
	}
	format := cmp.Or(in.settings.Output.Value, answer.Outputter)
	in.settings.Output.Value = format
	if answer.Job == nil || !output.IsReport(format) {
		return errors.Join(in.show(answer.Data), notFound)
	} else if notFound != nil {
		return notFound
	}
	return in.reportOn(ctx, env, *answer.Job)
}

// reportOn prints a job from the history in a format of output.IsReport. A host that did not return has failed.
func (in *invocation) reportOn(ctx context.Context, env runner.Env, job jobs.Job) error {
	steps, err := runner.Steps(ctx, env, job)
	if err != nil {
		return err
	}
	args, _ := job.Args()
	p, err := in.newPrinter(title(controller.Request{Function: job.Function(), Args: args}))
	if err != nil {
		return err
	}
	p.describe(job.JID, value.Str(job.Load.At("tgt")), job.Load.StringAt("user"))
	if note := runner.Caveat(job); note != "" {
		p.job.Notes = []string{note}
	}
	for _, step := range steps {
		args, _ := step.Args()
		reported := reportedStep(step.Step(), step.Load.StringAt("tgt"), controller.Request{Function: step.Function(), Args: args})
		reported.JID, reported.Hosts = step.JID, slices.Collect(in.resultsOf(step))
		p.job.Steps = append(p.job.Steps, reported)
	}
	for r := range in.resultsOf(job) {
		p.job.Add(p.format, r)
	}
	// The page takes the start from the hosts, but those of an older job do not have one.
	hasStart := slices.ContainsFunc(p.job.Hosts, func(r result.Result) bool { return !r.Started.IsZero() })
	if started := job.Started(); !hasStart && !started.IsZero() {
		p.job.Facts = append(p.job.Facts, htmlpage.StartedAt(started))
	}
	return p.close()
}

func (in *invocation) resultsOf(job jobs.Job) iter.Seq[result.Result] {
	return func(yield func(result.Result) bool) {
		for _, id := range job.Hosts() {
			r := job.Result(id)
			r.Return = in.config.Secrets().Value(r.Return)
			if !yield(r) {
				return
			}
		}
	}
}
