package orchestrate

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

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

// run runs the job. objection, if set, may say why a host that reports success has failed.
func (s hostStep) run(job hostJob, objection func(result.Result) string) (verdict, error) {
	asksForPreview := bind.Truth(job.Request.Args.Keywords.At("test")) || job.Request.Function == "state.test"
	job.Judge = func(r result.Result) result.Result {
		why := ""
		switch {
		case r.Retcode != 0:
		case leftPending(r) && !asksForPreview:
			why = "it only previewed, as `test: True` in its pillar, grains or options asks"
		case objection != nil:
			why = objection(r)
		}
		if why != "" {
			r.Retcode, r.Reason = 1, why
		}
		return r
	}
	isAbsent := func(r result.Result) bool { return r.Unreachable && !s.ExpectAll }
	job.CountsAsFailed = func(r result.Result) bool { return !s.excuses(r.ID) && !isAbsent(r) && r.Retcode != 0 }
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
	v := verdict{jid: jid, isWhole: err == nil}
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
			v.warnings = append(v.warnings, r.ID+": "+r.Reason)
		}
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
