package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"pinch/internal/base/pause"
	"pinch/internal/lang/value"
)

const (
	// stopPoll is how often a running job looks for a request to stop, and how often Stop repeats that.
	stopPoll = 200 * time.Millisecond
	// stopWait is well above the time that hosts get to report.
	stopWait = time.Minute

	stopFile = "stop"
	// stoppedKey is in each return that was recorded after the request, and names who made that.
	stoppedKey = "pinch_stopped_by"
)

// ErrNotRunning reports that there is nothing to stop.
var ErrNotRunning = errors.New("the job is not running")

// Stopped is the cause with which a job's context ends when Stop has asked for that.
type Stopped struct{ By string }

func (s Stopped) Error() string { return "stopped by " + s.By + " through jobs.stop" }

// StoppedBy returns who stopped the job before all its hosts were done, or "". It needs the Whole returns.
func (j Job) StoppedBy() string {
	by := ""
	for _, fields := range j.Returns.Values() {
		by = cmp.Or(by, fields.(*value.Dict).StringAt(stoppedKey))
	}
	return by
}

// A stoppable entry can hear the request that its store passes on.
type stoppable interface {
	// stopAskedBy returns who has asked, or "".
	stopAskedBy() string
}

// Listen returns a context that also ends when Stop asks for that, from any process, or when done is called.
func (r *Recording) Listen(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	r.running = ctx
	for _, e := range r.entries {
		if listener, ok := e.(stoppable); ok {
			go func() {
				for pause.For(ctx, stopPoll) == nil {
					if by := listener.stopAskedBy(); by != "" {
						cancel(Stopped{by})
					}
				}
			}()
		}
	}
	return ctx, func() { cancel(nil) }
}

func (r *Recording) stoppedBy() string {
	if r.running == nil {
		return ""
	}
	stopped, _ := errors.AsType[Stopped](context.Cause(r.running))
	return stopped.By
}

// Stop asks every controller that works on a job to stop it, and waits until they have recorded its end.
func Stop(ctx context.Context, store Reader, jid, by string) error {
	waiting, cancel := context.WithTimeoutCause(ctx, stopWait, fmt.Errorf("the job is still running after %s", stopWait))
	defer cancel()
	for asked := false; ; asked = true {
		job, err := store.Job(ctx, jid, loadOnly)
		switch {
		case err != nil:
			return err
		case !job.Running && asked:
			return nil
		case !job.Running:
			return ErrNotRunning
		}
		if err := store.askToStop(ctx, jid, by); err != nil {
			return err
		}
		if err := pause.For(waiting, stopPoll); err != nil {
			return err
		}
	}
}

// askToStop leaves a file beside the job's parts. A shard that begins later removes it.
func (s fileStore) askToStop(_ context.Context, jid, by string) error {
	path := filepath.Join(string(s), jid, stopFile)
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	// Any user who may write the folder may stop the job, and its controller has to read this.
	return os.WriteFile(path, []byte(by), 0o644)
}

func (e *fileEntry) stopAskedBy() string {
	by, _ := os.ReadFile(filepath.Join(filepath.Dir(e.file.Name()), stopFile)) // Mostly there is none.
	return string(by)
}

// stopChannel is where PostgreSQL passes the request on, to controllers on any machine.
func stopChannel(jid string) string { return "pinch_stop_" + jid }

func (s postgresStore) askToStop(ctx context.Context, jid, by string) error {
	conn, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, `select pg_notify($1, $2)`, stopChannel(jid), by)
	return err
}

// stopAskedBy reads what has come in with the answers to the session's pings.
func (e *postgresEntry) stopAskedBy() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	noWait, cancel := context.WithCancel(context.Background())
	cancel()
	if notice, _ := e.conn.WaitForNotification(noWait); notice != nil {
		return notice.Payload
	}
	return ""
}
