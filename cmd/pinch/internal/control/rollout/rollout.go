// Package rollout is the one way in which a job is run on hosts: in batches,
// recorded in the history as results arrive, and reported to the returners.
// It touches nothing itself but to look for a roster's files.
package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"pinch/cmd/pinch/internal/control/checkouts"
	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/report/returner"
	"pinch/internal/base/pause"
	"pinch/internal/lang/value"
	"pinch/internal/salt/secret"
	"pinch/roster"
)

// StdinSetting marks, among a job's settings, that it had input. The history never has the data.
const StdinSetting = "stdin"

// Job is what to run, where, and for whom.
type Job struct {
	Plan
	Request controller.Request
	// Hosts are all that the target matched, sorted by ID.
	Hosts              []roster.Host
	Target, TargetType string
	User               string
	ViaAPI             bool
	Step               jobs.Step
	// Passwords, if set, gathers those among the arguments of an orchestration's jobs, whose results all go into its record.
	Passwords *secret.Set
	// Through, if set, comes between the job and its hosts.
	Through func(Hosts) Hosts
	// Judge, if set, may fail a result before it is recorded.
	Judge func(result.Result) result.Result
	// CountsAsFailed, if set, says which results MaxFail counts.
	CountsAsFailed func(result.Result) bool
	// Unrecorded keeps the job out of the history, and Unreported from the returners.
	Unrecorded, Unreported bool
}

// Hosts is the way to a job's hosts: a controller's Fleet, or its Local.
type Hosts interface {
	Run(ctx context.Context, hosts []roster.Host, request controller.Request, observer controller.Observer)
}

// reporting are the settings for the end of a job.
type reporting struct {
	Returners   []string `setting:"return"`
	ChangesFail bool     `setting:"fail_on_changes"`
	returner.Options
}

// Run is a job that has begun.
type Run struct {
	// JID is the job's ID, and IDs are the hosts of this shard.
	JID string
	IDs []string

	job       Job
	reporting reporting
	recording *jobs.Recording // Nil for a job that is not recorded.
	returners returner.Set
	mask      func(value.Value) value.Value

	mu        sync.Mutex
	summaries result.Summaries
	failures  int
	stopped   error
}

// Begin checks the returners and records the start of a job. If that fails, no host has been touched.
// Otherwise Finish must be called, unless the job is Unrecorded.
func Begin(ctx context.Context, c *controller.Controller, job Job) (*Run, error) {
	r := &Run{job: job, reporting: config.Read[reporting](c.Config), mask: jobs.Mask(job.Request.Function, job.args())}
	r.job.Hosts = nil
	for _, host := range job.Hosts {
		if job.covers(host.ID) {
			r.job.Hosts, r.IDs = append(r.job.Hosts, host), append(r.IDs, host.ID)
		}
	}
	names := r.reporting.Returners
	if job.Unreported {
		names = nil
	} else if !job.Unrecorded {
		// The history writes to pgjsonb itself, as results arrive.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "pgjsonb" })
	}
	var err error
	if r.returners, err = returner.New(r.reporting.Options, names, c.Log); err != nil {
		return nil, err
	}
	if job.Unrecorded {
		r.JID = cmp.Or(job.JID, controller.NewJID())
	} else if r.JID, r.recording, err = job.record(ctx, c); err != nil {
		return nil, err
	}
	r.job.Request.JID, r.job.Request.Timeout = r.JID, job.Timeout
	r.job.Request.NoLog = job.Step.NoLog
	return r, nil
}

// args are the job's arguments as the history has them.
func (job Job) args() value.Args {
	if job.Request.Raw != "" {
		return value.ArgsOf(job.Request.Raw)
	}
	return job.Request.Args
}

func (job Job) record(ctx context.Context, c *controller.Controller) (jid string, recording *jobs.Recording, err error) {
	start := jobs.Start{
		Function: job.Request.Function, Args: c.MaskedArgs(job.args()), Target: job.Target, TargetType: cmp.Or(job.TargetType, "glob"),
		User: job.User, Shard: job.Shard, Shards: job.Shards, Settings: settingsOf(job.Plan, c.Config), Timeout: job.Timeout,
		Commits: c.Commits, ViaAPI: job.ViaAPI, Step: job.Step, Passwords: job.Passwords,
		Tree: checkouts.Find(c.Config, job.Request.Args.Keywords.StringAt("saltenv")),
	}
	if job.Request.Input != nil {
		start.Settings.Set(StdinSetting, true)
	}
	for _, host := range job.Hosts {
		start.Hosts = append(start.Hosts, host.ID)
	}
	// Two jobs may start in the same microsecond.
	for range 5 {
		start.JID = cmp.Or(job.JID, controller.NewJID())
		recording, err = jobs.Begin(ctx, config.Read[jobs.Options](c.Config), start, func(text string) { c.Log.Warn(text) })
		if job.JID != "" || !errors.Is(err, jobs.ErrExists) {
			break
		}
	}
	if errors.Is(err, jobs.ErrExists) {
		err = fmt.Errorf("%w\nhint: only the shards of one job share an ID, and they must agree on its target, function, arguments and number of shards", err)
	} else if err != nil {
		err = fmt.Errorf("%w\nhint: nothing was run; `job_cache: False` without event_return runs a job that is not recorded", err)
	}
	return start.JID, recording, err
}

