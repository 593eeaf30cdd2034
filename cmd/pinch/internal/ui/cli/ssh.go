package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"os/user"
	"slices"
	"strings"
	"syscall"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/ui/progress"
)

func sshCommand() command {
	return command{
		name: "ssh", saltName: "salt-ssh", kind: config.Master, run: runSSH, completeArgument: completeSSH,
		summary: "run a function on the roster's hosts", arguments: "TARGET FUNCTION [ARG...] [KEY=VALUE...]",
		example: "pinch ssh 'web*' state.apply site test=True --plan-out=site.plan\npinch ssh --plan=site.plan\npinch ssh -L web1,db1 cmd.run uptime\npinch ssh web1 -r 'uname -a'",
		options: slices.Concat(generalOptions(), outputOptions(), jobOptions(), liveOptions(), runOptions(), rolloutOptions(), planOptions(),
			rosterOptions(), scanOptions(), targetOptions(), loginOptions(), deployOptions()),
	}
}

func runSSH(ctx context.Context, in *invocation) error {
	if in.settings.ListHosts && in.settings.Plan+in.settings.PlanOut != "" {
		return usageErrorf("--hosts runs no job, so it neither makes nor applies a plan")
	} else if in.settings.ListHosts {
		return listHosts(ctx, in)
	}
	if err := in.checkLive(); err != nil {
		return err
	}
	var earlier *rerun
	if in.settings.RerunFailed.Set {
		var err error
		if earlier, err = in.earlierJob(ctx); err != nil {
			return fmt.Errorf("--rerun-failed: %w", err)
		}
	}
	held, err := in.planToApply(ctx, earlier)
	if err != nil {
		return err
	}
	c, job, err := in.newJob()
	if c == nil || err != nil {
		return err
	}
	switch {
	case held != nil:
		err = held.describe(ctx, c, earlier, &job)
	case earlier != nil:
		if err = in.describeRerun(ctx, c, earlier, &job); err == nil {
			err = in.refuseWithoutInput(earlier, job.Request)
		}
	default:
		err = in.describe(ctx, c, &job)
	}
	if err != nil {
		return err
	}
	release, err := in.attachInput(&job)
	if err != nil {
		return err
	}
	defer release()
	return in.runJob(ctx, c, job, held)
}

// newJob returns a job that is still to be described. Without a controller, --async has left it to another process.
func (in *invocation) newJob() (c *controller.Controller, job rollout.Job, err error) {
	job.User = userName()
	if job.Plan, err = config.Read[rollout.Options](in.config).Plan(); err != nil {
		return nil, job, &usageError{err}
	}
	if starts, err := in.startIfAsync(); starts || err != nil {
		return nil, job, err
	}
	c, err = controller.New(in.config, in.log)
	return c, job, err
}

// runJob runs a job that has been described. held is nil without a plan to apply.
func (in *invocation) runJob(ctx context.Context, c *controller.Controller, job rollout.Job, held *heldPlan) error {
	printer, err := in.newPrinter(title(job.Request))
	if err != nil {
		return err
	}
	conclude := func(*rollout.Run, result.Summaries) error { return nil }
	if in.settings.PlanOut != "" {
		writer, err := in.startPlan(ctx, &job)
		if err != nil {
			return err
		}
		defer writer.discard()
		conclude = func(run *rollout.Run, _ result.Summaries) error { return writer.write(ctx, run) }
	} else if held != nil {
		conclude = held.conclude
	}
	if len(job.Hosts) == 0 { // There is nothing to run again.
		return printer.close()
	}
	fleet, err := c.Fleet(in.prompt(ctx))
	if err != nil {
		return err
	}
	defer fleet.Close()
	run, err := rollout.Begin(ctx, c, job)
	if err != nil {
		return err
	}
	in.begun(run.JID)
	printer.describe(run.JID, job.Target, job.User)
	if len(run.IDs) == 0 {
		in.notef("none of the %d matching hosts is in shard %d/%d", len(job.Hosts), job.Shard, job.Shards)
	}
	hosts, err := in.follow(ctx, run, fleet, printer)
	return errors.Join(run.Stopped(), in.verdict(hosts, errors.Join(err, conclude(run, hosts))))
}

// begun is called once the command's job is recorded.
func (in *invocation) begun(jid string) {
	// If the reader of the results goes away, the job must still end in order and be recorded.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if in.settings.Async {
		if err := in.detach(jid); err != nil {
			in.log.Warn("the job could not be put in the background: " + err.Error())
		}
	}
	if in.settings.Verbose {
		fmt.Fprintln(in.stderr, "Executing job with jid", jid)
	}
}

func (in *invocation) showsProgress() bool {
	s := in.settings
	isQuiet := s.Output.Value == "quiet" || s.LogLevel == "quiet"
	return !s.NoProgress && !s.Async && !isQuiet
}

// describe fills in what the job runs, and where.
func (in *invocation) describe(ctx context.Context, c *controller.Controller, job *rollout.Job) (err error) {
	if len(in.words) < 2 {
		return usageErrorf("name a target and a function, as in: pinch ssh '*' test.ping")
	}
	if job.Request, err = in.sshRequest(in.words[1:]); err != nil {
		return err
	}
	job.Target, job.TargetType = in.words[0], string(in.settings.TargetType)
	job.Hosts, err = in.matchHosts(ctx, c)
	return err
}

func (in *invocation) sshRequest(words []string) (controller.Request, error) {
	if !in.settings.RawShell {
		return in.request(words), nil
	}
	command := strings.Join(words, " ")
	if strings.TrimSpace(command) == "" {
		return controller.Request{}, usageErrorf("the command is empty")
	}
	return controller.Request{Function: controller.RawFunction, Raw: command}, nil
}

// userName is who runs the job, in Salt's form.
func userName() string {
	if name := os.Getenv("SUDO_USER"); name != "" {
		return "sudo_" + name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprint(os.Getuid()))
}

// prompt asks on the terminal, with the progress out of the way.
func (in *invocation) prompt(ctx context.Context) transport.Prompt {
	ask := transport.TerminalPrompt(ctx)
	if ask == nil {
		return nil
	}
	return func(question string, echo bool) (string, error) {
		defer in.screen.Pause()()
		return ask(question, echo)
	}
}

// follow runs the job, and prints its progress and its results.
func (in *invocation) follow(ctx context.Context, run *rollout.Run, fleet *controller.Fleet, printer *printer) (result.Summaries, error) {
	observer := controller.Observer{Done: printer.add}
	var display *progress.Display
	if in.showsProgress() {
		display = progress.Start(in.screen, len(run.IDs))
		observer = display.Observer(printer.add)
	}
	ctx, show, stopStream := in.startStream(ctx, run.Request().Function)
	defer stopStream()
	observer.Output = show
	hosts, err := run.Finish(ctx, fleet, observer)
	if display != nil {
		display.Stop()
	}
	err = errors.Join(err, printer.close())
	if display != nil {
		display.Summary(run.JID, hosts)
	}
	if skipped := hosts.With(result.Skipped); len(skipped) > 0 {
		in.notef("skipped: %s", strings.Join(skipped, ", "))
	}
	return hosts, err
}

// verdict says how a job went. err is what went wrong in writing, recording or reporting its results.
func (in *invocation) verdict(hosts result.Summaries, err error) error {
	changed := hosts.With(result.Changed)
	switch {
	case !hosts.Succeeded():
		return &hostsFailed{err}
	case err == nil && len(changed) > 0 && in.settings.ChangesFail:
		return changesFound(changed)
	}
	return err
}
