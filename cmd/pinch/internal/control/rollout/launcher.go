package rollout

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/salt/secret"
	"pinch/roster"
)

// A Launcher starts jobs on behalf of one caller, and within that caller's limits. A runner is given one.
type Launcher struct {
	Config *config.Config
	Log    *slog.Logger
	// User is who the history names.
	User   string
	ViaAPI bool
	// Within, if set, is the controller of the orchestration that the jobs are a part of.
	Within *controller.Controller
	// Passwords is for Job.Passwords, and NoLog says that a step around the jobs has no_log.
	Passwords *secret.Set
	NoLog     bool
	// Prompt asks for a password, and is nil when nobody can answer.
	Prompt transport.Prompt
	// Select returns the hosts of the job's target, or refuses the job.
	Select func(ctx context.Context, c *controller.Controller, job Job) ([]roster.Host, error)
	// Reserve, if set, is called before hosts are reached, and may refuse that.
	Reserve func() (release func(), err error)
}

// Controller returns one for the next job.
func (l Launcher) Controller() (*controller.Controller, error) {
	if l.Within != nil {
		return l.Within.ForStep("")
	}
	return controller.New(l.Config, l.Log)
}

// Record is Begin, as the caller, for a job that needs no fleet of its own.
func (l Launcher) Record(ctx context.Context, c *controller.Controller, job Job) (*Run, error) {
	job.User, job.ViaAPI, job.Passwords = l.User, l.ViaAPI, l.Passwords
	job.Step.NoLog = job.Step.NoLog || l.NoLog
	return Begin(ctx, c, job)
}

// Finished is a job that a Launcher has run.
type Finished struct {
	JID   string
	Hosts []roster.Host
	// Results are sorted by ID.
	Results []result.Result
}

// Run runs a job over SSH on the hosts of its target, and waits for it. A connectTimeout of zero leaves the roster's.
// As with Finish, a host that fails is no error.
func (l Launcher) Run(ctx context.Context, job Job, connectTimeout time.Duration) (Finished, error) {
	c, err := l.Controller()
	if err != nil {
		return Finished{}, err
	}
	if job.Hosts, err = l.Select(ctx, c, job); err != nil {
		return Finished{}, err
	}
	for i, host := range job.Hosts {
		job.Hosts[i].Timeout = cmp.Or(connectTimeout, host.Timeout)
	}
	launched, err := l.Begin(ctx, c, job)
	if err != nil {
		return Finished{}, err
	}
	results, err := launched.Results(ctx)
	return Finished{JID: launched.JID, Hosts: job.Hosts, Results: results}, err
}

// Launched is a job that has begun and holds a fleet. One of Wait and Results must be called.
type Launched struct {
	*Run
	fleet   *controller.Fleet
	release func()
}

// Begin is the first half of Run, for a job whose hosts are selected already.
func (l Launcher) Begin(ctx context.Context, c *controller.Controller, job Job) (launched Launched, err error) {
	release := func() {}
	if l.Reserve != nil {
		if release, err = l.Reserve(); err != nil {
			return Launched{}, err
		}
	}
	fleet, err := c.Fleet(l.Prompt)
	if err != nil {
		release()
		return Launched{}, err
	}
	run, err := l.Record(ctx, c, job)
	if err != nil {
		release()
		return Launched{}, errors.Join(err, fleet.Close())
	}
	return Launched{run, fleet, release}, nil
}

// Wait runs the job to its end.
func (l Launched) Wait(ctx context.Context, observer controller.Observer) error {
	defer l.release()
	defer l.fleet.Close()
	_, err := l.Finish(ctx, l.fleet, observer)
	return err
}

// Results is Wait, and keeps the results. They are sorted by ID.
func (l Launched) Results(ctx context.Context) ([]result.Result, error) {
	defer l.release()
	defer l.fleet.Close()
	return l.Run.Results(ctx, l.fleet, controller.Observer{})
}
