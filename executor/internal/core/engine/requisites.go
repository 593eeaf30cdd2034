package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/compile"
	"pinch/internal/base/fault"
)

// checkRequisites returns the result of a state that its requisites keep from running, or nil.
func (r *run) checkRequisites(ctx context.Context, n *compile.Node, early bool) *result {
	if len(n.Lost) > 0 && len(n.Lost) == len(fault.List(n.Fault)) {
		return notFound(n)
	}
	if n.Fault != nil {
		return failure(n.Fault)
	}
	if len(n.Needs) == 0 {
		return nil
	}
	outcomes := map[string][]*result{}
	var failures, heldBy []string
	for _, kind := range compile.Requisites {
		if kind == "listen" || kind == "prerequired" && early {
			continue
		}
		var failedHere []string
		for _, other := range n.Needs[kind] {
			res := r.results[other]
			if res == nil && kind == "prereq" && (early || r.everPlanned[n] != nil) {
				// As in Salt, layers of prereqs are previewed once, and all go by that. For each layer anew, the cost would be their square.
				res = cmp.Or(r.planned[other], r.everPlanned[other])
			}
			if res == nil {
				res = r.planEarly(ctx, other)
			}
			outcomes[kind] = append(outcomes[kind], res)
			if res.status == failed {
				failedHere = append(failedHere, other.SLS+"."+other.Shown().ID)
			}
		}
		if kind == "prerequired" {
			heldBy = failedHere
		} else if !toleratesFailure(kind, outcomes[kind]) {
			failures = append(failures, failedHere...)
		}
	}
	// A state that has this one as a prereq fails when this one's own requisites do, and is then no cause.
	if len(failures) == 0 {
		failures = heldBy
	}
	if len(failures) > 0 {
		slices.Sort(failures)
		return failure(fmt.Errorf("One or more requisite failed: %s", strings.Join(slices.Compact(failures), ", ")))
	}
	return unmet(outcomes)
}

// notFound has Salt's comment, which programs look for. The places and hints are its warnings.
func notFound(n *compile.Node) *result {
	res := &result{status: failed}
	var comment strings.Builder
	comment.WriteString("The following requisites were not found:\n")
	for i, lost := range n.Lost {
		if i == 0 || lost.Argument != n.Lost[i-1].Argument {
			fmt.Fprintf(&comment, "%19s%s:\n", "", lost.Argument)
		}
		fmt.Fprintf(&comment, "%23s%s: %s\n", "", lost.Kind, lost.Name)
		res.warnings = append(res.warnings, whereIs(lost))
	}
	res.comments = []string{comment.String()}
	return res
}

func whereIs(u compile.Unmatched) string {
	f := fault.Of(u.Err)
	f.Err = fmt.Errorf("%s: [%s] names no state", u.Argument, u.Requisite)
	return f.Error()
}

// planEarly previews a state whose turn has not come: a prereq, or what that needs and cannot run yet.
func (r *run) planEarly(ctx context.Context, n *compile.Node) *result {
	if r.planned[n] == nil {
		r.planned[n] = &result{status: pending} // Ends the walk in a cycle.
		r.planned[n] = r.evaluate(ctx, n, true, true, nil)
		r.everPlanned[n] = r.planned[n]
	}
	return r.planned[n]
}

func hasFailed(res *result) bool { return res.status == failed }

func hasChanged(res *result) bool { return res.status != failed && res.changed() && !res.skipReq }

// wouldRun is what a prereq asks. As in Salt, a state that only observes counts.
func wouldRun(res *result) bool { return hasChanged(res) || res.status == pending && !res.skipReq }

func toleratesFailure(kind string, outcomes []*result) bool {
	switch kind {
	case "onfail", "onfail_any", "onfail_all":
		return true
	case "onchanges", "onchanges_any": // Since Salt 3008.3, one that failed counts as one without changes.
		return true
	case "require_any", "watch_any":
		return slices.ContainsFunc(outcomes, func(res *result) bool { return res.status != failed && !res.notRun })
	}
	return false
}

func unmet(outcomes map[string][]*result) *result {
	none := func(fits func(*result) bool, results []*result) bool {
		return len(results) > 0 && !slices.ContainsFunc(results, fits)
	}
	switch {
	case none(wouldRun, outcomes["prereq"]):
		return &result{comments: []string{"No changes detected"}}
	case none(hasFailed, outcomes["onfail"]), none(hasFailed, outcomes["onfail_any"]),
		slices.ContainsFunc(outcomes["onfail_all"], func(res *result) bool { return !hasFailed(res) }):
		return &result{comments: []string{"State was not run because onfail req did not change"}, notRun: true}
	case none(hasChanged, slices.Concat(outcomes["onchanges"], outcomes["onchanges_any"])):
		return &result{comments: []string{"State was not run because none of the onchanges reqs changed"}, notRun: true}
	}
	return nil
}