// Finish runs the job. Every host gets one result, which is recorded before the observer sees it.
// The error is about the history and the returners: how the hosts fared is in the summaries.
func (r *Run) Finish(ctx context.Context, hosts Hosts, observer controller.Observer) (result.Summaries, error) {
	running := ctx
	if r.recording != nil {
		var stopListening func()
		running, stopListening = r.recording.Listen(ctx)
		defer stopListening()
	}
	done := observer.Done
	observer.Done = func(hostResult result.Result) {
		if r.job.Judge != nil {
			hostResult = r.job.Judge(hostResult)
		}
		if r.recording != nil {
			r.recording.Add(hostResult)
		}
		r.count(hostResult)
		if done != nil {
			done(hostResult)
		}
	}
	if r.job.Through != nil {
		hosts = r.job.Through(hosts)
	}
	r.runBatches(running, hosts, observer)
	if stopped, ok := errors.AsType[jobs.Stopped](context.Cause(running)); ok {
		r.stopped = stopped
	}
	slices.SortFunc(r.summaries, func(a, b result.Summary) int { return cmp.Compare(a.ID, b.ID) })
	var recordErr error
	if r.recording != nil {
		recordErr = r.recording.End()
	}
	report := returner.Report{JID: r.JID, Function: r.job.Request.Function, Target: r.job.Target, Hosts: r.summaries, ChangesFail: r.reporting.ChangesFail}
	if r.job.Shards > 0 {
		report.Shard = fmt.Sprintf("%d/%d", r.job.Shard, r.job.Shards)
	}
	return r.summaries, errors.Join(recordErr, r.returners.Send(ctx, report))
}

// Results is Finish, and keeps the results. They are sorted by ID.
func (r *Run) Results(ctx context.Context, hosts Hosts, observer controller.Observer) ([]result.Result, error) {
	var mu sync.Mutex
	var results []result.Result
	done := observer.Done
	observer.Done = func(hostResult result.Result) {
		if done != nil {
			done(hostResult)
		}
		mu.Lock()
		defer mu.Unlock()
		hostResult.Grains = nil
		results = append(results, hostResult)
	}
	_, err := r.Finish(ctx, hosts, observer)
	slices.SortFunc(results, result.ByID)
	return results, err
}

// Stopped returns, after Finish, the jobs.Stopped with which jobs.stop has ended the job, or nil.
func (r *Run) Stopped() error { return r.stopped }

// Step returns the step that the job is.
func (r *Run) Step() jobs.Step { return r.job.Step }

// Request returns what the job runs.
func (r *Run) Request() controller.Request { return r.job.Request }

// Hosts returns those of this shard.
func (r *Run) Hosts() []roster.Host { return r.job.Hosts }

// Target returns the job's target, as it was written.
func (r *Run) Target() string { return r.job.Target }

func (r *Run) runBatches(ctx context.Context, hosts Hosts, observer controller.Observer) {
	// Without batches, each host that is still waiting for its turn is a later one.
	observer.Admit = r.tooManyFailures
	for index, left := 0, r.job.Hosts; len(left) > 0; index++ {
		if len(r.job.Batches) > 0 {
			refusal := r.tooManyFailures()
			observer.Admit = func() error { return refusal }
			if index > 0 && refusal == nil {
				_ = pause.For(ctx, r.job.BatchWait) // Each host's result tells of an interrupt.
			}
		}
		size := min(r.job.batchSize(index, len(r.job.Hosts)), len(left))
		hosts.Run(ctx, left[:size], r.job.Request, observer)
		left = left[size:]
	}
}

func (r *Run) count(hostResult result.Result) {
	host := hostResult.MaskedSummary(r.mask)
	failed := host.Status == result.Failed || host.Status == result.Unreachable
	if r.job.CountsAsFailed != nil {
		failed = !hostResult.Skipped && r.job.CountsAsFailed(hostResult)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summaries = append(r.summaries, host)
	if failed {
		r.failures++
	}
}

func (r *Run) tooManyFailures() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	allowed := r.job.MaxFail.of(len(r.IDs))
	if r.job.MaxFail.set && r.failures > allowed {
		limit := "--max-fail"
		if r.job.Step.Parent != "" {
			limit = "the step"
		}
		return fmt.Errorf("skipped, because %d of the hosts failed and %s allows %d", r.failures, limit, allowed)
	}
	return nil
}
