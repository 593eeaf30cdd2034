package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/report/outcome"
	"pinch/cmd/pinch/internal/report/returner"
	"pinch/internal/lang/value"
	"pinch/internal/salt/cliarg"
)

func callCommand() command {
	return command{
		name: "call", saltName: "salt-call", kind: config.Minion, run: runCall,
		summary: "run a function on this machine, without SSH", arguments: "FUNCTION [ARG...] [KEY=VALUE...]",
		example: "pinch call state.apply site test=True\npinch call --file-root=./salt grains.get os",
		options: slices.Concat(generalOptions(), outputOptions(), jobOptions(), []option{
			{names: "id", key: "id", argument: "ID", help: "go by ID in top files and pillar"},
			{names: "file-root", key: "file_root", argument: "DIR", repeatable: true, help: "serve DIR as the base saltenv"},
			{names: "pillar-root", key: "pillar_root", argument: "DIR", repeatable: true, help: "read the base pillar from DIR"},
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
	noParse := strings.Split(strings.Join(value.Strings(value.OneOrMany(in.config.Opts.At("no_parse"))), ","), ",")
	return controller.Request{JID: controller.NewJID(), Function: words[0], Args: cliarg.Parse(words[1:], noParse)}
}

func title(request controller.Request) string { return jobs.Title(request.Function, request.Args) }

func runCall(ctx context.Context, in *invocation) error {
	cfg, words := in.config, in.words
	if cfg.Bool("grains_run") {
		words = []string{"grains.items"}
	} else if cfg.Bool("doc") {
		words = append([]string{"sys.doc"}, words...)
	}
	if len(words) == 0 {
		return usageErrorf("name a function, as in: pinch call test.ping")
	}
	for flag, key := range map[string]string{"file_root": "file_roots", "pillar_root": "pillar_roots"} {
		if dirs := cfg.Opts.At(flag); dirs != nil {
			if err := cfg.Set(key, value.DictOf("base", value.OneOrMany(dirs))); err != nil {
				return err
			}
		}
	}
	c, err := controller.New(cfg, in.log)
	if err != nil {
		return err
	}
	request := in.request(words)
	request.Timeout = cfg.Duration("job_timeout")
	returners, err := returner.New(cfg, cfg.Strings("return"), in.log)
	if err != nil {
		return err
	}
	printer, err := in.newPrinter(title(request))
	if err != nil {
		return err
	}
	result, err := c.RunLocal(ctx, request, controller.Observer{})
	if err != nil {
		return err
	}
	printer.add(result)
	hosts := outcome.Hosts{outcome.Masked(result, jobs.Mask(request.Function, request.Args))}
	report := returner.Report{JID: request.JID, Function: request.Function, Target: result.ID, Hosts: hosts, ChangesFail: cfg.Bool("fail_on_changes")}
	err = errors.Join(printer.close(), returners.Send(ctx, report))
	switch {
	case cfg.Bool("retcode_passthrough") && result.Retcode > 0 && result.Retcode < 256:
		return &statusError{result.Retcode, err}
	case in.program == "salt-call" && result.Retcode != 0:
		return &statusError{1, err}
	}
	return in.verdict(hosts, err)
}
