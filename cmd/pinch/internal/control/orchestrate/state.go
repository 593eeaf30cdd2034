package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/executor"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// stateStep is salt.state: it applies states on hosts.
type stateStep struct {
	hostStep
	SLS       []string `arg:"sls"`
	Top       string   `arg:"top"`
	Highstate bool     `arg:"highstate"`

	// These go to the hosts as they are.
	Pillar     *value.Dict         `arg:"pillar"`
	Saltenv    string              `arg:"saltenv"`
	Pillarenv  string              `arg:"pillarenv"`
	Exclude    value.Value         `arg:"exclude"`
	Test       bind.Optional[bool] `arg:"test"`
	Queue      bind.Optional[bool] `arg:"queue"`
	Concurrent bool                `arg:"concurrent"`

	_ bind.Lacking `arg:"pillar_enc"`
}

// Plan has the hosts preview in a preview, even under `test: False`, with which Salt would apply.
func (s stateStep) Plan(context.Context, *executor.Host) (executor.Plan, error) {
	request, err := s.request()
	if err != nil {
		return executor.Plan{}, err
	}
	job, err := s.prepare(request)
	switch {
	case err != nil:
		return executor.Plan{}, err
	case len(job.Hosts) == 0 && s.ExpectAll:
		return executor.Plan{}, noMatch("No minions returned", job)
	case len(job.Hosts) == 0:
		return executor.Plan{Comment: "States ran successfully.", Warnings: []string{noMatch("Nothing was run", job).Error()}}, nil
	}
	apply := executor.Step{Run: func(context.Context) (executor.Outcome, error) { return s.apply(job) }}
	preview := executor.Step{Run: func(context.Context) (executor.Outcome, error) {
		job.Request.Args.Keywords.Set("test", true)
		return s.apply(job)
	}}
	return executor.Plan{Steps: []executor.Step{apply}, Probe: &preview}, nil
}

// Refusal has a check report what is wrong whatever the roster holds.
func (s stateStep) Refusal() error {
	_, err := s.request()
	return cmp.Or(err, s.hostStep.Refusal())
}

func (s stateStep) request() (controller.Request, error) {
	var request controller.Request
	switch {
	case s.Highstate:
		request.Function = "state.highstate"
	case s.Top != "":
		request.Function, request.Args = "state.top", value.ArgsOf(s.Top)
	case strings.Join(s.SLS, "") != "":
		request.Function, request.Args = "state.sls", value.ArgsOf(strings.Join(s.SLS, ","))
	default:
		return request, errors.New("No highstate or sls specified, no execution made")
	}
	keywords := value.NewDict()
	given := value.DictOf("pillar", s.Pillar.Copy(), "saltenv", s.Saltenv, "pillarenv", s.Pillarenv, "exclude", s.Exclude, "concurrent", s.Concurrent)
	for name, v := range given.All() {
		if value.Truth(v) {
			keywords.Set(name, v)
		}
	}
	if s.Test.Set {
		keywords.Set("test", s.Test.Value)
	}
	if s.Queue.Set {
		keywords.Set("queue", s.Queue.Value)
	}
	request.Args.Keywords = keywords
	return request, nil
}

func (s stateStep) apply(job hostJob) (executor.Outcome, error) {
	v, err := s.run(job, nil)
	outcome := executor.Outcome{Own: s.own(v), Pending: slices.ContainsFunc(v.results, leftPending)}
	// As in Salt, the changes are the runs that changed something or failed.
	runs := value.NewDict()
	var updated, unchanged []string
	for _, r := range v.results {
		states, _ := result.States(r.Return)
		isIdle := r.Retcode == 0 && result.Count(states).Changed == 0
		if isIdle {
			unchanged = append(unchanged, r.ID)
			continue
		}
		runs.Set(r.ID, r.Return)
		updated = append(updated, r.ID)
	}
	if runs.Len() > 0 {
		outcome.Changes = value.DictOf("out", "highstate", "ret", runs)
	}
	if err := cmp.Or(err, s.failure(v, "Run")); err != nil {
		return outcome, err
	}
	outcome.Comment = "States ran successfully." + sentence("Updating", updated) + sentence("No changes made to", unchanged)
	return outcome, nil
}

// sentence is empty without hosts.
func sentence(lead string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return " " + lead + " " + strings.Join(ids, ", ") + "."
}
