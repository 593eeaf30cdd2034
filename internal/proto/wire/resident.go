package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"pinch/internal/base/excerpt"
)

const (
	// answerWait is how long a resident executor may be wholly silent when a job is due. It is above two beats.
	answerWait = 12 * time.Second
	// lastWordsWait and lastWordsBytes bound what is learnt of a job's process that ended too soon.
	lastWordsWait  = 2 * time.Second
	lastWordsBytes = 4 << 10
	// forEver stands for no limit on silence.
	forEver = 365 * 24 * time.Hour
)

// Resident is the controller's end of an executor that stays for several jobs. That one starts a process for
// each, so that no job inherits anything from another. A job has two streams: its tunnel, and its standard error.
type Resident struct {
	session    *yamux.Session
	life       *heartbeat
	maxSilence time.Duration
	opening    sync.Mutex // Keeps the two streams of a job together.
}

// NewResident takes over conn, whose other end runs ServeResident.
func NewResident(conn io.ReadWriteCloser, maxSilence time.Duration) (*Resident, error) {
	r := &Resident{life: &heartbeat{ReadWriteCloser: conn}, maxSilence: maxSilence}
	var err error
	if r.session, err = yamux.Client(&pingFilter{ReadWriteCloser: r.life}, muxConfig(controllerWindow)); err != nil {
		return nil, err
	}
	r.life.offer(r.session, cmp.Or(maxSilence, forEver))
	return r, nil
}

// Close lets the executor end, once its jobs have.
func (r *Resident) Close() error { return r.session.Close() }

// Guest is the tunnel to one job's process. RunJob takes it.
type Guest struct {
	*yamux.Stream
	maxSilence time.Duration
	// lastWords gets what the process wrote to standard error, and how it ended.
	lastWords chan string
}

// Open starts a process, and returns once that has said its first line. After an error no job has begun, and r is of no more use.
func (r *Resident) Open(ctx context.Context) (g *Guest, firstLine string, err error) {
	answered := make(chan struct{})
	defer close(answered)
	go r.closeIfSilent(answered)
	r.opening.Lock()
	tunnel, err := r.session.OpenStream()
	stderr, secondErr := r.session.OpenStream()
	r.opening.Unlock()
	if err := cmp.Or(err, secondErr); err != nil {
		return nil, "", err
	}
	g = &Guest{Stream: tunnel, maxSilence: r.maxSilence, lastWords: make(chan string, 1)}
	go func() {
		said := &excerpt.Buffer{Limit: lastWordsBytes}
		_, _ = io.Copy(said, stderr)
		stderr.Close()
		g.lastWords <- said.String()
	}()
	defer context.AfterFunc(ctx, func() { g.Close() })()
	for next := make([]byte, 1); len(firstLine) < lastWordsBytes; firstLine += string(next) {
		if _, err := io.ReadFull(tunnel, next); err != nil {
			g.Close()
			return nil, "", cmp.Or(context.Cause(ctx), errors.New(g.Diagnosis()))
		} else if next[0] == '\n' {
			break
		}
	}
	return g, firstLine, nil
}

// closeIfSilent finds out sooner than the heartbeat that a host went down between two jobs.
func (r *Resident) closeIfSilent(answered <-chan struct{}) {
	for {
		before := r.life.reads.Load()
		select {
		case <-answered:
			return
		case <-time.After(answerWait):
		}
		if r.life.reads.Load() == before {
			r.Close()
			return
		}
	}
}

// MaxSilence implements Remote.
func (g *Guest) MaxSilence() time.Duration { return g.maxSilence }

// Close also ends a blocked Read or Write.
func (g *Guest) Close() error {
	_ = g.SetDeadline(time.Unix(1, 0))
	return g.Stream.Close()
}

// Diagnosis says how the process ended. It may be called once.
func (g *Guest) Diagnosis() string {
	select {
	case said := <-g.lastWords:
		return cmp.Or(said, "the connection was lost")
	case <-time.After(lastWordsWait):
		return "the executor has not exited"
	}
}

// IsCut reports whether the connection has ended, and not only this job's process.
func (g *Guest) IsCut() bool { return g.Session().IsClosed() }

// ServeResident is the executor's end of a Resident. It calls run for each job, and returns when the controller
// has gone or ctx has ended, and every run has returned. It closes conn.
func ServeResident(ctx context.Context, conn io.ReadWriteCloser, run func(tunnel io.ReadWriter, stderr io.Writer) error) error {
	life := &heartbeat{ReadWriteCloser: conn}
	session, err := yamux.Server(life, muxConfig(executorWindow))
	if err != nil {
		return err
	}
	defer session.Close()
	giveUp := time.AfterFunc(firstStreamWait, func() { session.Close() })
	beats, err := session.AcceptStreamWithContext(ctx)
	giveUp.Stop()
	if err != nil {
		return err
	}
	go life.keep(beats)
	var running sync.WaitGroup
	defer running.Wait()
	for {
		tunnel, err := session.AcceptStreamWithContext(ctx)
		stderr, secondErr := session.AcceptStreamWithContext(ctx)
		if err != nil || secondErr != nil {
			return nil // That is how it ends.
		}
		running.Go(func() {
			if err := run(tunnel, stderr); err != nil {
				fmt.Fprint(stderr, err)
			}
			tunnel.Close()
			stderr.Close()
		})
	}
}
