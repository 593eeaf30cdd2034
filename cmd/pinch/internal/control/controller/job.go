package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// The retcodes of a job that has none of its own. 255 is what ssh gives.
const (
	retcodeFailed      = 1
	retcodeUnreachable = 255
)

// Observer is told what happens on hosts. Its functions may be nil, and are
// called from several goroutines at once.
type Observer struct {
	// Admit is asked when a host's turn comes. An error skips the host, and says why.
	Admit   func() error
	Started func(id string)
	State   func(id, name string)
	// Sent counts the bytes of files that a host has fetched.
	Sent func(id string, n int)
	// Output, if set, has the hosts stream what their commands print. A host's last lines come before its Done.
	Output OutputFunc
	Done   func(result.Result)
}

func (o Observer) state(id, name string) {
	if o.State != nil {
		o.State(id, name)
	}
}

// InternalError is the result of a host for which the controller has panicked.
func InternalError(recovered any) result.Result {
	return result.Result{Return: fmt.Sprintf("internal error on the controller: %v", recovered), Retcode: retcodeFailed}
}

// resultOf leaves out the grains, which are only a claim.
func resultOf(reply wire.Result) result.Result {
	r := result.Result{Return: reply.Return, Retcode: reply.Retcode, Reason: reply.Reason, Outputter: reply.Outputter, Previewed: reply.Previewed}
	for _, render := range reply.Renders {
		r.Renders = append(r.Renders, result.Render(render))
	}
	return r
}

// profiles reports whether the command will show how long SLS files take to render.
func (c *Controller) profiles() bool {
	type printing struct {
		Format string `setting:"output"`
	}
	return config.Read[printing](c.Config).Format == "profile"
}

// newService returns a host's job, with what answers its executor.
func (c *Controller) newService(ctx context.Context, as role.Role, id string, request Request, opts, grains *value.Dict) (*service, error) {
	t, err := c.treeFor(ctx, request)
	if err != nil {
		return nil, err
	}
	job := wire.Job{
		JID: request.JID, ID: id, Function: request.Function, Args: request.Args, Opts: opts, Grains: grains,
		Saltenvs: t.saltenvs, Strict: c.options.Strict, LogLevel: slog.LevelDebug, Role: as,
		Python: t.python.ForHost(id).Manifest(as == role.Local), AskBoot: request.IsStep, Profile: c.profiles(),
		Stdin: request.Input != nil,
	}
	if request.Review != nil {
		job.Review = request.Review.Mode()
	}
	for job.LogLevel <= slog.LevelError && !c.Log.Enabled(context.Background(), job.LogLevel) {
		job.LogLevel += slog.LevelInfo - slog.LevelDebug
	}
	pipes := wire.Pipes{}
	if request.Pipes != nil {
		pipes = request.Pipes(id)
	}
	s := &service{View: c.files.For(id), controller: c, job: job, tree: t, pipes: pipes, noLog: request.NoLog, reviewer: request.Review}
	if job.Stdin {
		pipes[wire.PipeStdin] = s.serveInput(request.Input)
	}
	return s, nil
}

// runJob runs a job over a tunnel. diagnose says what became of an executor that gave no result.
// paused is set instead of r if the host is about to reboot.
func (c *Controller) runJob(ctx context.Context, tunnel io.ReadWriteCloser, s *service, observer Observer, diagnose func() string) (r result.Result, paused *wire.Result) {
	job := s.job
	follower := c.newFollower(ctx, job.ID, s.noLog, observer.Output)
	defer follower.close()
	job.Stream = follower.output != nil
	finished := value.NewDict()
	if job.Resume != nil {
		earlier, _ := job.Resume.Return.(*value.Dict)
		finished.Update(earlier)
	}
	traced := tracedService{s, job.ID, c.Log}
	defer traced.took(ctx, "job "+job.Function, time.Now())
	served := observer.metered(job.ID, traced)
	if wire.IsCopy(job.Function) { // The host gets what the command has named, and neither the tree nor its pillar.
		served = nil
	}
	reply, err := wire.RunJob(ctx, tunnel, job, wire.WithPipes(served, s.pipes, &c.listings), func(event wire.Event) {
		follower.take(event)
		switch {
		case event.Output != nil: // Nothing else of it may be kept, since it counts against no limit.
		case event.Log != nil:
			c.Log.Log(ctx, event.Log.Level, job.ID+": "+event.Log.Text)
		case event.Boot != nil:
			if job.AskBoot {
				c.shared.boots.Store(job.ID, event.Boot.ID)
			}
		case event.Finished != nil:
			finished.Set(event.Finished.Tag, event.Finished.Result)
			traced.state(ctx, event.Finished.Tag, event.Finished.Result)
		default:
			observer.state(job.ID, c.secrets.Text(event.Started))
		}
	})
	if err == nil && reply.Reboot != nil {
		return r, reply
	} else if err == nil {
		r = resultOf(*reply)
		r.Reason = s.explain(r.Reason)
		if job.Stdin && !s.tookInput.Load() && r.Retcode == 0 {
			r.Retcode, r.Reason = retcodeFailed, job.Function+" ran without the input of --stdin, which only pinch's own function reads"
		}
		if reply.Grains != nil {
			r.Grains = s.trustedGrains(reply.Grains)
		}
		return r, nil
	}
	running, name := follower.current(job.Function)
	reason := err.Error()
	if ctx.Err() != nil {
		reason = context.Cause(ctx).Error() + ": " + reason
	} else if errors.Is(err, wire.ErrNoResult) {
		reason = strings.TrimSuffix(reason+": "+diagnose(), ": ")
	}
	if ctx.Err() == nil && wasCut(tunnel, err) {
		reason = cutReason(job.Function, name, strings.TrimPrefix(reason, err.Error()))
	} else if running != "" {
		reason += "\n" + name + " was running"
	}
	if finished.Len() == 0 {
		return result.Result{Return: reason, Retcode: retcodeFailed}, nil
	}
	// The states that did finish are shown, and one more that fails, so that they cannot be read as the whole run.
	finished.Set("pinch_|-unfinished_|-"+running+"_|-run", value.DictOf(
		"name", running, "changes", value.NewDict(), "result", false, "comment", reason, "__run_num__", finished.Len(), "__id__", "unfinished"))
	return result.Result{Return: finished, Retcode: retcodeFailed, Outputter: "highstate"}, nil
}

// wasCut tells a connection that has ended from an executor that has, or that we have hung up on for what it sent.
func wasCut(tunnel io.ReadWriteCloser, err error) bool {
	remote, ok := tunnel.(interface{ IsCut() bool })
	return ok && errors.Is(err, wire.ErrEnded) && remote.IsCut()
}

func cutReason(function, running, details string) string {
	if wire.IsCopy(function) {
		return "the connection was cut during the copy" + details + "\nhint: run it again, which skips what is already there"
	}
	return "the connection was cut while " + running + " was running" + details +
		"\nhint: what had begun may still finish on the host, and no further state starts; look at the host, then use --rerun-failed"
}
