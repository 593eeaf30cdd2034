// Command pinch-executor runs one job on a target. pinch uploads and starts it; it is not for running by hand.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"pinch/executor"
	"pinch/internal/base/heap"
	"pinch/internal/proto/startup"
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
	return executor.Serve(ctx, session.Tunnel, session.WorkDir)
}
