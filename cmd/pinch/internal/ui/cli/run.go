package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/cmd/pinch/internal/transport"
)

func runCommand() command {
	return command{
		name: "run", saltName: "salt-run", kind: config.Master, run: runRunner,
		summary: "run a function of the controller's", arguments: "RUNNER [ARG...] [KEY=VALUE...]",
		example: "pinch run jobs.lookup_jid 20260316190000123456\npinch run manage.status\npinch run manage.up tgt='web*'\n\nThe runners: " + strings.Join(runner.Names(), ", "),
		options: slices.Concat(generalOptions(), outputOptions(), rosterOptions(), scanOptions(), loginOptions(), []option{
			{names: "max-procs", key: "ssh_max_procs", argument: "N", help: "probe N hosts at a time (25)"},
			{names: "timeout t", key: "ssh_timeout", argument: "SECONDS", help: "wait SECONDS for a host whose roster entry has no timeout"},
		}),
	}
}

func runRunner(ctx context.Context, in *invocation) error {
	if len(in.words) == 0 {
		return usageErrorf("name a runner: %s", strings.Join(runner.Names(), ", "))
	}
	request := in.request(in.words)
	result, err := runner.Run(ctx, runner.Env{Config: in.config, Probe: in.probe}, request.Function, request.Args)
	if _, wrong := errors.AsType[*runner.UsageError](err); wrong {
		return &statusError{statusUsage, err}
	} else if err != nil && !errors.Is(err, jobs.ErrNotFound) {
		return err
	}
	if result.Note != "" {
		in.log.Warn(result.Note)
	}
	if in.config.String("output") == "" && result.Outputter != "" {
		in.config.Opts.Set("output", result.Outputter)
	}
	if result.Job == nil || !output.IsReport(in.config.String("output")) {
		return errors.Join(in.show(result.Data), err)
	} else if err != nil {
		return err
	}
	return in.reportOn(*result.Job)
}

// reportOn prints a job from the history as junit or markdown. A host that did not return has failed.
func (in *invocation) reportOn(job jobs.Job) error {
	args, _ := job.Args()
	p, err := in.newPrinter(title(controller.Request{Function: job.Function(), Args: args}))
	if err != nil {
		return err
	}
	for _, id := range job.Hosts() {
		r := job.Return(id)
		p.add(controller.Result{ID: id, Return: r.Value, Retcode: r.Retcode, Unreachable: r.Unreachable, Skipped: r.Skipped, Duration: r.Duration})
	}
	return p.close()
}

func (in *invocation) probe(ctx context.Context, target, kind, function string, timeout time.Duration) ([]runner.Answer, error) {
	c, err := controller.New(in.config, in.log)
	if err != nil {
		return nil, err
	}
	hosts, err := c.Match(ctx, target, kind)
	if err != nil {
		return nil, err
	} else if len(hosts) == 0 {
		return nil, fmt.Errorf("no host in the roster matches %q", target)
	}
	fleet, err := c.Fleet(transport.TerminalPrompt(ctx))
	if err != nil {
		return nil, err
	}
	defer fleet.Close()
	return rollout.Probe(ctx, fleet, hosts, function, timeout), nil
}
