package orchestrate

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/match"
	"pinch/roster"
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

// prepare checks the step and the caller's limits, and finds the hosts. It reaches none.
func (s hostStep) prepare(request controller.Request) (job hostJob, err error) {
	job.Request, job.Step = request, s.tie()
	if s.o.Limits != nil {
		if err := s.o.Limits.MayCall(request.Function); err != nil {
			return job, err
		}
	}
	if job.Plan, err = s.plan(); err != nil {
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
		return job, fault.Missing.Errorf("nothing was run, because the roster lacks %s", strings.Join(absent, ", "))
	}
	return job, nil
}

// find gives a job its controller and its hosts, and returns those that a list names in vain.
func (o *orchestration) find(job *hostJob, rosterKind string) (absent []string, err error) {
	if job.controller, err = o.Within.ForStep(rosterKind); err != nil {
		return nil, err
	}
	if strings.TrimSpace(job.Target) == "" {
		return nil, nil // As a regular expression it would match every host.
	}
	if job.Hosts, absent, err = job.controller.MatchForStep(o.ctx, job.Target, job.TargetType, o.Limits != nil); err != nil {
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
	return fault.Missing.Errorf("%s: no host in the roster matches %q", lead, job.Target)
}

// plan lays the step's choices over the configuration's.
func (s hostStep) plan() (rollout.Plan, error) {
	type engineSettings struct {
		Failhard bool `setting:"failhard"`
	}
	if s.Subset < 0 || s.AllowFail < 0 || s.Timeout.Value < 0 {
		return rollout.Plan{}, errors.New("subset, allow_fail and timeout must not be negative")
	}
	configured := config.Read[rollout.Options](s.o.Config)
	options := rollout.Options{
		Batch: cmp.Or(strings.Join(s.Batch, ","), configured.Batch), MaxFail: cmp.Or(s.MaxFail, configured.MaxFail),
		BatchWait: s.BatchWait.Or(configured.BatchWait), Timeout: s.Timeout.Or(configured.Timeout),
	}
	// As in Salt, failhard also starts no further batch.
	if s.MaxFail == "" && options.Batch != "" && s.Failhard.Or(config.Read[engineSettings](s.o.Config).Failhard) {
		options.MaxFail = fmt.Sprint(s.AllowFail)
	}
	return options.PlanOfStep()
}

func (s hostStep) excuses(id string) bool {
	return slices.ContainsFunc(strings.Split(strings.Join(s.Excused, ","), ","), func(name string) bool { return strings.TrimSpace(name) == id })
}

// A verdict is how a step's job went on its hosts.
type verdict struct {
	jid string
	// isWhole says that it was neither stopped nor lost to the history.
	isWhole bool
	// results are sorted by ID, and without the hosts that were not expected to answer.
	results []result.Result
	// failed leaves out the hosts that are excused.
	failed, skipped []string
	warnings        []string
}

// run runs the job. fails says whether it has failed on a host.
func (s hostStep) run(job hostJob, fails func(result.Result) bool) (verdict, error) {
	isAbsent := func(r result.Result) bool { return r.Unreachable && !s.ExpectAll }
	job.CountsAsFailed = func(r result.Result) bool { return !s.excuses(r.ID) && !isAbsent(r) && fails(r) }
	job.Request.IsStep = true
	fleet, err := job.controller.Fleet(s.o.Prompt)
	if err != nil {
		return verdict{}, err
	}
	defer fleet.Close()
	if s.Subset > 0 {
		job.Hosts = s.o.someThatAnswer(fleet, job.Hosts, s.Subset)
	}
	jid, results, err := s.o.finish(job, fleet)
	v, mask := verdict{jid: jid, isWhole: err == nil}, jobs.Mask(job.Request.Function, job.Request.Args)
	for _, r := range results {
		switch {
		case isAbsent(r):
			v.warnings = append(v.warnings, fmt.Sprintf("%s did not answer: %s", r.ID, value.Str(r.Return)))
			continue
		case r.Skipped:
			v.skipped = append(v.skipped, r.ID)
		case job.CountsAsFailed(r):
			v.failed = append(v.failed, r.ID)
		}
		if r.Reason != "" {
			v.warnings = append(v.warnings, r.ID+": "+value.Str(mask(r.Reason)))
		}
		r.Return = mask(r.Return) // It goes into the orchestration's record, which knows nothing of this job's arguments.
		v.results = append(v.results, r)
	}
	return v, err
}

// failure is nil if the step has succeeded. lead begins the message.
func (s hostStep) failure(v verdict, lead string) error {
	var parts []string
	if len(v.failed) > s.AllowFail || len(v.failed) > 0 && len(v.skipped) > 0 {
		parts = append(parts, lead+" failed on minions: "+strings.Join(v.failed, ", "))
	}
	if len(v.skipped) > 0 {
		parts = append(parts, "Not started on: "+strings.Join(v.skipped, ", "))
	}
	if len(parts) == 0 {
		return nil
	}
	return errors.New(strings.Join(parts, "\n"))
}

// own are the keys that a step's result has beside the usual ones.
func (s hostStep) own(v verdict) *value.Dict {
	warnings := v.warnings
	if len(v.failed) > 0 && v.isWhole && s.failure(v, "") == nil {
		warnings = append(warnings, "allow_fail lets it fail on "+strings.Join(v.failed, ", "))
	}
	own := value.DictOf("warnings", warnings)
	if v.jid != "" {
		own.Set("__jid__", v.jid)
	}
	return own
}

// someThatAnswer picks n hosts at random. As in Salt, those that are down are passed over. If too few answer, some of those are picked, and fail.
func (o *orchestration) someThatAnswer(fleet *controller.Fleet, hosts []roster.Host, n int) []roster.Host {
	left := slices.Clone(hosts)
	rand.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
	var mu sync.Mutex
	var up, down []string
	for len(up) < n && len(left) > 0 {
		asked := left[:min(n-len(up), len(left))]
		left = left[len(asked):]
		fleet.Run(o.ctx, asked, controller.Request{JID: controller.NewJID(), Function: "test.ping"}, controller.Observer{Done: func(r result.Result) {
			mu.Lock()
			defer mu.Unlock()
			if r.Retcode == 0 {
				up = append(up, r.ID)
			} else {
				down = append(down, r.ID)
			}
		}})
	}
	picked := slices.Concat(up, down)[:min(n, len(up)+len(down))]
	return slices.DeleteFunc(slices.Clone(hosts), func(host roster.Host) bool { return !slices.Contains(picked, host.ID) })
}

// finish records a step's job and runs it. The results are sorted by ID.
func (o *orchestration) finish(job hostJob, hosts rollout.Hosts) (jid string, results []result.Result, err error) {
	job.Unreported = true // The returners are told of the whole.
	run, err := o.Record(o.ctx, job.controller, job.Job)
	if err != nil {
		return "", nil, err
	}
	var observer controller.Observer
	if o.Watcher != nil {
		var end func()
		observer, end = o.Watcher.Job(run)
		defer end()
	}
	results, err = run.Results(o.ctx, hosts, observer)
	o.stopWith(run.Stopped())
	return run.JID, results, cmp.Or(run.Stopped(), err)
}
