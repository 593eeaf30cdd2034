package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/output"
)

func runCommand() command {
	return command{
		name: "run", saltName: "salt-run", kind: config.Master, run: runRunner, completeArgument: completeFirst(runner.OperatorNames),
		summary: "run a function of the controller's", arguments: "RUNNER [ARG...] [KEY=VALUE...]",
		example: "pinch run jobs.lookup_jid 20260316190000123456\npinch run manage.status\npinch run manage.up tgt='web*'\n\nThe runners: " + strings.Join(runner.OperatorNames(), ", "),
		options: slices.Concat(generalOptions(), outputOptions(), rosterOptions(), scanOptions(), loginOptions(), []option{
			{names: "max-procs", key: "ssh_max_procs", argument: "N", help: "probe N hosts at a time (25)"},
			{names: "timeout t", key: "ssh_timeout", argument: "SECONDS", help: "wait SECONDS for a host whose roster entry has no timeout"},
		}),
	}
}

func runRunner(ctx context.Context, in *invocation) error {
	if len(in.words) == 0 {
		return usageErrorf("name a runner: %s", strings.Join(runner.OperatorNames(), ", "))
	}
	request := in.request(in.words)
	launcher := rollout.Launcher{Config: in.config, Log: in.log, User: userName(), Prompt: in.prompt(ctx), Select: selectHosts}
	answer, err := runner.RunWithTree(ctx, runner.Env{Launcher: launcher}, request.Function, request.Args)
	if err != nil && !errors.Is(err, jobs.ErrNotFound) {
		return err
	}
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
		return errors.Join(in.show(answer.Data), err)
	} else if err != nil {
		return err
	}
	return in.reportOn(*answer.Job)
}

// reportOn prints a job from the history as junit or markdown. A host that did not return has failed.
func (in *invocation) reportOn(job jobs.Job) error {
	args, _ := job.Args()
	p, err := in.newPrinter(title(controller.Request{Function: job.Function(), Args: args}))
	if err != nil {
		return err
	}
	for _, id := range job.Hosts() {
		r := job.Result(id)
		r.Reason = "" // It was printed when the job ran.
		p.add(r)
	}
	return p.close()
}
