// Package daemon has the states that configure a running minion. pinch leaves none on a host,
// so each fails and names what to use instead. The package touches nothing.
package daemon

import (
	"context"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

// States are the schedule and beacon states.
var States = host.States{
	"schedule.present":  schedule{},
	"schedule.absent":   schedule{},
	"schedule.enabled":  schedule{},
	"schedule.disabled": schedule{},
	"beacon.present":    beacon{},
	"beacon.absent":     beacon{},
	"beacon.enabled":    beacon{},
	"beacon.disabled":   beacon{},
}

// schedule always fails, also in a preview and a check: a schedule is kept by a minion's daemon, and pinch
// has none. Run the command from cron.present or a systemd timer, or run pinch itself from one.
//
//	nightly: schedule.present
//
//	nightly: schedule.absent
//
//	nightly: schedule.enabled
//
//	nightly: schedule.disabled
type schedule struct {
	Name string      `arg:"name,required"` // The job.
	Rest *value.Dict `arg:"**kwargs"`      // Salt's other arguments.
}

func (schedule) Refusal() error { return host.NeedsDaemon("schedule") }

func (s schedule) Plan(context.Context, *host.Host) (state.Plan, error) {
	return state.Plan{}, s.Refusal()
}

// beacon always fails, also in a preview and a check: a beacon is run by a minion's daemon, and pinch
// has none. Watch files with a systemd path unit, and the rest with a monitoring agent.
//
//	inotify: beacon.present
//
//	inotify: beacon.absent
//
//	inotify: beacon.enabled
//
//	inotify: beacon.disabled
type beacon struct {
	Name string      `arg:"name,required"` // The beacon.
	Rest *value.Dict `arg:"**kwargs"`      // Salt's other arguments.
}

func (beacon) Refusal() error { return host.NeedsDaemon("beacon") }

func (b beacon) Plan(context.Context, *host.Host) (state.Plan, error) {
	return state.Plan{}, b.Refusal()
}
