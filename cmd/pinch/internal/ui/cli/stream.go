package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/report/output"
)

// stallGrace is how long a write may still take after an interrupt.
const stallGrace = 2 * time.Second

var errStalled = errors.New("its reader has stalled")

// A streamer prints the lines of --stream.
type streamer struct {
	to io.Writer
	// onFailure is called once, when the lines can no longer be written.
	onFailure func(error)

	mu     sync.Mutex
	buffer []byte
	failed bool
}

// startStream returns nil without --stream. The context, for the job, also ends
// when a lone command has lost its reader, as in `| head`. States are not left half applied for that.
func (in *invocation) startStream(ctx context.Context, function string) (_ context.Context, show controller.OutputFunc, stop func()) {
	if !in.settings.Stream {
		return ctx, nil, func() {}
	}
	isCommand := strings.HasPrefix(function, "cmd.") || function == controller.RawFunction
	if !isCommand && !strings.HasPrefix(function, "state.") {
		in.log.Warn("--stream shows the commands of cmd.*, -r and states, and " + function + " is none of these")
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	in.screen.Guard(func(w io.Writer) io.Writer { return &stallGuard{interrupted: ctx.Done(), to: w} })
	s := &streamer{to: in.stderr}
	// With quiet, the lines are all that is printed.
	forPeople := []string{"", "nested", "highstate", output.Grouped, "profile", "quiet"}
	if slices.Contains(forPeople, in.settings.Output.Value) {
		s.to = in.screen.Above(in.stdout)
	}
	running, cancel := context.WithCancelCause(ctx)
	s.onFailure = func(err error) {
		if isCommand {
			cancel(fmt.Errorf("the output cannot be shown: %w", err))
		} else {
			in.log.Warn("the job goes on, but its output cannot be shown: " + err.Error())
		}
	}
	return running, s.show, func() { cancel(nil) }
}

// show starts each line with what no host can choose, and writes whole lines only.
func (s *streamer) show(id string, isStderr bool, lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failed {
		return
	}
	lead := output.EscapeStream(id) + ": "
	if isStderr {
		lead = output.EscapeStream(id) + " (stderr): "
	}
	text := s.buffer[:0]
	for _, line := range lines {
		text = append(text, lead...)
		text = append(text, output.EscapeStream(line)...)
		text = append(text, '\n')
	}
	s.buffer = text
	if _, err := s.to.Write(text); err != nil {
		s.failed = true
		s.onFailure(err)
	}
}

// A stallGuard waits for a slow reader without limit, but after an interrupt it gives up on one that reads nothing.
type stallGuard struct {
	interrupted <-chan struct{}
	to          io.Writer
	stalled     bool
}

func (g *stallGuard) Write(p []byte) (written int, err error) {
	const pieceBytes = 32 << 10 // A slow reader is seen to make progress.
	for piece := range slices.Chunk(p, pieceBytes) {
		if err := g.write(slices.Clone(piece)); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

func (g *stallGuard) write(piece []byte) error {
	if g.stalled {
		return errStalled
	}
	done := make(chan error, 1)
	go func() {
		_, err := g.to.Write(piece)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-g.interrupted:
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stallGrace):
		g.stalled = true
		return errStalled
	}
}
