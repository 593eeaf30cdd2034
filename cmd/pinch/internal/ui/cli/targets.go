package cli

import (
	"context"
	"errors"
	"fmt"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/internal/lang/value"
	"pinch/roster"
)

// matchHosts returns the hosts that the first word selects. It is an error for there to be none.
func (in *invocation) matchHosts(ctx context.Context, c *controller.Controller) ([]roster.Host, error) {
	if in.words[0] == "" && in.settings.TargetType == "pcre" {
		return nil, usageErrorf("the target is empty, which as a regular expression would match every host; write '.*' for that")
	}
	hosts, err := selectHosts(ctx, c, rollout.Job{Target: in.words[0], TargetType: string(in.settings.TargetType)})
	if errors.Is(err, errNoMatch) || errors.Is(err, roster.ErrNoRoster) {
		err = withHint(err, in.targetHint(ctx, c))
	} else if err != nil {
		err = withHint(err, misreadOptionHint(in.commandLine))
	}
	return hosts, err
}

var errNoMatch = errors.New("no host in the roster matches")

func selectHosts(ctx context.Context, c *controller.Controller, job rollout.Job) ([]roster.Host, error) {
	hosts, err := c.Match(ctx, job.Target, job.TargetType)
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("%w %q", errNoMatch, job.Target)
	}
	return hosts, err
}

// listHosts prints each match's address under the file that lists it, as Salt does. Without a target it lists all.
func listHosts(ctx context.Context, in *invocation) error {
	in.words = append(in.words, "*")
	c, err := controller.New(in.config, in.log)
	if err != nil {
		return err
	}
	hosts, err := in.matchHosts(ctx, c)
	if err != nil {
		return err
	}
	bySource := value.NewDict()
	for _, host := range hosts {
		if !bySource.Has(host.Source) {
			bySource.Set(host.Source, value.NewDict())
		}
		bySource.DictAt(host.Source).Set(host.ID, host.Host)
	}
	return in.show(in.config.Secrets().Value(bySource))
}
