// Package host is what a function or a state is given: this machine's grains
// and pillar, its files, and the other functions and states. By itself it reads
// only the grains; it touches whatever the functions and steps that it runs do.
package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"pinch/executor/internal/core/fileclient"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/render"
)

// Host is one job on one machine. It is not safe for concurrent use.
type Host struct {
	wire.Job
	WorkDir    string
	Controller wire.Controller
	Files      *fileclient.Client
	Functions  Functions
	States     States
	// Stages are more renderers, which the controller gives its own templates.
	Stages map[string]render.StageFunc
	// Python lays the tree's own functions, states, grains and renderers over those. It may be nil.
	Python Python

	// Lookup reads one of package tables.
	Lookup func(ctx context.Context, table, key string) (string, error)
	// Report sends an event to the controller: at once if it is urgent, or else soon.
	Report func(event wire.Event, urgent bool)
	// Lost is closed when the controller is gone. No further step may start then.
	Lost <-chan struct{}

	// FirstEnviron is the environment with which a job on a target began.
	FirstEnviron []string
	// Renders is filled for a job with Profile.
	Renders []wire.Render

	// systemGrains lack those of the tree's Python.
	grains, systemGrains *value.Dict
	pillar               pillar
	memory               memory
	// call is the function that is running.
	call frame
	// warned are the warnings that have been given.
	warned []string
}

// Environments are the settings that say which trees a job uses.
type Environments struct {
	Saltenv   string `setting:"saltenv"`
	Pillarenv string `setting:"pillarenv"`
}

// Logf writes to the controller's log.
func (h *Host) Logf(level slog.Level, format string, args ...any) {
	if level >= h.LogLevel {
		h.Report(wire.Event{Log: &wire.Log{Level: level, Text: fmt.Sprintf(format, args...)}}, false)
	}
}

// Mute keeps logs and events from the controller until the returned function is called.
func (h *Host) Mute() (restore func()) {
	report := h.Report
	h.Report = func(wire.Event, bool) {}
	return func() { h.Report = report }
}

// Saltenv returns the saltenv that a function uses when its caller gave this one, or none.
func (h *Host) Saltenv(given string) string {
	if given != "" {
		return given
	}
	return cmp.Or(bind.Settings[Environments](h.Opts).Saltenv, "base")
}

// Halted returns why the job must not start more work, or nil.
func (h *Host) Halted(ctx context.Context) error {
	select {
	case <-h.Lost:
		return wire.ErrLost
	default:
		return context.Cause(ctx)
	}
}

// Sleep waits that long, or until the job halts, and returns what Halted does.
func (h *Host) Sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	case <-h.Lost:
	}
	return h.Halted(ctx)
}
