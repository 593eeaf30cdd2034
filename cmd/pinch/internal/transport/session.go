package transport

import (
	"errors"
	"io"
	"sync"
	"time"

	"pinch/internal/proto/startup"
)

// diagnosisWait is how long Diagnosis waits for the exit status of an executor whose tunnel has ended.
const diagnosisWait = 2 * time.Second

// Session is the tunnel to a running executor.
type Session struct {
	// WorkDir is the executor's work folder, as the target reports it.
	WorkDir string

	e       *exchange
	hasJob  bool
	done    <-chan struct{}
	out     *io.PipeReader
	closing sync.Once
}

func newSession(e *exchange) *Session {
	out, in := io.Pipe()
	e.said.reset()
	// The pipe lets Close end a Read without a word from the peer.
	go func() {
		in.CloseWithError(relay(in, e.rest()))
		_, _ = io.Copy(io.Discard, e.Stdout)
	}()
	return &Session{WorkDir: e.text(startup.Ready), e: e, done: e.Done, out: out}
}

// relay is io.Copy with a buffer that grows while data waits. SSH answers each large read with a packet.
func relay(to io.Writer, from io.Reader) error {
	const smallest, largest = 32 << 10, 512 << 10
	for buffer := make([]byte, smallest); ; {
		n, err := from.Read(buffer)
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if n == len(buffer) && n < largest {
			buffer = make([]byte, 2*n)
		}
	}
}

// MaxSilence implements wire.Remote.
func (s *Session) MaxSilence() time.Duration { return s.e.conn.terms.MaxSilence }

func (s *Session) Read(p []byte) (int, error)  { return s.out.Read(p) }
func (s *Session) Write(p []byte) (int, error) { return s.e.Stdin.Write(p) }

// Close never blocks. It ends a blocked Read at once, and a blocked Write when the Conn closes.
func (s *Session) Close() error {
	s.closing.Do(func() { go s.e.HangUp() })
	return s.out.Close()
}

// Diagnosis says how the executor ended and what it last wrote to standard error.
func (s *Session) Diagnosis() string {
	text := "the executor has not exited"
	ended := make(chan struct{})
	go func() {
		s.e.wait()
		close(ended)
	}()
	select {
	case <-ended:
		text = s.e.Status.String()
		if s.e.Status.Code < 0 {
			text = s.e.endedBy().Error()
		}
	case <-time.After(diagnosisWait):
	}
	if said := s.e.quoteOutput(); said != "" {
		text += "; stderr: " + said
	}
	return text
}
