package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/internal/base/fault"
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
	if err := cmp.Or(u.mayRun(c.Function), err); err != nil {
		return nil, err
	}
	for name, v := range c.Keywords.All() {
		if text, ok := v.(string); ok && name != "jid" {
			v = cliarg.Typed(text)
		}
		args.Keywords.Set(name, v)
	}
	if runner.Acts(c.Function) {
		if err := runner.Check(s.ctx, s.env(u), c.Function, args); err != nil {
			return nil, blameCaller(err)
		}
	}
	if async {
		return func() (value.Value, error) { return s.startRunner(u, c.Function, args) }, nil
	}
	return func() (value.Value, error) {
		data, err := s.runRunner(u, c.Function, args)
		if errors.Is(err, jobs.ErrNotFound) && runner.Acts(c.Function) {
			return nil, &refusal{http.StatusNotFound, err}
		} else if errors.Is(err, jobs.ErrNotFound) {
			return data, nil // As Salt does.
		} else if errors.As(err, new(jobs.Stopped)) {
			return data, nil // It says so itself.
		} else if err != nil {
			return nil, err
		}
		return data, nil
	}, nil
}

// env holds runners to what the user may do and see: the allowed hosts, and the user's own runner jobs.
func (s *Server) env(u *user) runner.Env {
	return runner.Env{
		Launcher: s.launcher(u), Limits: u,
		Sees: func(job jobs.Job, id string) bool {
			if strings.HasPrefix(job.Function(), jobs.RunnerPrefix) {
				return job.IsOfAPIUser(u.name)
			}
			return anyMatches(u.Targets, id)
		},
	}
}

func (s *Server) runRunner(u *user, function string, args value.Args) (value.Value, error) {
	answer, err := callRunner(s.ctx, s.env(u), function, args)
	return answer.Data, err
}

func callRunner(ctx context.Context, env runner.Env, function string, args value.Args) (runner.Answer, error) {
	answer, err := runner.RunWithTree(ctx, env, function, args)
	return answer, blameCaller(err)
}

// blameCaller makes a refusal of each error that is the caller's.
func blameCaller(err error) error {
	if _, wrong := errors.AsType[*runner.UsageError](err); wrong || errors.Is(err, match.ErrNoNodegroup) {
		return &refusal{http.StatusBadRequest, err}
	} else if errors.Is(err, jobs.ErrNotRunning) {
		return &refusal{http.StatusConflict, err}
	}
	return err
}

// startRunner runs one as a job, after the request has been answered.
func (s *Server) startRunner(u *user, function string, args value.Args) (value.Value, error) {
	release, err := s.takeSlot()
	if err != nil {
		return nil, err
	}
	env := s.env(u)
	env.Reserve = nil // It has its slot.
	job, err := runner.Begin(s.ctx, env, function, args)
	if err != nil {
		release()
		return nil, err
	}
	isReadable := func(err error) bool {
		return errors.As(err, new(*refusal)) || errors.Is(err, jobs.ErrNotFound) || errors.As(err, new(jobs.Stopped))
	}
	job.Explain = func(err error) string {
		if isReadable(err) {
			return err.Error()
		}
		return faultForCaller
	}
	s.detach(job.JID, func() error {
		defer release()
		_, err := job.Finish(s.ctx, func(ctx context.Context, env runner.Env) (runner.Answer, error) {
			return callRunner(ctx, env, function, args)
		})
		return errors.Join(slices.DeleteFunc(fault.List(err), isReadable)...)
	})
	return value.DictOf("tag", "salt/run/"+job.JID, "jid", job.JID), nil
}

func (s *Server) listJobs(_ http.ResponseWriter, _ *http.Request, u *user) (*value.Dict, error) {
	if err := cmp.Or(s.enabled("runner"), u.mayRun("jobs.list_jobs")); err != nil {
		return nil, err
	}
	data, err := s.runRunner(u, "jobs.list_jobs", value.Args{})
	if err != nil {
		return nil, err
	}
	return answer(data), nil
}

func (s *Server) showJob(_ http.ResponseWriter, r *http.Request, u *user) (*value.Dict, error) {
	if err := cmp.Or(s.enabled("runner"), u.mayRun("jobs.list_job")); err != nil {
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
