package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"pinch/internal/lang/value"
)

// Events that nothing waits for gather this long, so that a run of quick
// states is one packet instead of hundreds.
const eventDelay = 25 * time.Millisecond

// firstStreamWait ends an executor whose link died before the controller could say how long a silence may be.
const firstStreamWait = 5 * time.Minute

// ErrLost reports that the connection to the controller is gone.
var ErrLost = errors.New("the connection to the controller was lost")

// Link is the executor's end. It implements Controller.
type Link struct {
	Job Job
	// Listings, if set, spares the link what has not changed since an earlier job.
	Listings ListingStore

	session *yamux.Session
	stop    context.CancelCauseFunc
	heard   chan struct{} // Closed once the controller knows that the job has begun.
	control *yamux.Stream // What events is written to, and a cancel is read from.

	mu      sync.Mutex // Guards writes to events.
	events  *stream
	delayed *time.Timer
}

// Accept reads the job from conn. The returned context ends when the controller
// asks to stop; a lost connection does not end it, and shows in Lost.
func Accept(ctx context.Context, conn io.ReadWriteCloser) (context.Context, *Link, error) {
	life := &heartbeat{ReadWriteCloser: conn}
	session, err := yamux.Server(life, muxConfig(executorWindow))
	if err != nil {
		return nil, nil, err
	}
	l := &Link{session: session, heard: make(chan struct{})}
	if early, ok := conn.(interface{ EarlyJob() []byte }); ok && early.EarlyJob() != nil {
		err = l.takeEarlyJob(life, early.EarlyJob())
	} else {
		close(l.heard)
		err = l.readJob(life)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("reading the job: %w", err), session.Close())
	}
	ctx, l.stop = context.WithCancelCause(ctx)
	go func() {
		var c cancel
		if _, err := l.events.receive(&c, maxRequestBytes); err == nil {
			l.stop(errors.New(c.Reason))
		}
	}()
	return ctx, l, nil
}

func (l *Link) firstStream() (*yamux.Stream, error) {
	giveUp := time.AfterFunc(firstStreamWait, func() { l.session.Close() })
	defer giveUp.Stop()
	return l.session.AcceptStream()
}

// takeEarlyJob needs no word from the controller, whose first stream is then that of the heartbeat.
func (l *Link) takeEarlyJob(life *heartbeat, job []byte) (err error) {
	if err := Unmarshal(job, &l.Job); err != nil {
		return err
	}
	if l.control, err = l.session.OpenStream(); err != nil {
		return err
	}
	go func() {
		if beats, err := l.firstStream(); err == nil {
			close(l.heard)
			life.keep(beats)
		}
	}()
	l.events = &stream{conn: l.control}
	return l.events.queue(hello{Protocol})
}

// AwaitController returns once the controller knows that the job has begun, or the job is stopped, or the link lost.
// Until then nothing may be changed: a controller that gives up on the start reports a host that it did not reach.
func (l *Link) AwaitController(ctx context.Context) {
	select {
	case <-l.heard:
	case <-l.Lost():
	case <-ctx.Done():
	}
}

func (l *Link) readJob(life *heartbeat) error {
	accepted, err := l.firstStream()
	if err != nil {
		return err
	}
	go life.accept(l.session)
	l.control, l.events = accepted, &stream{conn: accepted}
	var peer hello
	if _, err := l.events.receive(&peer, maxRequestBytes); err != nil {
		return err
	}
	if peer.Protocol != Protocol {
		return errors.Join(fmt.Errorf("the controller speaks protocol %d, not %d", peer.Protocol, Protocol), l.events.send(hello{Protocol}))
	}
	if _, err := l.events.receive(&l.Job, MaxMessageBytes); err != nil {
		return err
	}
	return l.events.queue(hello{Protocol})
}

// Lost is closed once the connection is gone.
func (l *Link) Lost() <-chan struct{} { return l.session.CloseChan() }

// Report sends an event: at once if it is urgent, or else soon. Events only
// inform, so one that cannot be sent is dropped; the result repeats what counts.
func (l *Link) Report(event Event, urgent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.events.queue(event) != nil {
		return
	}
	if urgent {
		_ = l.events.flush()
	} else if l.delayed == nil {
		l.delayed = time.AfterFunc(eventDelay, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.delayed = nil
			_ = l.events.flush()
		})
	}
}

