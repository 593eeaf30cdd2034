package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/cliarg"
	"pinch/internal/salt/match"
)

// runnerCall takes every other field for an argument of the runner, which refuses those that it does not declare.
type runnerCall struct {
	call
	Keywords *value.Dict `arg:"**kwargs"`
}

func (s *Server) prepareRunner(u *user, fields *value.Dict, async bool) (task, error) {
	c, err := bind.Strict(runnerCall{}, value.Args{Keywords: fields})
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, err}
	}
	args, err := c.args()
	if err := cmp.Or(u.mayCall(c.Function), err); err != nil {
		return nil, err
	}
	if !slices.Contains(runner.Names(), c.Function) {
		return nil, refuse(http.StatusBadRequest, "'%s' is not available", c.Function)
	}
	for name, v := range c.Keywords.All() {
		if text, ok := v.(string); ok && name != "jid" {
			v = cliarg.Typed(text)
		}
		args.Keywords.Set(name, v)
	}
	if async {
		return func() (value.Value, error) { return s.startRunner(u, c.Function, args) }, nil
	}
	return func() (value.Value, error) {
		data, err := s.runRunner(u, c.Function, args)
		if errors.Is(err, jobs.ErrNotFound) {
			return data, nil // As Salt does.
		} else if err != nil {
			return nil, err
		}
		return data, nil
	}, nil
}

// runRunner runs one within what the user may see: the allowed hosts, and the user's own runner jobs.
func (s *Server) runRunner(u *user, function string, args value.Args) (value.Value, error) {
	answer, err := runner.Run(s.ctx, runner.Env{
		Launcher: s.launcher(u),
		Sees: func(job jobs.Job, id string) bool {
			if strings.HasPrefix(job.Function(), jobs.RunnerPrefix) {
				return job.Load.StringAt("user") == u.name
			}
			return anyMatches(u.Targets, id)
		},
	}, function, args)
	if _, wrong := errors.AsType[*runner.UsageError](err); wrong || errors.Is(err, match.ErrNoNodegroup) {
		err = &refusal{http.StatusBadRequest, err}
	}
	return answer.Data, err
}

// startRunner records a runner as a job whose one host is the controller.
func (s *Server) startRunner(u *user, function string, args value.Args) (value.Value, error) {
	release, err := s.takeSlot()
	if err != nil {
		return nil, err
	}
	master := s.history.MasterID()
	start := jobs.Start{JID: controller.NewJID(), Function: jobs.RunnerPrefix + function, Args: args, Target: master, TargetType: "list", User: u.name, Hosts: []string{master}}
	recording, err := jobs.Begin(s.ctx, s.history, start, func(text string) { s.log.Warn(text) })
	if err != nil {
		release()
		return nil, err
	}
	s.detach(start.JID, func() error {
		defer release()
		data, err := s.runRunner(u, function, args)
		ret := result.Result{ID: master, Return: data}
		if err != nil {
			ret.Return, ret.Retcode = faultForCaller, 1
		}
		if _, readable := errors.AsType[*refusal](err); readable || errors.Is(err, jobs.ErrNotFound) {
			ret.Return, err = err.Error(), nil
		}
		recording.Add(ret)
		return errors.Join(err, recording.End())
	})
	return value.DictOf("tag", "salt/run/"+start.JID, "jid", start.JID), nil
}

func (s *Server) listJobs(_ http.ResponseWriter, _ *http.Request, u *user) (*value.Dict, error) {
	if err := cmp.Or(s.enabled("runner"), u.mayCall("jobs.list_jobs")); err != nil {
		return nil, err
	}
	data, err := s.runRunner(u, "jobs.list_jobs", value.Args{})
	if err != nil {
		return nil, err
	}
	return answer(data), nil
}

func (s *Server) showJob(_ http.ResponseWriter, r *http.Request, u *user) (*value.Dict, error) {
	if err := cmp.Or(s.enabled("runner"), u.mayCall("jobs.list_job")); err != nil {
		return nil, err
	}
	data, err := s.runRunner(u, "jobs.list_job", value.ArgsOf(r.PathValue("jid")))
	if errors.Is(err, jobs.ErrNotFound) {
		return nil, &refusal{http.StatusNotFound, err}
	} else if err != nil {
		return nil, err
	}
	returns := value.NewDict()
	for id, fields := range data.(*value.Dict).DictAt("Result").All() {
		returns.Set(id, fields.(*value.Dict).At("return"))
	}
	return value.DictOf("info", value.ListOf(data), "return", value.ListOf(returns)), nil
}
