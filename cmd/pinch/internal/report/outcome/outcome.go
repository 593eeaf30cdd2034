// Package outcome reduces a host's result to the little that summaries need, so that the result can be dropped.
package outcome

import (
	"fmt"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/internal/lang/value"
)

// Limits on what is kept of a host's failed states.
const (
	maxNames      = 50
	maxNameLength = 200
)

// Status is how a job went on a host, in a word.
type Status string

// The statuses. Changed is a success in which a state changed something or, in a preview, would.
const (
	OK          Status = "ok"
	Changed     Status = "changed"
	Failed      Status = "failed"
	Unreachable Status = "unreachable"
	Skipped     Status = "skipped"
)

// Statuses lists them all.
func Statuses() []Status { return []Status{OK, Changed, Failed, Unreachable, Skipped} }

// Host is one host's outcome.
type Host struct {
	ID      string
	Status  Status
	Retcode int
	// States counts a state run's states. Any other call counts as one.
	States output.Counts
	// FailedStates names the first of those that failed, as "ID (module.function)".
	FailedStates []string
	Duration     time.Duration
}

// Of sums a result up.
func Of(r controller.Result) Host {
	states, _ := output.States(r.Return)
	h := Host{ID: r.ID, Status: OK, Retcode: r.Retcode, States: output.Count(states), Duration: r.Duration}
	for _, s := range states {
		if s.Failed && len(h.FailedStates) < maxNames {
			h.FailedStates = append(h.FailedStates, fmt.Sprintf("%.*s (%.*s)", maxNameLength, s.ID, maxNameLength, s.Module+"."+s.Function))
		}
	}
	switch {
	case r.Skipped:
		h.Status = Skipped
	case r.Unreachable:
		h.Status = Unreachable
	case r.Retcode != 0:
		h.Status, h.States.Failed = Failed, max(h.States.Failed, 1)
	case h.States.Changed > 0:
		h.Status = Changed
	case len(states) == 0:
		h.States.OK = 1
	}
	return h
}

// Masked is Of, with mask applied to the result if that has failed states to name.
func Masked(r controller.Result, mask func(value.Value) value.Value) Host {
	h := Of(r)
	if len(h.FailedStates) > 0 {
		r.Return = mask(r.Return)
		h.FailedStates = Of(r).FailedStates
	}
	return h
}

// Succeeded reports whether the job ran on the host and went well.
func (h Host) Succeeded() bool { return h.Status == OK || h.Status == Changed }

// Hosts is the outcome of a job.
type Hosts []Host

// With returns the IDs of the hosts that have a status.
func (hosts Hosts) With(status Status) []string {
	var ids []string
	for _, h := range hosts {
		if h.Status == status {
			ids = append(ids, h.ID)
		}
	}
	return ids
}

// Succeeded reports whether every host did.
func (hosts Hosts) Succeeded() bool {
	return len(hosts.With(OK))+len(hosts.With(Changed)) == len(hosts)
}

// String counts the hosts, as in "2 ok, 1 failed".
func (hosts Hosts) String() string {
	var parts []string
	for _, status := range Statuses() {
		if n := len(hosts.With(status)); n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", status))
		}
	}
	if len(parts) == 0 {
		return "no hosts"
	}
	return strings.Join(parts, ", ")
}
