package executor

import (
	"context"

	"pinch/executor/internal/core/engine"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/session"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// previewForReview runs the job as a preview, and lays that before the controller. approved is nil unless the real run is to follow.
// That one gets a session of its own, so that it finds nothing of what the preview has gathered.
func previewForReview(ctx context.Context, link *wire.Link, workDir string) (preview wire.Result, approved map[string]bool) {
	s := startSession(link, workDir)
	h := session.Host(s)
	if link.Job.Review == wire.Enforce {
		h.Report = func(event wire.Event, urgent bool) {
			event.Function = ""
			if event.Finished == nil { // It would pass for a state of the real run.
				link.Report(event, urgent)
			}
		}
	}
	args := value.Args{Positional: link.Job.Args.Positional, Keywords: link.Job.Args.Keywords.Copy()}
	args.Keywords.Set("test", true)
	preview = s.Call(ctx, link.Job.Function, args)
	s.Close(ctx)
	reviewing := host.Shared[engine.Reviewing](h)
	if !reviewing.Complete {
		return preview, nil
	}
	var verdict value.Value
	data, err := wire.Marshal(reviewing.Review)
	if err == nil {
		verdict, err = link.Call(ctx, wire.CallReview, value.ArgsOf(value.Bytes(data)))
	}
	if err != nil {
		preview.Retcode, preview.Reason = max(preview.Retcode, 1), "the preview could not be sent for the plan: "+err.Error()
	}
	mayAct, goesOn := value.Items(verdict)
	if !goesOn {
		return preview, nil
	}
	approved = map[string]bool{}
	for i, state := range reviewing.States {
		if i < len(mayAct) && mayAct[i] == true && !state.Derived {
			approved[state.Arguments] = true
		}
	}
	return preview, approved
}
