package cli

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/ui/progress"
)

// A stepWatcher shows an orchestration's progress, and keeps its steps' results if a report needs them.
type stepWatcher struct {
	display *progress.Steps // Nil without progress.
	keeps   bool
	output  controller.OutputFunc // Nil without --stream.

	mu    sync.Mutex
	steps []output.Step
}

func (in *invocation) newStepWatcher() *stepWatcher {
	w := &stepWatcher{keeps: output.IsReport(in.settings.Output.Value)}
	if in.showsProgress() {
		w.display = progress.NewSteps(in.screen)
	}
	return w
}

// State implements orchestrate.Watcher.
func (w *stepWatcher) State(id string) {
	if w.display != nil {
		w.display.State(id)
	}
}

// Output implements orchestrate.Watcher.
func (w *stepWatcher) Output() controller.OutputFunc { return w.output }

// Job implements orchestrate.Watcher.
func (w *stepWatcher) Job(run *rollout.Run) (controller.Observer, func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	index, step := len(w.steps), run.Step()
	request := run.Request()
	w.steps = append(w.steps, reportedStep(step, run.Target(), request))
	w.steps[index].JID = run.JID
	keep := func(r result.Result) {
		if w.keeps && !step.NoLog {
			w.mu.Lock()
			defer w.mu.Unlock()
			r.Grains = nil
			w.steps[index].Hosts = append(w.steps[index].Hosts, r)
		}
	}
	if w.display == nil {
		return controller.Observer{Output: w.output, Done: keep}, func() {}
	}
	function := request.Function
	if step.NoLog {
		function = "a job"
	} else if request.Args.Keywords.At("test") == true {
		function += " test=True"
	}
	observer, end := w.display.Job(step.ID, function, run.IDs, keep)
	observer.Output = w.output
	return observer, end
}

// reportedStep has no hosts yet.
func reportedStep(step jobs.Step, target string, request controller.Request) output.Step {
	return output.Step{ID: step.ID, Function: request.Function, Key: fmt.Sprintf("%q", []string{step.Parent, step.ID, target, title(request)})}
}

func (w *stepWatcher) stop() {
	if w.display != nil {
		w.display.Stop()
	}
}

// printOrchestration prints one that has run, and says how it went. err says that it was stopped, or not recorded or reported.
func (in *invocation) printOrchestration(p *printer, answer runner.Answer, jid string, w *stepWatcher, err error) error {
	whole := *answer.Orchestration
	if slices.Contains([]string{"", "highstate"}, p.format) || output.IsReport(p.format) {
		whole.Outputter, p.job.Steps = "highstate", w.steps
		p.describe(jid, "", userName())
		p.add(whole)
	} else {
		p.print(answer.Data, "", whole.Retcode != 0)
		p.explain(whole)
	}
	err = errors.Join(err, p.close())
	if w.display != nil {
		w.display.Summary(jid, whole.Summary())
	}
	if errors.As(err, new(jobs.Stopped)) {
		return err
	}
	return in.verdict(result.Summaries{whole.Summary()}, err)
}
