package transport

import (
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
	done    <-chan struct{}
	out     *io.PipeReader
	closing sync.Once
}

func newSession(e *exchange) *Session {
	out, in := io.Pipe()
	e.said.reset()
	// The pipe lets Close end a Read without a word from the peer.
	go func() {
		_, err := io.Copy(in, e.rest())
		in.CloseWithError(err)
		_, _ = io.Copy(io.Discard, e.Stdout)
	}()
	return &Session{WorkDir: e.text(startup.Ready), e: e, done: e.Done, out: out}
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
