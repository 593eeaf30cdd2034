// Command pinch-executor runs a job on a target, or stays and starts itself for each of several. pinch uploads and starts it; it is not for running by hand.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"pinch/executor"
	"pinch/internal/base/heap"
	"pinch/internal/proto/startup"
	"pinch/internal/proto/wire"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "pinch-executor:", err)
		os.Exit(1)
	}
}

func run() error {
	heap.DelayFirstCollection()
	session, err := startup.Accept(os.Args[1:])
	if err != nil {
		return err
	}
	defer session.Cleanup()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	if session.Resident {
		return wire.ServeResident(ctx, session.Tunnel, func(tunnel io.ReadWriter, stderr io.Writer) error {
			return session.RunGuest(ctx, tunnel, stderr)
		})
	}
	return executor.Serve(ctx, session.Tunnel, session.WorkDir)
}
