package api

import (
	"net/http"
	"slices"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/runner"
)

// A user is the runner.Limits of their requests.

// MayCall is for the steps of an orchestration. state.apply does what salt.state has state.sls and state.highstate do.
func (u *user) MayCall(function string) error {
	appliesStates := function == "state.sls" || function == "state.highstate"
	if appliesStates && u.mayCall("state.apply") == nil {
		return nil
	}
	return u.mayCall(function)
}

// MayTarget does not name the host, which the user may not know of.
func (u *user) MayTarget(id string) error {
	if !anyMatches(u.Targets, id) {
		return refuse(http.StatusForbidden, "a host that %s may not target", u.name)
	}
	return nil
}

// MayRun lets `functions` allow only the built-in runners that read. All others need `runners`.
func (u *user) MayRun(name string) (withTree bool, err error) {
	switch refused := u.mayCall(name); {
	case anyMatches(u.Runners, name):
		return true, nil
	case refused != nil:
		return false, refused
	case slices.Contains(runner.Names(), name):
		return false, nil
	case runner.Acts(name):
		return false, refuse(http.StatusForbidden, "%s may not run %s, which is not among the user's runners", u.name, name)
	}
	return false, refuse(http.StatusBadRequest, "'%s' is not available", name)
}

// MayStop refuses the jobs of others, those of a user of this machine with the same name included.
func (u *user) MayStop(job jobs.Job) error {
	if !job.IsOfAPIUser(u.name) {
		return refuse(http.StatusForbidden, "%s may stop only their own jobs", u.name)
	}
	return nil
}

func (u *user) mayRun(name string) error {
	_, err := u.MayRun(name)
	return err
}
