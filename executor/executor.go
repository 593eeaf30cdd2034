// Package executor is all of pinch that runs on a target: the fileclient,
// grains, functions, the state compiler and the states. `pinch call` and the
// controller's own templates run the same code in the controller's process.
// It may change anything on the machine that it runs on, and reaches the
// controller only through the connection or the Files that it is given.
package executor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"pinch/executor/internal/core/engine"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/module"
	"pinch/executor/internal/module/cp"
	"pinch/executor/internal/session"
	"pinch/executor/internal/system/initsys"
	"pinch/executor/internal/system/tables"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// Serve reads one job from the controller at the other end of conn, runs it and
// sends the result. workDir is a private folder, which keeps the file cache
// between jobs. When ctx ends, the job is stopped. Serve closes conn.
func Serve(ctx context.Context, conn io.ReadWriteCloser, workDir string) error {
	ctx, link, err := wire.Accept(ctx, conn)
	if err != nil {
		return err
	}
	if link.Job.AskBoot && link.Job.Resume == nil {
		onlyThat := link.Job.Function == ""
		err := reportBoot(ctx, link, onlyThat)
		if onlyThat && err != nil {
			return link.Finish(wire.Result{Return: err.Error(), Retcode: 1})
		} else if onlyThat {
			return link.Finish(wire.Result{})
		}
	}
	if wire.IsCopy(link.Job.Function) {
		startSession(link, workDir) // An edit in place needs its recovery folder.
		if err := cp.Copy(ctx, link); err != nil {
			return link.Finish(wire.Result{Return: cmp.Or(context.Cause(ctx), err).Error(), Retcode: 1})
		}
		return link.Finish(wire.Result{})
	}
	var approved map[string]bool
	if link.Job.Review != wire.NoReview && link.Job.Resume == nil {
		var preview wire.Result
		if preview, approved = previewForReview(ctx, link, workDir); approved == nil {
			return link.Finish(preview)
		}
	}
	s := startSession(link, workDir)
	if approved != nil {
		host.Shared[engine.Reviewing](session.Host(s)).Approved = approved
	}
	result := s.Call(ctx, link.Job.Function, link.Job.Args)
	s.Close(ctx)
	session.Host(s).Files.Prune()
	return link.Finish(result)
}

func startSession(link *wire.Link, workDir string) *session.Session {
	s := session.ForJob(link, workDir)
	h := session.Host(s)
	if link.Job.Role == role.Remote && link.Listings == nil {
		link.Listings = h.Files
	}
	if link.Job.Ahead.NoPillar {
		h.SetPillar(value.NewDict())
	}
	place.Recover(h)
	return s
}

func reportBoot(ctx context.Context, link *wire.Link, thoroughly bool) error {
	id, err := initsys.BootID()
	if err != nil {
		return err
	}
	boot := wire.Boot{ID: id}
	if thoroughly {
		boot.Starting = initsys.IsStarting(ctx)
		if boot.Age, err = initsys.BootAge(); err != nil {
			return err
		}
	}
	// The job may take the host down.
	link.Report(wire.Event{Boot: &boot}, true)
	return nil
}

// Table answers an executor's wire.CallTable.
func Table(args value.Args) (value.Value, error) {
	words := value.Strings(args.Positional)
	if len(words) != 2 {
		return nil, errors.New("name a table and a key")
	}
	return tables.Lookup(words[0], words[1])
}

// FunctionNames lists the execution functions.
func FunctionNames() []string { return slices.Sorted(maps.Keys(module.Functions())) }
