// Package executor is all of pinch that runs on a target: the fileclient,
// grains, functions, the state compiler and the states. `pinch call` and the
// controller's own templates run the same code in the controller's process.
// It may change anything on the machine that it runs on, and reaches the
// controller only through the connection or the Files that it is given.
package executor

import (
	"context"
	"io"
	"maps"
	"slices"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/module"
	"pinch/executor/internal/session"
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
	s := session.ForJob(link, workDir)
	place.Recover(session.Host(s))
	result := s.Call(ctx, link.Job.Function, link.Job.Args)
	s.Close(ctx)
	session.Host(s).Files.Prune()
	return link.Finish(result)
}

// FunctionNames lists the execution functions.
func FunctionNames() []string { return slices.Sorted(maps.Keys(module.Functions())) }
