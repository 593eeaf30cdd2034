// Package proc runs commands on the target. A command never has a terminal, so
// it cannot wait at a hidden prompt, and it runs in a process group of its own,
// so that a time-out or an interrupt ends all that it started.
// It runs what its caller names, su for a login's environment, and cat to empty the pipe of a daemon.
package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"pinch/internal/lang/value"
)

// killGrace is how long a process group gets between SIGTERM and SIGKILL.
const killGrace = 2 * time.Second

// Command is a program and how to run it.
type Command struct {
	Argv []string
	Dir  string
	// An error of Stdin stops the command, which does not see it as the end of its input.
	Stdin io.Reader

	// Env holds NAME=value pairs, which are added to the executor's environment.
	// Unless KeepLocale is set the locale is C, so that output can be parsed.
	Env         []string
	CleanEnv    bool
	KeepLocale  bool
	PrependPath string

	// User and Group are whom to run as. Login adds what the user's profile sets.
	User, Group string
	Login       bool
	Umask       string // Octal digits.
	Root        string // A folder to chroot to.

	// Stdout, if set, takes the output instead of Result.Stdout, and has no size limit.
	Stdout      io.Writer
	MergeStderr bool
	// Watch, if set, is also given the output as it comes, from a goroutine for each stream. While it blocks, so does the command.
	Watch func(text []byte, isStderr bool)
	// Await, if set, is given what waits for the command's end once it has started, and must have called that when it returns.
	Await func(wait func())
	// CutOutput is for output that is only shown: past the limit its middle is left out, and the command goes on.
	CutOutput bool
	// Background returns once the command has started.
	Background bool
	Timeout    time.Duration
	// Transaction marks work that is worse to cut short than to wait for, such as
	// a package manager's. An interrupt lets it finish.
	Transaction bool
}

// Result is how a command ended. Retcode is minus the signal for one that was killed.
type Result struct {
	PID, Retcode   int
	Stdout, Stderr string
	TimedOut       bool
}

// Dict gives the result in the shape of cmd.run_all.
func (r Result) Dict() *value.Dict {
	return value.DictOf("pid", r.PID, "retcode", r.Retcode, "stdout", strings.TrimRight(r.Stdout, " \t\r\n"), "stderr", strings.TrimSpace(r.Stderr))
}

// ExitError is a command that did not exit with status 0.
type ExitError struct {
	Program string
	Result
}

func (e *ExitError) Error() string {
	if e.TimedOut {
		return e.Program + " timed out"
	}
	output := cmp.Or(strings.TrimSpace(e.Stderr), strings.TrimSpace(e.Stdout), "it printed nothing")
	return fmt.Sprintf("%s exited with status %d: %s", e.Program, e.Retcode, output)
}

// Output runs a program and returns what it printed. Any status but 0 is an *ExitError.
func Output(ctx context.Context, argv ...string) (string, error) {
	return Command{Argv: argv}.Output(ctx)
}

// Output runs the command and returns what it printed. Any status but 0 is an *ExitError.
func (c Command) Output(ctx context.Context) (string, error) {
	r, err := c.Run(ctx)
	if err == nil && (r.Retcode != 0 || r.TimedOut) {
		err = &ExitError{c.Argv[0], r}
	}
	return r.Stdout, err
}

// Run runs the command. It is no error for the command to fail or time out,
// only for it not to start, to be interrupted, or to print more than the limit.
// A program, user or folder that is not there gives a missing error.
func (c Command) Run(ctx context.Context) (Result, error) {
	if err := context.Cause(ctx); err != nil {
		return Result{}, err
	}
	cmd, err := c.prepare(ctx)
	if err != nil {
		return Result{}, err
	}
	c.CutOutput = c.CutOutput || ctx.Value(cutOutputKey{}) != nil
	streams, err := c.connect(cmd)
	if err == nil {
		err = start(cmd)
	}
	streams.closeChildEnds()
	if err != nil {
		streams.finish()
		return Result{}, fmt.Errorf("cannot run %s: %w", c.Argv[0], err)
	}
	result := Result{PID: cmd.Process.Pid}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The status is in ProcessState.
		close(exited)
	}()
	if c.Background {
		return result, nil
	}
	wait := func() {
		result.TimedOut, err = c.await(ctx, result.PID, exited, streams.failed)
		result.Stdout, result.Stderr = streams.finish()
	}
	if c.Await != nil {
		c.Await(wait)
	} else {
		wait()
	}
	result.Retcode = cmd.ProcessState.ExitCode()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Retcode = -int(status.Signal())
	}
	if err == nil && len(streams.failed) > 0 {
		err = <-streams.failed
	}
	if err != nil {
		return result, fmt.Errorf("%s was stopped: %w", c.Argv[0], err)
	}
	return result, nil
}

func start(cmd *exec.Cmd) error {
	err := cmd.Start()
	if failed := new(os.PathError); errors.As(err, &failed) {
		return failed.Err
	}
	return err
}

func (c Command) await(ctx context.Context, pid int, exited <-chan struct{}, failed <-chan error) (timedOut bool, err error) {
	interrupted := ctx.Done()
	if c.Transaction {
		interrupted = nil
	}
	var deadline <-chan time.Time
	if c.Timeout > 0 {
		deadline = time.After(c.Timeout)
	}
	select {
	case <-exited:
		return false, nil
	case <-deadline:
		timedOut = true
	case <-interrupted:
		err = context.Cause(ctx)
	case err = <-failed:
	}
	// Signalling fails only when the group is gone already.
	_ = syscall.Kill(-pid, syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(killGrace):
	}
	_ = syscall.Kill(-pid, syscall.SIGKILL)
	<-exited
	return timedOut, err
}

// Flag returns the words if they are wanted, for joining into a command's Argv.
func Flag(wanted bool, words ...string) []string {
	if wanted {
		return words
	}
	return nil
}
