package cmd

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/proc"
	"pinch/internal/proto/wire"
)

// isJob reports whether the running function is the one of this module that the user asked for.
func isJob(h *host.Host) bool { return h.CalledDirectly() && strings.HasPrefix(h.Function, "cmd.") }

// streams reports whether --stream shows the command. It shows none whose output is kept out of the results,
// such as a condition's or a template's, since that may be a secret which only the host knows.
func (o *options) streams(h *host.Host) bool {
	isHidden := o.HideOutput || o.OutputLoglevel == "quiet"
	return h.Stream && !isHidden && (isJob(h) || o.ofState || h.CalledToShow())
}

// streamedCommands says which numbers the commands have whose output is being shown.
type streamedCommands struct{ taken []bool }

// open takes the lowest number that is free.
func (s *streamedCommands) open() int {
	number := slices.Index(s.taken, false)
	if number < 0 {
		number, s.taken = len(s.taken), append(s.taken, true)
	}
	s.taken[number] = true
	return number
}

func (s *streamedCommands) close(number int) { s.taken[number] = false }

// runLive runs a command with what --stdin and --stream add to it.
func (o *options) runLive(ctx context.Context, h *host.Host, c proc.Command) (result proc.Result, err error) {
	if h.Stdin && isJob(h) {
		if c.Background || c.Stdin != nil {
			return proc.Result{}, errors.New("--stdin does not go with stdin= or bg=True; leave one out")
		}
		reading, stopReading := context.WithCancel(context.WithoutCancel(ctx))
		defer stopReading()
		if c.Stdin, err = h.OpenInput(reading); err != nil {
			return proc.Result{}, err
		}
	}
	if o.ofState {
		c.Await = func(wait func()) { state.Wait(ctx, state.Waiting{Until: wait}) }
	}
	if !o.streams(h) {
		return c.Run(ctx)
	}
	// Another state may mute the host while this command runs.
	report, streamed := h.Report, host.Shared[streamedCommands](h)
	number := streamed.open()
	defer streamed.close(number)
	if number >= wire.MaxStreamedCommands {
		h.Logf(slog.LevelWarn, "--stream shows at most %d commands at once; the output of the others is only in their results", wire.MaxStreamedCommands)
		return c.Run(ctx)
	}
	defer func() {
		wasStopped := err != nil || result.TimedOut || result.Retcode < 0
		report(wire.Event{Output: &wire.Output{Command: number, End: true, CutOff: wasStopped}}, false)
	}()
	// A command that is being watched may print without end. Once nobody watches, the limit holds again.
	isLimited := !c.CutOutput && isJob(h)
	c.CutOutput = c.CutOutput || isLimited
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var unwatched atomic.Int64
	watch := func(text []byte, isStderr bool) {
		if lost := h.Halted(ctx); isLimited && lost != nil && unwatched.Add(int64(len(text))) > proc.MaxOutputBytes {
			stop(lost)
		}
		report(wire.Event{Output: &wire.Output{Command: number, Text: string(text), Stderr: isStderr}}, true)
	}
	encoding := string(o.OutputEncoding)
	if encoding == "" || decode("é", encoding) == "é" {
		c.Watch = watch
		return c.Run(ctx)
	}
	// Secrets are found only in decoded text, and a read may end within a character.
	result, err = c.Run(ctx)
	watch([]byte(decode(result.Stdout, encoding)), false)
	watch([]byte(decode(result.Stderr, encoding)), true)
	return result, err
}
