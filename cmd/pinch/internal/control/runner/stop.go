package runner

import (
	"context"
	"fmt"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/internal/lang/value"
)

// jobsStop stops a running job as Ctrl-C would, and waits until that has recorded its end.
type jobsStop struct {
	JID jobID `arg:"jid,required"`
	source
}

func (s jobsStop) run(ctx context.Context, env Env) (value.Value, error) {
	job, err := s.job(ctx, env, s.JID, jobs.Verdicts)
	if err == nil && env.Limits != nil {
		err = env.Limits.MayStop(job)
	}
	if err != nil {
		return false, err
	}
	store, err := jobs.Open(config.Read[jobs.Options](env.Config), s.Store)
	if err == nil {
		err = jobs.Stop(ctx, store, job.JID, env.User)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", job.JID, err)
	}
	return true, nil
}
