// Package program runs a program on the controller for what it prints. It starts what it is told to.
package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"pinch/internal/base/excerpt"
)

const (
	// MaxOutput bounds what Output collects.
	MaxOutput    = 64 << 20
	maxComplaint = 2 << 10
)

// Command returns a command that ends, with all that it has started, when ctx does.
// It has no terminal, so it cannot wait for an answer that nobody was asked for.
func Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, name, args...)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	return command
}

// Within returns a context that ends after limit, with a cause that names the setting which holds that limit.
func Within(ctx context.Context, limit time.Duration, setting string) (context.Context, context.CancelFunc) {
	if limit == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %s (%s)", limit, setting))
}

// Output runs a command that was made with ctx, and returns what it prints. Its error quotes the program's
// standard error, and never its standard output. A Stderr that the command has is written to as well.
func Output(ctx context.Context, command *exec.Cmd) (string, error) {
	var stdout capped
	command.Stdout = &stdout
	err := Run(ctx, command)
	if stdout.exceeded {
		return "", fmt.Errorf("it printed more than the limit of %d MB", MaxOutput>>20)
	}
	return stdout.text.String(), err
}

// Run is Output for a command that has a Stdout of its own.
func Run(ctx context.Context, command *exec.Cmd) error {
	var stderr tail
	command.Stderr = io.MultiWriter(&stderr, cmp.Or[io.Writer](command.Stderr, io.Discard))
	err := command.Run()
	switch {
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // It may leave an agent behind that holds its pipes.
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return &Failure{Err: err, Complaint: strings.TrimSpace(string(stderr))}
}

// Failure is a program that could not start, or that failed.
type Failure struct {
	Err error
	// Complaint is the end of its standard error.
	Complaint string
}

func (f *Failure) Error() string {
	if f.Complaint == "" {
		return f.Err.Error()
	}
	return f.Err.Error() + ": " + excerpt.Of(f.Complaint, maxComplaint)
}

func (f *Failure) Unwrap() error { return f.Err }

type capped struct {
	text     strings.Builder
	exceeded bool
}

func (c *capped) Write(p []byte) (int, error) {
	if c.text.Len()+len(p) > MaxOutput {
		c.exceeded = true
		return 0, io.ErrShortWrite
	}
	return c.text.Write(p)
}

// A tail keeps the last of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 64 << 10
	*t = append(*t, p...)
	if len(*t) > 2*kept {
		*t = bytes.Clone((*t)[len(*t)-kept:])
	}
	return len(p), nil
}
