package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/executor"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

// waitStep is salt.wait_for_event. There is no event bus, so its name must be the tag
// with which a minion starts: it then waits until the hosts have booted anew and answer.
type waitStep struct {
	step
	IDs     []string      `arg:"id_list,required"`
	IDField string        `arg:"event_id" default:"id"`
	Timeout time.Duration `arg:"timeout" default:"300"`
	_       bind.Inert    `arg:"node"`
}

// Refusal has a check report any other tag.
func (s waitStep) Refusal() error {
	const start, end, formerTag = "salt/minion/", "/start", "minion_start"
	if s.Name == formerTag {
		return nil
	}
	if !strings.HasPrefix(s.Name, start) || !strings.HasSuffix(s.Name, end) {
		return fmt.Errorf("salt.wait_for_event cannot wait for '%s': pinch has no event bus, and knows only salt/minion/*/start", s.Name)
	}
	for _, id := range s.IDs {
		if !fnmatch.Match(s.Name, start+id+end) {
			return fmt.Errorf("%s of id_list does not start under the tag '%s'", id, s.Name)
		}
	}
	return nil
}

func (s waitStep) Plan(context.Context, *executor.Host) (executor.Plan, error) {
	if err := s.Refusal(); err != nil {
		return executor.Plan{}, err
	} else if s.IDField != "id" {
		return executor.Plan{}, fmt.Errorf("event_id must be id, not '%s': a start tells nothing else", s.IDField)
	}
	job := hostJob{Job: rollout.Job{
		Request: controller.Request{Function: "salt.wait_for_event", Args: value.ArgsOf(s.Name)},
		Target:  strings.Join(s.IDs, ","), TargetType: "list", Step: s.tie(),
	}}
	absent, err := s.o.find(&job, "")
	switch {
	case err != nil:
		return executor.Plan{}, err
	case len(job.Hosts) == 0:
		return executor.Plan{}, noMatch("id_list", job)
	case len(absent) > 0:
		return executor.Plan{}, fmt.Errorf("id_list: the roster lacks %s", strings.Join(absent, ", "))
	}
	return executor.Plan{Observes: true, Steps: []executor.Step{{
		Predicted: executor.Outcome{Comment: fmt.Sprintf("Orchestration would wait for event '%s'", s.Name)},
		Run:       func(context.Context) (executor.Outcome, error) { return s.wait(job) },
	}}}, nil
}

func (s waitStep) wait(job hostJob) (executor.Outcome, error) {
	started := time.Now()
	fleet, err := job.controller.Fleet(s.o.Prompt)
	if err != nil {
		return executor.Outcome{}, err
	}
	defer fleet.Close()
	jid, results, err := s.o.finish(job, rollout.Work(func(ctx context.Context, host roster.Host) result.Result {
		ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("no new boot within %s", s.Timeout))
		defer cancel()
		if err := fleet.AwaitBoot(ctx, host); err != nil {
			return result.Result{Return: err.Error(), Retcode: 1}
		}
		return result.Result{Return: true}
	}))
	var seen, problems []string
	for _, r := range results {
		if r.Retcode == 0 {
			seen = append(seen, r.ID)
		} else {
			problems = append(problems, r.ID+": "+value.Str(r.Return))
		}
	}
	outcome := executor.Outcome{Own: value.DictOf("__jid__", jid)}
	if len(seen) > 0 {
		outcome.Changes = value.DictOf("minions_seen", seen)
	}
	if len(problems) > 0 && time.Since(started) >= s.Timeout {
		problems = append([]string{"Timeout value reached."}, problems...)
	}
	if len(problems) > 0 {
		return outcome, errors.New(strings.Join(problems, "\n"))
	} else if err != nil {
		return outcome, err
	}
	outcome.Comment = fmt.Sprintf("All events seen in %.3f seconds.", time.Since(started).Seconds())
	return outcome, nil
}
