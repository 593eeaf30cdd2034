package controller

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"pinch/cmd/pinch/internal/report/output"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// A follower takes the events of one host's states and commands. It logs and streams them, and knows which state is running.
type follower struct {
	controller *Controller
	id         string
	logs       bool
	output     *liveOutput // Nil unless the job streams.
	beside     besideOutput
	// running has the state whose turn it is last, and before it those that have called it or are waiting.
	running []wire.Event
}

func (c *Controller) newFollower(ctx context.Context, id string, noLog bool, show OutputFunc) *follower {
	f := &follower{controller: c, id: id, logs: !noLog && c.Log.Enabled(ctx, slog.LevelInfo)}
	if show != nil && !noLog {
		f.beside.open = func() *liveOutput { return c.newLiveOutput(ctx, id, show) }
		f.output = f.beside.open()
	}
	return f
}

// take is safe for concurrent use only with a command's output.
func (f *follower) take(event wire.Event) {
	switch {
	case event.Output != nil:
		if f.output != nil {
			f.outputOf(event.Output.Command).add(*event.Output)
		}
	case event.Finished != nil:
		f.finish(*event.Finished)
	case event.Function != "":
		f.running = append(f.running, event)
		if f.logs {
			f.controller.Log.Info(fmt.Sprintf("%s: %s started", f.id, f.name(event.Started, event.Function)))
		}
	}
}

func (f *follower) outputOf(command int) *liveOutput {
	if command == 0 {
		return f.output
	}
	return f.beside.of(command)
}

func (f *follower) finish(finished wire.StateResult) {
	id := finished.Result.StringAt("__id__")
	// A state that its requisites hold back ends without having started, and one that has waited may end before a later one.
	for i, started := range slices.Backward(f.running) {
		if started.Started == id {
			f.running = slices.Delete(f.running, i, i+1)
			break
		}
	}
	if !f.logs {
		return
	}
	states, _ := result.States(value.DictOf(finished.Tag, finished.Result))
	for _, s := range states {
		took := time.Duration(s.Milliseconds() * float64(time.Millisecond)).Round(time.Millisecond)
		f.controller.Log.Info(fmt.Sprintf("%s: %s ended: %s (%s)", f.id, f.name(id, s.FullFunction()), outcomeOf(s), took))
	}
}

func outcomeOf(s result.State) string {
	switch {
	case s.Failed:
		return "failed"
	case s.Fields.At("__state_ran__") == false:
		return "not run"
	case s.Idle():
		return "ok"
	case s.Pending:
		return "would change"
	}
	return "changed"
}

// name masks before it shortens and escapes, and keeps the host's words on one line.
func (f *follower) name(id, function string) string {
	shown := func(text string) string {
		return output.EscapeStream(fmt.Sprintf("%.200s", f.controller.secrets.Text(text)))
	}
	return fmt.Sprintf("state \"%s\" (%s)", shown(id), shown(function))
}

// current returns the ID of the state that is running, and how to call it. Without one, that is the job's function.
func (f *follower) current(function string) (id, name string) {
	if len(f.running) == 0 {
		return "", function
	}
	last := f.running[len(f.running)-1]
	return last.Started, f.name(last.Started, last.Function)
}

// close shows the rest of a command that did not report its end.
func (f *follower) close() {
	if f.output != nil {
		f.output.end(true)
		f.beside.end()
	}
}
