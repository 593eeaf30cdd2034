package jobs

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// How long a store is waited for.
const (
	longestWait  = time.Minute
	shortestWait = 3 * time.Second // Under a job's time-out, and after an interrupt.
	catchUpTime  = 10 * time.Second
	retryPause   = 250 * time.Millisecond
	// pingPause is how often an idle connection that holds a job's lock is checked.
	pingPause = time.Second
)

// errDeferred says that the server is away, and that the row will be written if it comes back.
var errDeferred = errors.New("the server is away")

// waitLimit bounds each wait for a store. An interrupt shortens it, but does not end it: the job must still be recorded.
type waitLimit struct {
	interrupted <-chan struct{}
	limit       time.Duration
}

func waitLimitFor(ctx context.Context, jobTimeout time.Duration) waitLimit {
	return waitLimit{ctx.Done(), min(max(cmp.Or(jobTimeout, longestWait), shortestWait), longestWait)}
}

func (p waitLimit) begin(atMost time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(context.Background(), min(p.limit, atMost))
	go func() {
		select {
		case <-p.interrupted:
			time.AfterFunc(shortestWait, cancel)
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

type statement struct {
	text string
	args []any
}

// A session writes one job. It outlives an interrupt, and a server that is away for a while.
type session struct {
	waitLimit
	open func(context.Context) (*pgx.Conn, error)

	mu      sync.Mutex
	conn    *pgx.Conn
	pending []statement
	// away is why statements are pending. nextTry keeps each host from waiting for the server in turn.
	away    error
	nextTry time.Time
	// refused is the first statement that the server would not take.
	refused error
	closed  bool
}

// stayConnected opens the connection again when it is lost, without waiting for the next row. A
// restart of the server drops the job's lock, and without that a rerun would take the job for ended.
func (s *session) stayConnected() {
	for pause := pingPause; ; {
		time.Sleep(pause)
		s.mu.Lock()
		if s.closed {
			s.mu.Unlock()
			return
		}
		started := time.Now()
		s.reconnect()
		s.mu.Unlock()
		// A server that does not answer must not keep the hosts' results waiting.
		pause = pingPause + 10*time.Since(started)
	}
}

func (s *session) reconnect() {
	ctx, cancel := s.begin(shortestWait)
	defer cancel()
	if s.conn.Ping(ctx) == nil || !s.conn.IsClosed() {
		return
	}
	// A failure is reported by the row that needs the server.
	if conn, err := s.open(ctx); err == nil {
		s.conn = conn
	}
}

// exec returns errDeferred for a statement that is kept for later; close says how that ended.
func (s *session) exec(text string, args ...any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, statement{text, args})
	started := time.Now()
	if started.Before(s.nextTry) {
		return errDeferred
	}
	ctx, cancel := s.begin(longestWait)
	defer cancel()
	wasOpen := !s.conn.IsClosed()
	err := s.flush(ctx)
	// A connection may have been dropped while it was idle.
	if s.away != nil && wasOpen && ctx.Err() == nil {
		err = s.flush(ctx)
	}
	if s.away != nil {
		s.nextTry = time.Now().Add(retryPause + 10*time.Since(started))
		return errDeferred
	}
	return err
}

// flush writes what is pending, until the server is away. It returns the answer to the last statement.
func (s *session) flush(ctx context.Context) (err error) {
	if s.conn.IsClosed() {
		conn, err := s.open(ctx)
		if err != nil {
			s.away = err
			return err
		}
		s.conn = conn
	}
	for len(s.pending) > 0 {
		_, err = s.conn.Exec(ctx, s.pending[0].text, s.pending[0].args...)
		if err != nil && (s.conn.IsClosed() || ctx.Err() != nil) {
			s.away = err
			return err
		}
		s.pending[0], s.pending, s.refused = statement{}, s.pending[1:], cmp.Or(s.refused, err)
	}
	s.away = nil
	return err
}

func (s *session) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	ctx, cancel := s.begin(catchUpTime)
	defer cancel()
	for len(s.pending) > 0 && ctx.Err() == nil {
		why := s.away
		if s.flush(ctx) == nil || s.away == nil {
			break
		}
		if ctx.Err() != nil {
			s.away = why // It says more than that the time is up.
		}
		time.Sleep(retryPause)
	}
	// The server would drop the job's lock a moment after the connection, when the next command may already be looking.
	_, _ = s.conn.Exec(ctx, `select pg_advisory_unlock_all()`)
	s.conn.Close(ctx)
	return cmp.Or(s.away, s.refused)
}
