package command

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/platform/program"
)

const (
	// hangUpWait is how long a program has to end by itself once its input has.
	hangUpWait = time.Second
	// terminateWait is how long it then has after SIGTERM, at which an executor stops its step.
	terminateWait = 5 * time.Second
	// lingerWait is how long the last of standard error may take to be read once the link has ended.
	lingerWait = 500 * time.Millisecond
)

// process is one run of a host's command.
type process struct {
	*transport.Process
	pid int
	// isOurChild says that the program has become the shell, as chroot does, so that our signals reach what it runs.
	isOurChild atomic.Bool
	// hasBegun says that the shell was given a command.
	hasBegun atomic.Bool
	// interrupted says that the command was asked to end.
	interrupted atomic.Bool
	terminate   func()
}

// start runs argv until alive ends. It is in a session of its own, where it cannot prompt and Ctrl-C does not reach it.
func (t *Transport) start(alive context.Context, argv []string) (*process, error) {
	running, kill := context.WithCancel(context.Background())
	cmd := program.Command(running, argv[0], argv[1:]...)
	stdin, stdout, stderr, err := startOnPipes(cmd)
	if err != nil {
		kill()
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, Process: &transport.Process{
		Stdin: stdin, Stdout: stdout, Stderr: stderr, Done: make(chan struct{}), CloseStdin: func() { _ = stdin.Close() },
	}}
	p.terminate = sync.OnceFunc(func() {
		if running.Err() == nil {
			_ = syscall.Kill(-p.pid, syscall.SIGTERM)
		}
	})
	p.HangUp = p.CloseStdin
	go func() {
		_ = cmd.Wait()
		kill()
		p.Status = p.statusOf(cmd.ProcessState, alive.Err() != nil)
		stderr.Exited()
		close(p.Done)
	}()
	context.AfterFunc(alive, func() {
		_ = errors.Join(stdin.Close(), stdout.Close())
		if p.hasBegun.Load() {
			p.endsWithin(hangUpWait)
		}
		p.terminate()
		p.endsWithin(terminateWait)
		kill()
		time.AfterFunc(lingerWait, stderr.Close)
	})
	t.ending.Go(func() {
		select {
		case <-p.Done:
		case <-running.Done():
			p.endsWithin(hangUpWait) // A program that runs as another user cannot be killed.
		}
	})
	return p, nil
}

// startOnPipes returns our ends. Unlike those of exec, they can still be read when the program has ended.
func startOnPipes(cmd *exec.Cmd) (stdin, stdout *os.File, stderr *transport.ChildStderr, err error) {
	input, stdin, inErr := os.Pipe()
	stdout, output, outErr := os.Pipe()
	stderr, complaints, errErr := transport.NewChildStderr()
	if err = errors.Join(inErr, outErr, errErr); err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = input, output, complaints
		err = cmd.Start()
	}
	unused := []*os.File{input, output, complaints}
	if err != nil {
		unused = append(unused, stdin, stdout)
		stderr.Close()
	}
	for _, end := range unused {
		_ = end.Close()
	}
	return stdin, stdout, stderr, err
}

// statusOf names no signal for a client that was killed, since that tells nothing of the command behind it,
// nor for a program that has ended with its link, whose own end is the reason.
func (p *process) statusOf(state *os.ProcessState, linkEnded bool) transport.ExitStatus {
	status := transport.ExitStatus{Code: state.ExitCode()}
	interrupted := p.interrupted.Load()
	wasKilled := status.Code < 0 && state != nil && p.isOurChild.Load()
	switch {
	case interrupted && status.Code == 128+int(syscall.SIGTERM): // That is how a client, or su, tells of the signal.
		return transport.ExitStatus{Code: -1, Signal: signalName(syscall.SIGTERM)}
	case wasKilled && (interrupted || !linkEnded):
		status.Signal = signalName(state.Sys().(syscall.WaitStatus).Signal())
	}
	return status
}

// signalName spells a signal as SSH does.
func signalName(signal syscall.Signal) string {
	return strings.TrimPrefix(unix.SignalName(signal), "SIG")
}

func (p *process) endsWithin(limit time.Duration) bool {
	select {
	case <-p.Done:
		return true
	case <-time.After(limit):
		return false
	}
}
