package output

import (
	"fmt"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
)

// Job is a finished job, as a report shows it.
type Job struct {
	// Title names the job, such as "state.apply site".
	Title string
	Hosts []result.Result
	// Steps are those of an orchestration, in their order. Their hosts follow Hosts.
	Steps []Step
	// ChangesFail makes a failure of each state that changed something or would.
	ChangesFail bool

	// functions has what ran on the hosts of the steps, by the names that a report gives those.
	functions map[string]string
}

// Step is one job of an orchestration.
type Step struct {
	ID, Function string
	// Key is the same for each try of a step, and for the preview that a prereq has asked for. Only the last is reported.
	Key   string
	Hosts []result.Result
}

// IsReport reports whether name is a format for a whole job, which Report writes.
func IsReport(name string) bool { return name == "junit" || name == "markdown" }

// Report formats the job as junit or markdown, with the hosts sorted by ID.
func (j Job) Report(format string) (string, error) {
	j.Hosts = slices.SortedStableFunc(slices.Values(j.Hosts), result.ByID)
	j.functions = map[string]string{}
	last := map[string]int{}
	for i, step := range j.Steps {
		last[step.Key] = i
	}
	for i, step := range j.Steps {
		if last[step.Key] != i {
			continue
		}
		for _, h := range slices.SortedStableFunc(slices.Values(step.Hosts), result.ByID) {
			h.ID = step.ID + ": " + h.ID
			j.Hosts, j.functions[h.ID] = append(j.Hosts, h), step.Function
		}
	}
	switch format {
	case "junit":
		return j.junit()
	case "markdown":
		return j.markdown(), nil
	}
	return "", fmt.Errorf("unknown report format %q (there are junit, markdown)", format)
}

// plain writes v as nested does. One host's oversized return must not cost the others their report.
func plain(v value.Value) string {
	var p page
	p.nested(v, 0, "", 0)
	if p.err != nil {
		return "cannot be shown: " + p.err.Error()
	}
	return strings.TrimSuffix(p.out.String(), "\n")
}

// failedOutsideStates reports a failure that none of the host's states accounts for.
func failedOutsideStates(h result.Result, states []result.State) bool {
	return h.Retcode != 0 && result.Count(states).Failed == 0
}
