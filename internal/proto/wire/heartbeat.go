package wire

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"
)

// beatsPerLimit is how often each end sends a sign of life within the limit on silence.
const beatsPerLimit = 12

// Remote is a connection whose other end may die without a word.
type Remote interface {
	// MaxSilence is how long either end may hear nothing before it gives up. Zero is for ever.
	MaxSilence() time.Duration
}

// heartbeatTerms opens the stream that carries the signs of life.
type heartbeatTerms struct{ MaxSilence time.Duration }

// A heartbeat tells a dead peer from a slow one. Any byte that arrives is a sign of
// life. Each end beats on its own, because an answer to a ping would first
// wait for the ping to pass all the data that is queued on a slow link.
type heartbeat struct {
	io.ReadWriteCloser
	reads  atomic.Int64
	silent atomic.Bool // The session was closed for that reason.
}

func (h *heartbeat) Read(buffer []byte) (int, error) {
	n, err := h.ReadWriteCloser.Read(buffer)
	h.reads.Add(1)
	return n, err
}

// offer is the controller's end. Its stream must be the second of a job's session, and the first of a Resident's.
func (h *heartbeat) offer(session *yamux.Session, limit time.Duration) {
	go h.watch(session, limit)
	opened, err := session.OpenStream()
	if err == nil && (&stream{conn: opened}).send(heartbeatTerms{limit}) == nil {
		go beat(opened, limit)
	}
}

// accept is the executor's end. It waits in vain where the controller is in the same process.
func (h *heartbeat) accept(session *yamux.Session) {
	accepted, err := session.AcceptStream()
	if err == nil {
		h.keep(accepted)
	}
}

// keep reads the terms from the stream that the controller has offered, and holds to them.
func (h *heartbeat) keep(accepted *yamux.Stream) {
	var terms heartbeatTerms
	if _, err := (&stream{conn: accepted}).receive(&terms, maxRequestBytes); err == nil {
		go beat(accepted, terms.MaxSilence)
		h.watch(accepted.Session(), terms.MaxSilence)
	}
}

// watch closes the session when the peer falls silent. It counts ticks, not
// time, so that a process that was itself suspended does not blame its peer.
func (h *heartbeat) watch(session *yamux.Session, limit time.Duration) {
	for quiet := 0; quiet < beatsPerLimit; quiet++ {
		before := h.reads.Load()
		if !awaitBeat(session, limit) {
			return
		}
		if h.reads.Load() != before {
			quiet = -1
		}
	}
	h.silent.Store(true)
	session.Close()
}

func beat(s *yamux.Stream, limit time.Duration) {
	_ = s.SetReadDeadline(time.Unix(1, 0))
	buffer := make([]byte, 64)
	for awaitBeat(s.Session(), limit) {
		// A failure closes the session. The read only keeps the peer's window open.
		_, _ = s.Write(buffer[:1])
		_, _ = s.Read(buffer)
	}
}

// awaitBeat reports whether the session is still open when the next beat is due.
func awaitBeat(session *yamux.Session, limit time.Duration) bool {
	select {
	case <-session.CloseChan():
		return false
	case <-time.After(limit / beatsPerLimit):
		return true
	}
}
