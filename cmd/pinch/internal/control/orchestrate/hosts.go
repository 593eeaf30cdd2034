package orchestrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/match"
)

// hostStep is what salt.state and salt.function both declare.
type hostStep struct {
	step
	Target     value.Value `arg:"tgt,required"`
	TargetType string      `arg:"tgt_type,alias=expr_form"`
	Roster     string      `arg:"roster"`
	Subset     int         `arg:"subset"`

	Batch     []string                     `arg:"batch"`
	BatchWait bind.Optional[time.Duration] `arg:"batch_wait"`
	MaxFail   string                       `arg:"max_fail"`
	Timeout   bind.Optional[time.Duration] `arg:"timeout"`
	Failhard  bind.Optional[bool]          `arg:"failhard"`

	AllowFail int `arg:"allow_fail"`
	// Excused may fail, and count for nothing.
	Excused []string `arg:"fail_minions"`
	// ExpectAll makes a failure of each host that does not answer. Salt's salt.function passes over them unless it is told.
	ExpectAll bool `arg:"expect_minions" default:"true"`

	_ bind.Inert   `arg:"ssh,orchestration_jid"`
	_ bind.Lacking `arg:"ret,ret_config,ret_kwargs"`
}

// A hostJob is a step's job that has not begun.
type hostJob struct {
	rollout.Job
	controller *controller.Controller
}

// prepare checks the step and the caller's limits, and finds the hosts.
func (s hostStep) prepare(request controller.Request) (job hostJob, err error) {
	if s.o.Applies && appliesStates(request.Function) && !request.Args.Keywords.Has("test") {
		request.Args.Keywords.Set("test", false)
	}
	job.Request, job.Step = request, s.tie()
	if s.o.Limits != nil {
		if err := s.o.Limits.MayCall(request.Function); err != nil {
			return job, err
		}
	}
	if job.Plan, err = s.plan(config.Read[rollout.Options](s.o.Config), config.Read[engineSettings](s.o.Config)); err != nil {
		return job, err
	}
	job.TargetType = s.TargetType
	if _, isList := value.Items(s.Target); isList {
		job.TargetType = cmp.Or(job.TargetType, "list")
	}
	job.Target = match.Joined(s.Target, job.TargetType)
	var absent []string
	if absent, err = s.o.find(&job, s.Roster); err != nil {
		return job, err
	}
	absent = slices.DeleteFunc(absent, s.excuses)
	if len(absent) > 0 && s.ExpectAll && len(job.Hosts) > 0 {
		return job, fmt.Errorf("nothing was run, because the roster lacks %s", strings.Join(absent, ", "))
	}
	return job, nil
}

func appliesStates(function string) bool {
	return slices.Contains([]string{"state.apply", "state.highstate", "state.single", "state.sls", "state.sls_id", "state.top"}, function)
}

// Refusal has a check report what is wrong whatever the roster holds.
func (s hostStep) Refusal() error {
	_, err := s.plan(rollout.Options{}, engineSettings{})
	return err
}

// find gives a job its controller and its hosts, and returns those that a list names in vain.
func (o *orchestration) find(job *hostJob, rosterKind string) (absent []string, err error) {
	if job.controller, err = o.Within.ForStep(rosterKind); err != nil {
		return nil, err
	}
	if strings.TrimSpace(job.Target) == "" {
		return nil, nil // As a regular expression it would match every host.
	}
	target := controller.StepTarget{Expression: job.Target, Kind: job.TargetType}
	if o.Limits != nil {
		target.Allows = func(id string) bool { return o.Limits.MayTarget(id) == nil }
	}
	if job.Hosts, absent, err = job.controller.MatchForStep(o.ctx, target); err != nil {
		return nil, err
	}
	for _, host := range job.Hosts {
		// Running on a part of the target would look like success on all of it.
		if o.Limits != nil {
			if err := o.Limits.MayTarget(host.ID); err != nil {
				return nil, fmt.Errorf("%q matches %w", job.Target, err)
			}
		}
	}
	return absent, nil
}

func noMatch(lead string, job hostJob) error {
	return fmt.Errorf("%s: no host in the roster matches %q", lead, job.Target)
}

type engineSettings struct {
	Failhard bool `setting:"failhard"`
}

// plan lays the step's choices over the configuration's.
func (s hostStep) plan(configured rollout.Options, engine engineSettings) (rollout.Plan, error) {
	if s.Subset < 0 || s.AllowFail < 0 || s.Timeout.Value < 0 {
		return rollout.Plan{}, errors.New("subset, allow_fail and timeout must not be negative")
	}
	options := rollout.Options{
		Batch: cmp.Or(strings.Join(s.Batch, ","), configured.Batch), MaxFail: cmp.Or(s.MaxFail, configured.MaxFail),
		BatchWait: s.BatchWait.Or(configured.BatchWait), Timeout: s.Timeout.Or(configured.Timeout),
	}
	// As in Salt, failhard also starts no further batch.
	if s.MaxFail == "" && options.Batch != "" && s.Failhard.Or(engine.Failhard) {
		options.MaxFail = fmt.Sprint(s.AllowFail)
	}
	return options.PlanOfStep()
}

func (s hostStep) excuses(id string) bool {
	return slices.ContainsFunc(strings.Split(strings.Join(s.Excused, ","), ","), func(name string) bool { return strings.TrimSpace(name) == id })
}
