// Package host is what a function or a state is given: this machine's grains
// and pillar, its files, and the other functions.
package host

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"pinch/executor/internal/core/fileclient"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/render"
)

// Host is one job on one machine. It is not safe for concurrent use.
type Host struct {
	wire.Job
	WorkDir    string
	Controller wire.Controller
	Files      *fileclient.Client
	Functions  Table
	// Stages are more renderers, which the controller gives its own templates.
	Stages map[string]render.Stage

	// Report sends an event to the controller: at once if it is urgent, or else soon.
	Report func(event wire.Event, urgent bool)
	// Lost is closed when the controller is gone. No further step may start then.
	Lost <-chan struct{}

	grains *value.Dict
	pillar pillar
	shared map[reflect.Type]any
	epoch  int
	depth  int
	// tolerated are the faults that have been warned of.
	tolerated []string

	embedded bool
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
func (h *Host) Saltenv(given string) string { return cmp.Or(given, h.Opts.StringAt("saltenv"), "base") }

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

// Shared returns the job's one T, which starts as the zero T. A module keeps
// there what lasts for a job, such as the list of installed packages.
func Shared[T any](h *Host) *T {
	key := reflect.TypeFor[T]()
	if h.shared[key] == nil {
		if h.shared == nil {
			h.shared = map[reflect.Type]any{}
		}
		h.shared[key] = new(T)
	}
	return h.shared[key].(*T)
}

// Epoch counts the steps that have run. What was read from the machine in an
// earlier epoch may be out of date.
func (h *Host) Epoch() int { return h.epoch }

// NextEpoch says that the machine may have changed.
func (h *Host) NextEpoch() { h.epoch++ }