// Flush sends the events that are gathering.
func (l *Link) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.events.flush()
}

// Finish sends the result and waits for the controller to hang up, so that
// nothing that is still in flight is lost.
func (l *Link) Finish(result Result) error {
	defer l.stop(nil)
	defer l.session.Close()
	l.mu.Lock()
	err := l.events.send(Event{Result: &result})
	if errors.As(err, new(unsendableError)) {
		err = l.events.send(Event{Result: &Result{Return: "The job ran, but its result cannot be sent: " + err.Error(), Retcode: 1}})
	}
	l.mu.Unlock()
	if err != nil {
		return ErrLost
	}
	// A read that waits in yamux spins while the session closes, so the one for a cancel is ended first.
	_ = l.control.SetReadDeadline(time.Unix(1, 0))
	<-l.Lost()
	return nil
}

// An exchange is one request and its answer.
type exchange struct {
	*stream
	ctx     context.Context
	release func() bool
}

func (l *Link) open(ctx context.Context, req request) (*exchange, error) {
	opened, err := l.session.OpenStream()
	if err != nil {
		return nil, ErrLost
	}
	x := &exchange{stream: &stream{conn: opened}, ctx: ctx}
	x.release = context.AfterFunc(ctx, func() { _ = opened.SetDeadline(time.Unix(1, 0)) })
	if err := x.send(req); err != nil {
		x.Close()
		return nil, x.explain(err)
	}
	return x, nil
}

// explain turns an error of the stream into its cause.
func (x *exchange) explain(err error) error {
	switch {
	case errors.As(err, new(unsendableError)):
		return err
	case x.ctx.Err() != nil:
		return context.Cause(x.ctx)
	}
	return fmt.Errorf("%w: %w", ErrLost, err)
}

func (x *exchange) response() (response, error) {
	var r response
	if _, err := x.receive(&r, MaxMessageBytes); err != nil {
		return r, x.explain(err)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// Next implements Contents.
func (x *exchange) Next() io.Reader { return &contentReader{stream: x.stream} }

// Close drains what the controller is still sending, which would otherwise
// block it on a full window: yamux has no way to reset a stream.
func (x *exchange) Close() error {
	x.release()
	err := x.conn.Close()
	go func() { _, _ = io.Copy(io.Discard, x.conn) }()
	return err
}

func (l *Link) ask(ctx context.Context, req request) (response, error) {
	x, err := l.open(ctx, req)
	if err != nil {
		return response{}, err
	}
	defer x.Close()
	all, err := x.response()
	for err == nil && all.More {
		earlier := all.Parts
		all, err = x.response()
		all.Parts = append(earlier, all.Parts...)
	}
	return all, err
}

// Hashes implements Controller.
func (l *Link) Hashes(ctx context.Context, saltenv string, paths []string) ([]string, error) {
	r, err := l.ask(ctx, request{Op: opHashes, Name: saltenv, Paths: paths})
	return r.Hashes, err
}

// Call implements Controller.
func (l *Link) Call(ctx context.Context, function string, args value.Args) (value.Value, error) {
	r, err := l.ask(ctx, request{Op: opCall, Name: function, Args: args})
	return r.Value, err
}

// Read implements Controller.
func (l *Link) Read(ctx context.Context, saltenv string, paths []string) (Contents, error) {
	x, err := l.open(ctx, request{Op: opRead, Name: saltenv, Paths: paths})
	if err != nil {
		return nil, err
	}
	if _, err := x.response(); err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

// Push implements Controller.
func (l *Link) Push(ctx context.Context, path string, content io.Reader) error {
	sending, stopSending := context.WithCancel(ctx)
	defer stopSending()
	x, err := l.open(sending, request{Op: opPush, Name: path})
	if err != nil {
		return err
	}
	defer x.Close()
	// The answer is read meanwhile, so that a refusal ends the upload early.
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if x.queueContent(interruptible{sending, content}, make([]byte, blockBytes)) == nil {
			_ = x.flush() // A failure shows in the answer.
		}
	}()
	_, err = x.response()
	stopSending()
	<-sent
	return err
}

type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}
