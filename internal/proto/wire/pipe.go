package wire

import (
	"context"
	"fmt"
	"io"

	"github.com/hashicorp/yamux"
)

// A Pipe is a stream that the executor opens by name, on which both ends send what that name stands for.
// Unlike events it has no limit, since a slow reader holds the writer back. One goroutine may send while another receives.
type Pipe struct {
	stream *stream
	buffer []byte
	close  func() error
}

// Pipes are those that one job is served, by name. When a function returns, its pipe is closed.
type Pipes map[string]func(ctx context.Context, pipe *Pipe)

// WithPipes returns a service for RunJob that also serves pipes. If service is nil, it serves nothing else.
// listings, which may be nil, is shared by the hosts of a job.
func WithPipes(service Controller, pipes Pipes, listings *Listings) Controller {
	return pipedService{service, pipes, listings}
}

type pipedService struct {
	Controller
	pipes    Pipes
	listings *Listings
}

func servePipe(ctx context.Context, s *stream, service Controller, name string) error {
	piped, _ := service.(pipedService)
	serve := piped.pipes[name]
	if serve == nil {
		// What the executor sends is not read, and its own read fails.
		return fmt.Errorf("this job has no pipe %q", name)
	}
	serve(ctx, &Pipe{stream: s})
	return nil
}

// OpenPipe costs no round trip. When ctx ends, the pipe's reads and writes fail. So do the reads of one that the job is not served.
func (l *Link) OpenPipe(ctx context.Context, name string) (*Pipe, error) {
	x, err := l.open(ctx, request{Op: opPipe, Name: name})
	if err != nil {
		return nil, err
	}
	return &Pipe{stream: x.stream, close: x.Close}, nil
}

// Queue adds a message to what the next Flush sends.
func (p *Pipe) Queue(message any) error { return p.stream.queue(message) }

// QueueContent adds all of content. If reading it fails, the other end's reader gets that error. Only an error of the pipe is returned.
func (p *Pipe) QueueContent(content io.Reader) error {
	if p.buffer == nil {
		p.buffer = make([]byte, blockBytes)
	}
	return p.stream.queueContent(content, p.buffer)
}

// Flush sends what is queued.
func (p *Pipe) Flush() error { return p.stream.flush() }

// Send is Queue and Flush.
func (p *Pipe) Send(message any) error { return p.stream.send(message) }

// Receive reads a message into the value that message points to.
func (p *Pipe) Receive(message any) error {
	_, err := p.stream.receive(message, maxRequestBytes)
	return err
}

// Content reads what QueueContent added. It must be read to its end before the pipe is read again.
func (p *Pipe) Content() io.Reader { return &contentReader{stream: p.stream} }

// HangUp ends the whole job, for a peer that would otherwise go on.
func (p *Pipe) HangUp() {
	if opened, ok := p.stream.conn.(*yamux.Stream); ok {
		opened.Session().Close()
	}
}

// Close is for the executor's end.
func (p *Pipe) Close() error { return p.close() }
