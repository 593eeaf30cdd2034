package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"pinch/internal/base/excerpt"
)

const (
	// MaxOutputBytes bounds each of a command's stdout and stderr.
	MaxOutputBytes = 24 << 20
	// lingerTime is how long output is still read after the command has exited,
	// when something that it started keeps the pipe open.
	lingerTime = 200 * time.Millisecond
)

var errTooMuchOutput = fmt.Errorf("it printed more than the limit of %d MB", MaxOutputBytes>>20)

// streams are a command's pipes. They are ours and not exec's, because exec
// either waits for a daemon that holds a pipe or breaks the pipe under it.
type streams struct {
	childEnds, readEnds []*os.File
	stdin               *os.File
	stdout, stderr      cappedText
	readers             sync.WaitGroup
	// failed has room for an error of each of the three.
	failed chan error
}

// A cappedText refuses more than the limit or, if it cuts, keeps the start and the end.
type cappedText struct {
	excerpt.Buffer
	cuts     bool
	watch    func(text []byte, isStderr bool)
	isStderr bool
}

func (c *cappedText) Write(p []byte) (int, error) {
	if !c.cuts && !c.Fits(len(p)) {
		return 0, errTooMuchOutput
	}
	if c.watch != nil {
		c.watch(p, c.isStderr)
	}
	return c.Buffer.Write(p)
}

type cutOutputKey struct{}

// WithCutOutput sets CutOutput for the commands that are run under ctx.
func WithCutOutput(ctx context.Context) context.Context {
	return context.WithValue(ctx, cutOutputKey{}, true)
}

func (c Command) connect(cmd *exec.Cmd) (*streams, error) {
	s := &streams{failed: make(chan error, 3)}
	s.stdout.Limit, s.stderr.Limit = MaxOutputBytes, MaxOutputBytes
	s.stdout.cuts, s.stderr.cuts = c.CutOutput, c.CutOutput
	s.stdout.watch, s.stderr.watch, s.stderr.isStderr = c.Watch, c.Watch, true
	if c.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return s, err
		}
		cmd.Stdin, s.stdin, s.childEnds = r, w, append(s.childEnds, r)
		go s.feed(c.Stdin)
	}
	if c.Background {
		return s, nil
	}
	var stdout io.Writer = &s.stdout
	if c.Stdout != nil {
		stdout = c.Stdout
	}
	var err error
	if file, ok := stdout.(*os.File); ok && c.User == "" {
		// A daemon that inherits a file, unlike a pipe, can write to it after we have gone.
		cmd.Stdout = file
	} else if cmd.Stdout, err = s.collect(stdout); err != nil {
		return s, err
	}
	cmd.Stderr = cmd.Stdout
	if !c.MergeStderr {
		cmd.Stderr, err = s.collect(&s.stderr)
	}
	// The other user may open its pipes again by name, as in `echo >/dev/stderr`.
	if as := cmd.SysProcAttr.Credential; as != nil {
		for _, end := range s.childEnds {
			_ = end.Chown(int(as.Uid), int(as.Gid))
		}
	}
	return s, err
}

// feed leaves the pipe open if the input fails, until the command has been stopped.
func (s *streams) feed(input io.Reader) {
	for buffer := make([]byte, 32<<10); ; {
		n, err := input.Read(buffer)
		_, unread := s.stdin.Write(buffer[:n]) // A command need not read its input.
		if unread != nil || err == io.EOF {
			s.stdin.Close()
			return
		} else if err != nil {
			s.failed <- fmt.Errorf("its input broke off: %w", err)
			return
		}
	}
}

func (s *streams) collect(into io.Writer) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.childEnds, s.readEnds = append(s.childEnds, w), append(s.readEnds, r)
	s.readers.Go(func() {
		defer r.Close()
		_, err := io.CopyBuffer(into, struct{ io.Reader }{r}, make([]byte, 8<<10))
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = drainInBackground(r, into)
		}
		if err != nil {
			s.failed <- err
		}
	})
	return w, nil
}

// drainInBackground takes what the pipe still holds, then leaves a cat to empty it, so
// that a daemon which writes to it later is not killed by SIGPIPE.
func drainInBackground(r *os.File, into io.Writer) error {
	const pipeCapacity = 1 << 20
	raw, err := r.SyscallConn()
	if err != nil {
		return err
	}
	rest, n := make([]byte, pipeCapacity), 0
	if err := raw.Control(func(fd uintptr) {
		n, _ = syscall.Read(int(fd), rest)
		_ = syscall.SetNonblock(int(fd), false)
	}); err != nil {
		return err
	}
	drain := exec.Command("cat") //nolint:forbidigo // It must live as long as the daemon that writes to it, and ends with that.
	drain.Stdin, drain.Dir, drain.SysProcAttr = r, "/", &syscall.SysProcAttr{Setsid: true}
	if drain.Start() == nil {
		go func() { _ = drain.Wait() }()
	}
	_, err = into.Write(rest[:max(n, 0)])
	return err
}

func (s *streams) closeChildEnds() {
	for _, end := range s.childEnds {
		end.Close()
	}
}

func (s *streams) finish() (stdout, stderr string) {
	if s.stdin != nil {
		s.stdin.Close()
	}
	for _, r := range s.readEnds {
		_ = r.SetReadDeadline(time.Now().Add(lingerTime)) // It fails for a pipe that has ended.
	}
	s.readers.Wait()
	return s.stdout.String(), s.stderr.String()
}
