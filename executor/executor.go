// Package executor is all of pinch that runs on a target: the fileclient,
// grains, functions, the state compiler and the states. `pinch call` runs the
// same code in the controller's process.
package executor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/module"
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
	h := newHost(link.Job, link, workDir)
	h.Report, h.Lost = link.Report, link.Lost()
	place.Recover(h)
	result := run(ctx, h)
	h.Files.Prune()
	return link.Finish(result)
}

func newHost(job wire.Job, controller wire.Controller, workDir string) *host.Host {
	job.Opts = job.Opts.Copy()
	job.Opts.Update(value.DictOf("id", job.ID, "cachedir", workDir))
	if !job.Opts.Has("__role") {
		job.Opts.Set("__role", "minion")
	}
	if !job.Opts.Has("user") {
		// Templates read it as the user that Salt runs as.
		if job.Opts.Set("user", "root"); os.Geteuid() != 0 {
			job.Opts.Set("user", os.Getenv("USER"))
		}
	}
	h := &host.Host{
		Job: job, WorkDir: workDir, Controller: controller, Functions: module.Functions(),
		Files: fileclient.New(controller, workDir, job.Opts),
	}
	*state.TableOf(h) = module.States()
	return h
}

func run(ctx context.Context, h *host.Host) (result wire.Result) {
	defer func() {
		if p := recover(); p != nil {
			h.Logf(slog.LevelDebug, "%s", debug.Stack())
			result = wire.Result{Return: fmt.Sprintf("ERROR: internal error in %s: %v", h.Function, p), Retcode: 1}
		}
		result.Grains = h.CollectedGrains()
	}()
	if !h.Has(h.Function) {
		return wire.Result{Return: h.NotAvailable(ctx, h.Function).Error(), Retcode: 1}
	}
	outcome, err := h.Invoke(ctx, h.Function, h.Args)
	if err != nil {
		return wire.Result{Return: "ERROR: " + err.Error(), Retcode: 1}
	}
	// As in Salt, a function can also fail by saying so in what it returns.
	if said, ok := outcome.Value.(*value.Dict); ok && outcome.Retcode == 0 && (said.At("result") == false || said.At("success") == false) {
		outcome.Retcode = 1
	}
	return wire.Result{Return: outcome.Value, Retcode: outcome.Retcode, Reason: outcome.Reason, Outputter: outcome.Outputter}
}
