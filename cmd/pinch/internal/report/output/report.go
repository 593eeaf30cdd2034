package output

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"pinch/internal/lang/value"
)

// HostResult is how a job went on one host.
type HostResult struct {
	ID          string
	Return      value.Value // For a host that was unreachable or skipped, the reason.
	Retcode     int
	Unreachable bool
	Skipped     bool
	Duration    time.Duration
	// ChangesFail makes a failure of each state that changed something or would.
	ChangesFail bool
}

// IsReport reports whether name is a format for a whole job, which Report writes.
func IsReport(name string) bool { return name == "junit" || name == "markdown" }

// Report formats a finished job as junit or markdown, with the hosts sorted by
// ID. title names the job, such as "state.apply site".
func Report(name, title string, hosts []HostResult) (string, error) {
	hosts = slices.SortedStableFunc(slices.Values(hosts), func(a, b HostResult) int { return strings.Compare(a.ID, b.ID) })
	switch name {
	case "junit":
		return junit(title, hosts)
	case "markdown":
		return markdown(title, hosts), nil
	}
	return "", fmt.Errorf("unknown report format %q (there are junit, markdown)", name)
}

// plain writes v as nested does. One host's oversized return must not cost the others their report.
func plain(v value.Value) string {
	var p page
	if p.nested(v, 0, "", 0); p.err != nil {
		return "cannot be shown: " + p.err.Error()
	}
	return strings.TrimSuffix(p.out.String(), "\n")
}

// failedOutsideStates reports a failure that none of the host's states accounts for.
func (h HostResult) failedOutsideStates(states []State) bool {
	return h.Retcode != 0 && Count(states).Failed == 0
}
