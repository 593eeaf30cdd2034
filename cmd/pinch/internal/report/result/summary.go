package result

import (
	"fmt"
	"strings"
	"time"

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

// Summary is the little that is kept of a Result to the end of a job, so that the rest can be dropped.
type Summary struct {
	ID      string
	Status  Status
	Retcode int
	// States counts a state run's states. Any other call counts as one.
	States Counts
	// FailedStates names the first of those that failed, as "ID (module.function)".
	FailedStates []string
	Duration     time.Duration
}

// Summary sums r up.
func (r Result) Summary() Summary {
	states, _ := States(r.Return)
	h := Summary{ID: r.ID, Status: OK, Retcode: r.Retcode, States: Count(states), Duration: r.Duration}
	for _, s := range states {
		if s.Failed && len(h.FailedStates) < maxNames {
			h.FailedStates = append(h.FailedStates, fmt.Sprintf("%.*s (%.*s)", maxNameLength, s.ID, maxNameLength, s.FullFunction()))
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

// MaskedSummary is Summary, with mask applied to the result if that has failed states to name.
func (r Result) MaskedSummary(mask func(value.Value) value.Value) Summary {
	h := r.Summary()
	if len(h.FailedStates) > 0 {
		r.Return = mask(r.Return)
		h.FailedStates = r.Summary().FailedStates
	}
	return h
}

// Succeeded reports whether the job ran on the host and went well.
func (h Summary) Succeeded() bool { return h.Status == OK || h.Status == Changed }

// Summaries are those of all of a job's hosts.
type Summaries []Summary

// With returns the IDs of the hosts that have a status.
func (hosts Summaries) With(status Status) []string {
	var ids []string
	for _, h := range hosts {
		if h.Status == status {
			ids = append(ids, h.ID)
		}
	}
	return ids
}

// Succeeded reports whether every host did.
func (hosts Summaries) Succeeded() bool {
	return len(hosts.With(OK))+len(hosts.With(Changed)) == len(hosts)
}

// String counts the hosts, as in "2 ok, 1 failed".
func (hosts Summaries) String() string {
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
