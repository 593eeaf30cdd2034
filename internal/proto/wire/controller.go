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
)

const (
	// stopGrace is how long an executor gets to report after it was told to stop.
	stopGrace = 10 * time.Second
	// maxEventBytes bounds all the events of one job together, since the controller keeps some.
	maxEventBytes = 4 * MaxMessageBytes
)

// MaxStreamedCommands is how many commands of one host can be streamed at once.
const MaxStreamedCommands = 256

// ErrNoResult reports a job that ended without the executor's last message.
var ErrNoResult = errors.New("the executor ended without a result")

// ErrEnded is the ErrNoResult of a tunnel that has ended, and not of an executor that sent what it may not.
var ErrEnded error = endedError{}

type endedError struct{}

func (endedError) Error() string { return ErrNoResult.Error() }
func (endedError) Unwrap() error { return ErrNoResult }

// EarlyTunnel is a connection whose executor may have got its job as it started.
type EarlyTunnel interface{ HasJob() bool }

// RunJob is the controller's end: it sends job over conn, serves the executor's
// requests from service, if there is one, and returns the result. It closes conn. When ctx ends,
// the executor is asked to stop, and its result is still awaited for a while.
func RunJob(ctx context.Context, conn io.ReadWriteCloser, job Job, service Controller, onEvent func(Event)) (*Result, error) {
	life := &heartbeat{ReadWriteCloser: conn}
	window := uint32(controllerWindow)
	if job.Function == CopyFromHost { // Here it is the controller that receives files.
		window = executorWindow
	}
	session, err := yamux.Client(&pingFilter{ReadWriteCloser: life}, muxConfig(window))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	serving, stopServing := context.WithCancel(ctx)
	var server sync.WaitGroup
	defer server.Wait()
	defer stopServing()
	defer session.Close()

	var maxSilence time.Duration
	if remote, ok := conn.(Remote); ok {
		maxSilence = remote.MaxSilence()
	}
	early, _ := conn.(EarlyTunnel)
	hasJob := early != nil && early.HasJob()
	open := session.OpenStream
	if hasJob {
		// The executor waits for the heartbeat before its first step, so there must be one.
		maxSilence = cmp.Or(maxSilence, forEver)
		open = func() (*yamux.Stream, error) {
			waiting, stop := context.WithTimeout(ctx, maxSilence)
			defer stop()
			return session.AcceptStreamWithContext(waiting)
		}
	}
	opened, err := open()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrEnded, err)
	}
	server.Go(func() { serve(serving, session, service) })
	if maxSilence > 0 {
		life.offer(session, maxSilence)
	}
	s := &stream{conn: opened}
	sent := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		giveUp := time.AfterFunc(stopGrace, func() { session.Close() })
		<-sent
		_ = s.send(cancel{context.Cause(ctx).Error()}) // A failure shows in the read below.
		<-session.CloseChan()
		giveUp.Stop()
	})()
	if !hasJob {
		err = errors.Join(s.queue(hello{Protocol}), s.send(job))
	}
	close(sent)
	if errors.As(err, new(unsendableError)) {
		return nil, err
	}
	result, err := awaitResult(s, job.Stream, onEvent)
	if err != nil && life.silent.Load() {
		err = fmt.Errorf("the executor gave no sign of life for %s: it may be stopped, its host frozen, or the connection cut", maxSilence)
	}
	return result, err
}

// awaitResult does not count the output of a job that streams: none is kept, and a slow onEvent holds the command back.
func awaitResult(s *stream, streams bool, onEvent func(Event)) (*Result, error) {
	var peer hello
	if _, err := s.receive(&peer, maxRequestBytes); err != nil {
		return nil, noResult(err)
	}
	if peer.Protocol != Protocol {
		return nil, fmt.Errorf("the executor speaks protocol %d and this pinch %d: install the executor of this release", peer.Protocol, Protocol)
	}
	// The overhead stands for what a small event costs in memory.
	const overhead = 256
	for budget := maxEventBytes; budget > 0; {
		var event Event
		size, err := s.receive(&event, MaxMessageBytes)
		if err != nil {
			return nil, noResult(err)
		}
		if event.Result != nil {
			return event.Result, nil
		}
		if event.Output == nil || !streams {
			budget -= size + overhead
		}
		onEvent(event)
	}
	return nil, fmt.Errorf("%w: it sent more than the limit of %d MB of events", ErrNoResult, maxEventBytes>>20)
}

func noResult(cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) {
		return ErrEnded
	}
	return fmt.Errorf("%w: %w", ErrNoResult, cause)
}

func serve(ctx context.Context, session *yamux.Session, service Controller) {
	var workers sync.WaitGroup
	defer workers.Wait()
	slots := make(chan struct{}, maxRequests)
	for {
		slots <- struct{}{}
		accepted, err := session.AcceptStream()
		if err != nil {
			return
		}
		workers.Go(func() {
			defer func() { <-slots }()
			// The executor learns of a broken stream from its own end of it.
			_ = answer(ctx, &stream{conn: accepted}, service)
			// Until the executor closes its end, it can still fill the stream's
			// window, so the stream keeps its slot.
			accepted.Close()
			_, _ = io.Copy(io.Discard, accepted)
		})
	}
}

func answer(ctx context.Context, s *stream, service Controller) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = s.send(response{Error: fmt.Sprintf("internal error on the controller: %v", p)})
		}
	}()
	var req request
	if _, err := s.receive(&req, maxRequestBytes); err != nil {
		return s.send(response{Error: err.Error()})
	}
	piped, isPiped := service.(pipedService)
	if isPiped && req.Op != opPipe {
		service = piped.Controller
	}
	if service == nil {
		return s.send(response{Error: "this job is served nothing"})
	}
	var reply response
	switch req.Op {
	case opList:
		var entries []Entry
		if entries, err = service.List(ctx, req.Name); err == nil {
			err = queueListing(s, piped.listings.parts(entries), req.Paths)
		}
	case opHashes:
		reply.Hashes, err = service.Hashes(ctx, req.Name, req.Paths)
	case opRead:
		var contents Contents
		if contents, err = service.Read(ctx, req.Name, req.Paths); err == nil {
			return sendContents(s, contents, len(req.Paths))
		}
	case opPush:
		err = service.Push(ctx, req.Name, &contentReader{stream: s})
	case opCall:
		reply.Value, err = service.Call(ctx, req.Name, req.Args)
	case opPipe:
		return servePipe(ctx, s, service, req.Name)
	default:
		err = errMalformed
	}
	if err == nil {
		err = s.send(reply)
		if !errors.As(err, new(unsendableError)) {
			return err
		}
	}
	return s.send(response{Error: err.Error()})
}

func sendContents(s *stream, contents Contents, count int) error {
	defer contents.Close()
	if err := s.queue(response{}); err != nil {
		return err
	}
	buffer := make([]byte, blockBytes)
	for range count {
		if err := s.queueContent(contents.Next(), buffer); err != nil {
			return err
		}
	}
	return s.flush()
}
