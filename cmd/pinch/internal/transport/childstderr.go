package transport

import (
	"io"
	"os"
	"sync/atomic"
	"time"
)

// stderrLinger is how long an empty pipe is waited for once its child has exited. A ControlPersist master keeps it open.
const stderrLinger = 500 * time.Millisecond

// ChildStderr reads a child's standard error. Unlike exec's own pipe, it loses nothing if its reader is slow.
type ChildStderr struct {
	pipe   *os.File
	exited atomic.Bool
}

// NewChildStderr also returns the child's end, which the caller closes once the child has started.
func NewChildStderr() (*ChildStderr, *os.File, error) {
	ours, theirs, err := os.Pipe()
	return &ChildStderr{pipe: ours}, theirs, err
}

// Exited is called when the child has.
func (c *ChildStderr) Exited() {
	c.exited.Store(true)
	_ = c.pipe.SetReadDeadline(time.Now().Add(stderrLinger)) // It fails for a pipe that has ended.
}

// Read closes the pipe at its end.
func (c *ChildStderr) Read(p []byte) (int, error) {
	if c.exited.Load() {
		c.Exited()
	}
	n, err := c.pipe.Read(p)
	if err != nil {
		c.Close()
		return n, io.EOF
	}
	return n, nil
}

// Close is for a child that did not start.
func (c *ChildStderr) Close() { c.pipe.Close() }
