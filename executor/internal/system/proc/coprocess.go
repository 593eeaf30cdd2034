package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"pinch/internal/base/excerpt"
)

const (
	// stopGrace is how long a coprocess gets after each of SIGINT and SIGTERM.
	stopGrace = time.Second
	// coprocessOutputBytes is what is kept of its output between two calls of Output.
	coprocessOutputBytes = 2 << 20
)

// A Coprocess reads requests on descriptor 3 and answers on 4. It leads a process group of its own.
type Coprocess struct {
	Requests, Replies *os.File

	pid    int
	exited chan struct{}
	status syscall.WaitStatus

	output *os.File
	mu     sync.Mutex // Guards text, and reads of output.
	text   excerpt.Buffer
}

// Pipes are the ends that a coprocess gets. Output is for its stdout and its stderr.
type Pipes struct{ Requests, Replies, Output *os.File }

// A Starter starts a process on the pipes. wait returns once that has ended.
type Starter func(Pipes) (pid int, wait func() syscall.WaitStatus, err error)

// Starter runs the command as the executor's own user, with more files from descriptor 5 on.
func (c Command) Starter(ctx context.Context, more ...*os.File) Starter {
	return func(p Pipes) (int, func() syscall.WaitStatus, error) {
		cmd, err := c.prepare(WithDefaultUser(ctx, ""))
		if err != nil {
			return 0, nil, err
		}
		cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = p.Output, p.Output, append([]*os.File{p.Requests, p.Replies}, more...)
		if err := start(cmd); err != nil {
			return 0, nil, fmt.Errorf("cannot run %s: %w", c.Argv[0], err)
		}
		return cmd.Process.Pid, func() syscall.WaitStatus {
			_ = cmd.Wait() // The status is in ProcessState.
			return cmd.ProcessState.Sys().(syscall.WaitStatus)
		}, nil
	}
}

// StartCoprocess makes the pipes and starts a process on them. It must be ended by Close or Stop.
func StartCoprocess(start Starter) (*Coprocess, error) {
	c := &Coprocess{exited: make(chan struct{}), text: excerpt.Buffer{Limit: coprocessOutputBytes}}
	var theirs Pipes
	var errs [3]error
	theirs.Requests, c.Requests, errs[0] = os.Pipe()
	c.Replies, theirs.Replies, errs[1] = os.Pipe()
	c.output, theirs.Output, errs[2] = os.Pipe()
	defer closeAll(theirs.Requests, theirs.Replies, theirs.Output)
	var wait func() syscall.WaitStatus
	err := errors.Join(errs[:]...)
	if err == nil {
		c.pid, wait, err = start(theirs)
	}
	if err != nil {
		closeAll(c.Requests, c.Replies, c.output)
		return nil, err
	}
	go c.collectOutput()
	go func() {
		c.status = wait()
		close(c.exited)
		// What it has forked may keep the pipes open.
		c.setDeadline(time.Now().Add(lingerTime))
	}()
	return c, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}

func (c *Coprocess) setDeadline(t time.Time) {
	_, _ = c.Requests.SetDeadline(t), c.Replies.SetDeadline(t) // They fail only for a pipe that is closed.
}

// Unblock makes reads and writes fail from now on. It may be called from any goroutine.
func (c *Coprocess) Unblock() { c.setDeadline(time.Unix(1, 0)) }

func (c *Coprocess) collectOutput() {
	if raw, err := c.output.SyscallConn(); err == nil {
		for more := true; more; {
			err := raw.Read(func(fd uintptr) bool {
				n, err := c.readOutput(fd)
				more = n != 0
				return !errors.Is(err, syscall.EAGAIN)
			})
			more = more && err == nil
		}
	}
}

func (c *Coprocess) readOutput(fd uintptr) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var buffer [8 << 10]byte
	n, err := syscall.Read(int(fd), buffer[:])
	if n > 0 {
		_, _ = c.text.Write(buffer[:n])
	}
	return n, err
}

// Output returns what the process has printed since the last call, up to this moment.
func (c *Coprocess) Output() string {
	text, _ := c.takeOutput()
	return text
}

func (c *Coprocess) takeOutput() (text string, ended bool) {
	const readsOfAFullPipe = 16
	if raw, err := c.output.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			for range readsOfAFullPipe {
				if n, _ := c.readOutput(fd); n <= 0 {
					ended = n == 0
					return
				}
			}
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	text = c.text.String()
	c.text.Reset()
	return text, ended
}

func (c *Coprocess) exitsWithin(limit time.Duration) bool {
	select {
	case <-c.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

// Close hangs up and lets the process end. A daemon that it has started lives on. It returns the last output.
func (c *Coprocess) Close() string {
	closeAll(c.Requests, c.Replies)
	if !c.exitsWithin(killGrace) {
		_, output := c.Stop()
		return output
	}
	defer c.output.Close()
	output, ended := c.takeOutput()
	if !ended {
		_ = c.output.SetReadDeadline(time.Unix(1, 0)) // collectOutput must not read once the pipe blocks.
		c.mu.Lock()
		defer c.mu.Unlock()
		_ = drainInBackground(c.output, io.Discard) // At worst the daemon gets SIGPIPE when it prints.
	}
	return output
}

// Stop ends the process and all that it has started. It says how the process ended, and returns its last output.
func (c *Coprocess) Stop() (how, output string) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		_ = syscall.Kill(-c.pid, signal) // It fails only when the group is gone already.
		closeAll(c.Requests, c.Replies)
		if c.exitsWithin(stopGrace) {
			break
		}
	}
	_ = syscall.Kill(-c.pid, syscall.SIGKILL)
	<-c.exited
	defer c.output.Close()
	if c.status.Signaled() {
		return fmt.Sprintf("was ended by signal %d (%v)", c.status.Signal(), c.status.Signal()), c.Output()
	}
	return fmt.Sprintf("exited with status %d", c.status.ExitStatus()), c.Output()
}

// AwaitExit gives a process that has closed its pipe the time to end by itself, so that Stop can tell how it did.
func (c *Coprocess) AwaitExit() { c.exitsWithin(stopGrace) }
