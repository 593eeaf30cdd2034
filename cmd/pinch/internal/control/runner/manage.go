package runner

import (
	"cmp"
	"context"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/manage"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

func declareManage(name string) call {
	return func(args value.Args) (runner, error) {
		return late(func(ctx context.Context, env Env) (value.Value, error) {
			data, err := manage.Run(ctx, name, args, env.probe)
			return data, blameCaller(err)
		}), nil
	}
}

// blameCaller makes a UsageError of an error that is about an argument.
func blameCaller(err error) error {
	if err != nil && fault.Of(err).Kind == fault.Argument {
		return &UsageError{err}
	}
	return err
}

// probe is a manage.Prober. It only asks a question, so neither the history nor the returners learn of it.
func (env Env) probe(ctx context.Context, target manage.Target, function string) (replies []manage.Reply, err error) {
	job := rollout.Job{
		Request: controller.Request{Function: function}, Target: strings.Join(value.Strings(value.OneOrMany(target.Expression)), ","), TargetType: target.Kind,
		Unrecorded: true, Unreported: true,
	}
	probed, err := env.Run(ctx, job, target.Timeout)
	addresses := map[string]string{}
	for _, host := range probed.Hosts {
		addresses[host.ID] = host.Host
	}
	for _, r := range probed.Results {
		if r.Retcode != 0 {
			env.Log.Info(r.ID + ": " + value.Str(r.Return))
		}
		replies = append(replies, manage.Reply{ID: r.ID, Address: addresses[r.ID], Answered: r.Retcode == 0, Return: r.Return})
	}
	// A host that was not asked is not down.
	return replies, cmp.Or(err, ctx.Err())
}
