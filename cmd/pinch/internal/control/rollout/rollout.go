// Package rollout is the one way in which a job is run on hosts: in batches,
// recorded in the history as results arrive, and reported to the returners.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/report/outcome"
	"pinch/cmd/pinch/internal/report/returner"
	"pinch/internal/lang/value"
	"pinch/roster"
)

// Job is what to run, where, and for whom.
type Job struct {
	Plan
	Request controller.Request
	// Hosts are all that the target matched, sorted by ID.
	Hosts              []roster.Host
	Target, TargetType string
	User               string
}

// Run is a job that has its place in the history.
type Run struct {
	// JID is the job's ID, and IDs are the hosts of this shard.
	JID string
	IDs []string

	job       Job
	fleet     *controller.Fleet
	recording *jobs.Recording
	returners returner.Set
	mask      func(value.Value) value.Value

	mu       sync.Mutex
	outcomes outcome.Hosts
	failures int
}

// Begin records the start of a job. If that fails, no host has been touched. Otherwise Finish must be called.
func Begin(ctx context.Context, fleet *controller.Fleet, job Job) (*Run, error) {
	start := jobs.Start{
		Function: job.Request.Function, Args: job.Request.Args, Target: job.Target, TargetType: cmp.Or(job.TargetType, "glob"),
		User: job.User, Shard: job.Shard, Shards: job.Shards, Settings: settingsOf(job.Plan, fleet.Config), Timeout: job.Timeout,
	}
	if job.Request.Raw != "" {
		start.Args = value.ArgsOf(job.Request.Raw)
	}
	r := &Run{job: job, fleet: fleet, mask: jobs.Mask(start.Function, start.Args)}
	r.job.Hosts = nil
	for _, host := range job.Hosts {
		if start.Hosts = append(start.Hosts, host.ID); job.covers(host.ID) {
			r.job.Hosts, r.IDs = append(r.job.Hosts, host), append(r.IDs, host.ID)
		}
	}
	var err error
	// The history writes to pgjsonb itself, as results arrive.
	names := slices.DeleteFunc(fleet.Config.Strings("return"), func(name string) bool { return name == "pgjsonb" })
	if r.returners, err = returner.New(fleet.Config, names, fleet.Log); err != nil {
		return nil, err
	}
	// Two jobs may start in the same microsecond.
	for range 5 {
		start.JID = cmp.Or(job.JID, controller.NewJID())
		r.recording, err = jobs.Begin(ctx, fleet.Config, start, func(text string) { fleet.Log.Warn(text) })
		if job.JID != "" || !errors.Is(err, jobs.ErrExists) {
			break
		}
	}
	if errors.Is(err, jobs.ErrExists) {
		return nil, fmt.Errorf("%w\nhint: only the shards of one job share an ID, and they must agree on its target, function, arguments and number of shards", err)
	} else if err != nil {
		return nil, fmt.Errorf("%w\nhint: nothing was run; `job_cache: False` without event_return runs a job that is not recorded", err)
	}
	r.JID, r.job.Request.JID, r.job.Request.Timeout = start.JID, start.JID, job.Timeout
	return r, nil
}

// ReturnOf is a result as the history has it.
func ReturnOf(r controller.Result) jobs.Return {
	return jobs.Return{
		ID: r.ID, Value: r.Return, Retcode: r.Retcode, Reason: r.Reason, Outputter: r.Outputter,
		Unreachable: r.Unreachable, Skipped: r.Skipped, Duration: r.Duration,
	}
}

// Finish runs the job. Every host gets one result, which is recorded before the observer sees it.
// The error is about the history and the returners: how the hosts fared is in the outcome.
func (r *Run) Finish(ctx context.Context, observer controller.Observer) (outcome.Hosts, error) {
	done := observer.Done
	observer.Done = func(result controller.Result) {
		r.recording.Add(ReturnOf(result))
		r.count(result)
		if done != nil {
			done(result)
		}
	}
	// Without batches, each host that is still waiting for its turn is a later one.
	observer.Admit = r.tooManyFailures
	first := true
	for batch := range slices.Chunk(r.job.Hosts, r.job.batchSize(len(r.job.Hosts))) {
		if r.job.BatchSize.set {
			verdict := r.tooManyFailures()
			observer.Admit = func() error { return verdict }
			if !first && verdict == nil {
				select {
				case <-time.After(r.job.BatchWait):
				case <-ctx.Done():
				}
			}
		}
		first = false
		r.fleet.Run(ctx, batch, r.job.Request, observer)
	}
	slices.SortFunc(r.outcomes, func(a, b outcome.Host) int { return cmp.Compare(a.ID, b.ID) })
	recordErr := r.recording.End()
	report := returner.Report{JID: r.JID, Function: r.job.Request.Function, Target: r.job.Target, Hosts: r.outcomes}
	report.ChangesFail = r.fleet.Config.Bool("fail_on_changes")
	if r.job.Shards > 0 {
		report.Shard = fmt.Sprintf("%d/%d", r.job.Shard, r.job.Shards)
	}
	return r.outcomes, errors.Join(recordErr, r.returners.Send(ctx, report))
}

func (r *Run) count(result controller.Result) {
	host := outcome.Masked(result, r.mask)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes = append(r.outcomes, host)
	if host.Status == outcome.Failed || host.Status == outcome.Unreachable {
		r.failures++
	}
}

func (r *Run) tooManyFailures() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if allowed := r.job.MaxFail.of(len(r.IDs)); r.job.MaxFail.set && r.failures > allowed {
		return fmt.Errorf("skipped, because %d of the hosts failed and --max-fail allows %d", r.failures, allowed)
	}
	return nil
}
