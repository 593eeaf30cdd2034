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
	"pinch/cmd/pinch/internal/report/result"
	"pinch/executor"
	"pinch/internal/lang/value"
	"pinch/internal/salt/cliarg"
	"pinch/roster"
)

func callCommand() command {
	return command{
		name: "call", saltName: "salt-call", kind: config.Minion, run: runCall, completeArgument: completeFirst(executor.FunctionNames),
		summary: "run a function on this machine, without SSH", arguments: "FUNCTION [ARG...] [KEY=VALUE...]",
		example: "pinch call state.apply site test=True\npinch call --file-root=./salt grains.get os",
		options: slices.Concat(generalOptions(), outputOptions(), jobOptions(), liveOptions(), []option{
			{names: "id", key: "id", argument: "ID", help: "go by ID in top files and pillar"},
			{names: "file-root", key: "file_root", argument: "DIR", repeatable: true, help: "serve DIR as the base saltenv"},
			{names: "pillar-root", key: "pillar_root", argument: "DIR", repeatable: true, help: "read the base pillar from DIR"},
			{names: "module-dirs m", key: "module_dirs", argument: "DIR", repeatable: true, help: "also load modules of Python from DIR"},
			{names: "grains g", key: "grains_run", help: "print the grains"},
			{names: "doc d documentation", key: "doc", help: "print the documentation of FUNCTION"},
			{names: "retcode-passthrough", key: "retcode_passthrough", help: "exit with the function's own retcode"},
			{names: "cachedir", key: "cachedir", argument: "DIR", help: "keep the cache in DIR"},
			{names: "output-diff", key: "state_output_diff", help: "leave out states that had nothing to do"},
			// pinch call is always local, tells no master, and collects grains afresh.
			{names: "local"}, {names: "no-return-event"}, {names: "refresh-grains-cache"}, {names: "skip-grains"},
		}),
	}
}

// request reads FUNCTION [ARG...].
func (in *invocation) request(words []string) controller.Request {
	noParse := strings.Split(strings.Join(in.settings.NoParse, ","), ",")
	return controller.Request{Function: words[0], Args: cliarg.Parse(words[1:], noParse)}
}

func title(request controller.Request) string { return jobs.Title(request.Function, request.Args) }

// localID names this machine in the results, as in salt-call's.
const localID = "local"

func runCall(ctx context.Context, in *invocation) error {
	s, words := in.settings, in.words
	if s.ShowGrains {
		words = []string{"grains.items"}
	} else if s.ShowDoc {
		words = append([]string{"sys.doc"}, words...)
	}
	if len(words) == 0 {
		return usageErrorf("name a function, as in: pinch call test.ping")
	}
	if err := cmp.Or(in.checkLive(), in.replaceRoots(s.FileRoots.Name, s.FileRoot), in.replaceRoots(s.PillarRoots.Name, s.PillarRoot)); err != nil {
		return err
	}
	c, err := controller.New(in.config, in.log)
	if err != nil {
		return err
	}
	// A call is not recorded. Of a plan, only the timeout means something for one host.
	job := rollout.Job{Request: in.request(words), Hosts: []roster.Host{{ID: localID}}, Target: localID, Unrecorded: true}
	job.Timeout = config.Read[rollout.Options](in.config).Timeout
	release, err := in.attachInput(&job)
	if err != nil {
		return err
	}
	defer release()
	run, err := rollout.Begin(ctx, c, job)
	if err != nil {
		return err
	}
	printer, err := in.newPrinter(title(job.Request))
	if err != nil {
		return err
	}
	local, err := c.Local()
	if err != nil {
		return err
	}
	ctx, show, stopStream := in.startStream(ctx, job.Request.Function)
	defer stopStream()
	var printErr error
	hosts, err := run.Finish(ctx, local, controller.Observer{Output: show, Done: func(r result.Result) {
		printer.add(r)
		printErr = printer.close() // The only result does not wait for the returners.
	}})
	err = errors.Join(printErr, err)
	retcode := hosts[0].Retcode
	switch {
	case s.RetcodePassthrough && retcode > 0 && retcode < 256:
		return &passedStatus{retcode, err}
	case in.program == "salt-call" && retcode != 0:
		return &passedStatus{saltCallFailed, err}
	}
	return in.verdict(hosts, err)
}

// replaceRoots makes dirs, if an option gave any, the only roots of a setting.
func (in *invocation) replaceRoots(setting string, dirs value.Value) error {
	if dirs == nil {
		return nil
	}
	return in.config.Set(setting, value.DictOf("base", value.OneOrMany(dirs)))
}
