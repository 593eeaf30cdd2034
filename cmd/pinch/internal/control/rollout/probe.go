package rollout

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/internal/lang/value"
	"pinch/roster"
)

// Probe calls a function on hosts for a runner. That is no job, and is not recorded.
func Probe(ctx context.Context, fleet *controller.Fleet, hosts []roster.Host, function string, timeout time.Duration) []runner.Answer {
	hosts = slices.Clone(hosts)
	addresses := map[string]string{}
	for i, host := range hosts {
		addresses[host.ID], hosts[i].Timeout = host.Host, cmp.Or(timeout, host.Timeout)
	}
	var mu sync.Mutex
	var answers []runner.Answer
	fleet.Run(ctx, hosts, controller.Request{JID: controller.NewJID(), Function: function}, controller.Observer{Done: func(r controller.Result) {
		if r.Retcode != 0 {
			fleet.Log.Info(r.ID + ": " + value.Str(r.Return))
		}
		mu.Lock()
		defer mu.Unlock()
		answers = append(answers, runner.Answer{ID: r.ID, Address: addresses[r.ID], OK: r.Retcode == 0, Return: r.Return})
	}})
	return answers
}
