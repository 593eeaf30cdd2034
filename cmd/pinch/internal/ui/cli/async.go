package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"pinch/cmd/pinch/internal/control/jobs"
)

// Under --async, pinch starts itself again in a session of its own, with this variable set.
// That process checks and records the job, prints its ID, and then closes the output that the first one reads.
const detachedVariable = "PINCH_DETACHED"

// isDetached reports whether this is the second process. What that one starts does not inherit the mark.
func isDetached() bool {
	defer os.Unsetenv(detachedVariable)
	return os.Getenv(detachedVariable) != ""
}

// startIfAsync reports true in the first process of --async, which has then nothing more to do.
func (in *invocation) startIfAsync() (starts bool, err error) {
	switch {
	case !in.settings.Async:
		return false, nil
	case !in.history().Enabled:
		return false, usageErrorf("--async needs job_cache, where its results go")
	case isDetached():
		return false, nil
	}
	return true, in.startDetached()
}

// startDetached returns once the job has started, or could not. The second process is
// the job, and is meant to outlive this one, so its only time limit is the job's own --timeout.
func (in *invocation) startDetached() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	child := &exec.Cmd{Path: program, Args: in.commandLine, Env: append(os.Environ(), detachedVariable+"=1"), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	stdout, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	stderr, err := child.StderrPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	_, _ = io.Copy(in.stderr, stderr)
	if jid, _ := io.ReadAll(stdout); len(jid) > 0 {
		_, err := in.stdout.Write(jid)
		return err
	}
	err = child.Wait()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return &passedStatus{status: exit.ExitCode()}
	}
	return err
}

// detach prints the job's ID and ends the output that the first process reads.
func (in *invocation) detach(jid string) error {
	fmt.Fprintln(in.stdout, jid)
	log, err := jobs.OpenLog(in.history(), jid)
	if err != nil {
		return err
	}
	defer log.Close()
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	return errors.Join(unix.Dup2(int(null.Fd()), unix.Stdout), unix.Dup2(int(log.Fd()), unix.Stderr))
}
