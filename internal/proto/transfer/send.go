// Package transfer copies files through a pipe of the tunnel, in either direction, for pinch cp.
//
// The sender decides what is offered, and the receiver where it goes: neither can name a path of the other's.
// For each batch of entries, the pipe carries:
//
//	sender    the entries; none ends the copy
//	receiver  a wire.CopyAnswer, and then the digest of each file that it may have already
//	sender    for each of those files, whether its own differs; then the content of each file that is needed
//
// The sender offers each batch before it delivers the one before, so only the first waits for a round trip.
// Both ends hash at the same time, and memory does not grow with the files. An answer without needs is the receiver's last.
//
// It reads the files that a sender is given, and writes through a receiver's Store.
package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"iter"
	"sync/atomic"

	"pinch/internal/proto/wire"
)

// batchSize keeps a message of the longest names within a pipe's limit.
const batchSize = 1024

// The errors with which one end breaks a copy off. Any other is the pipe's, or the destination's.
var (
	ErrMalformed = errors.New("the other end does not keep to the protocol")
	ErrGivenUp   = errors.New("the copy was given up")
)

// Item is an entry, and for a file the way to its content.
type Item struct {
	wire.CopyEntry
	Open func() (io.ReadCloser, error)
	// Digest, if set, gives the content's SHA-256 at less cost than reading it.
	Digest func() (string, error)
}

// Watcher is told of each file whose content is about to move, and then of each part of it.
type Watcher interface {
	Begin(entry wire.CopyEntry)
	Moved(n int)
}

// Sender is one end of a copy.
type Sender struct {
	Pipe    *wire.Pipe
	Preview bool
	// Watcher and Report may be nil. Report is given the outcomes that the receiver tells.
	Watcher Watcher
	Report  func(wire.CopyOutcome)

	hasher Hasher
	// needs and digests are what the receiver has said of the two batches that may be under way.
	needs   chan []wire.CopyNeed
	digests chan []string
	// unreported is how many more outcomes the receiver may tell.
	unreported atomic.Int64
}

// errLastAnswer stops a sender that still has work, since its receiver has given up.
var errLastAnswer = errors.New("the receiver has stopped")

// Send offers the items, and sends what is needed of them. A file that fails is an outcome, and not an error.
func (s *Sender) Send(ctx context.Context, items iter.Seq[Item]) error {
	s.needs, s.digests = make(chan []wire.CopyNeed, 2), make(chan []string, 2)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	listened := make(chan error, 1)
	go func() {
		err := s.listen()
		stop(cmp.Or(err, errLastAnswer))
		listened <- err
	}()
	err := s.sendAll(ctx, items)
	if errors.Is(err, ErrMalformed) {
		s.Pipe.HangUp()
	}
	return cmp.Or(err, <-listened)
}

// listen reads all that the receiver says, which may be blocked until that is done.
func (s *Sender) listen() error {
	for {
		var answer wire.CopyAnswer
		var digests []string
		if err := s.Pipe.Receive(&answer); err != nil {
			return err
		}
		// One more is that of the folder which they all go into.
		if s.unreported.Add(-int64(len(answer.Outcomes))) < -1 || len(s.needs) == cap(s.needs) {
			return ErrMalformed
		}
		for _, outcome := range answer.Outcomes {
			if s.Report != nil {
				s.Report(outcome)
			}
		}
		if len(answer.Needs) == 0 {
			return nil
		}
		s.needs <- answer.Needs
		if err := s.Pipe.Receive(&digests); err != nil {
			return err
		} else if len(s.digests) == cap(s.digests) {
			return ErrMalformed
		}
		s.digests <- digests
	}
}

func (s *Sender) sendAll(ctx context.Context, items iter.Seq[Item]) error {
	var offered, batch []Item
	next := func() error {
		if err := s.offer(batch); err != nil {
			return err
		}
		err := s.deliver(ctx, offered)
		offered, batch = batch, offered[:0]
		return err
	}
	for item := range items {
		if batch = append(batch, item); len(batch) < batchSize {
			continue
		}
		if err := next(); err != nil {
			return err
		}
	}
	if len(batch) > 0 {
		if err := next(); err != nil {
			return err
		}
	}
	// The last writes can arrive and yet fail, if the job ends at once. The receiver's last answer tells.
	_ = s.offer(nil)
	err := s.deliver(ctx, offered)
	_ = s.Pipe.Flush()
	return err
}

func (s *Sender) offer(batch []Item) error {
	entries := make([]wire.CopyEntry, len(batch))
	for i, item := range batch {
		entries[i] = item.CopyEntry
	}
	s.unreported.Add(2 * int64(len(entries))) // A folder can fail after it was made.
	return s.Pipe.Send(entries)
}

func await[T any](ctx context.Context, said <-chan []T, length int) ([]T, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case list := <-said:
		if len(list) != length {
			return nil, ErrMalformed
		}
		return list, nil
	}
}

func (s *Sender) deliver(ctx context.Context, batch []Item) error {
	if len(batch) == 0 {
		return nil
	}
	needs, err := await(ctx, s.needs, len(batch))
	if err != nil {
		return err
	}
	if err := s.compare(ctx, batch, needs); err != nil || s.Preview {
		return err
	}
	for i, item := range batch {
		if needs[i] != wire.NeedContent {
			continue
		}
		if err := context.Cause(ctx); err != nil {
			return err
		} else if err := s.sendContent(ctx, item); err != nil {
			return err
		}
	}
	return nil
}

// compare turns the need for each file that differs into NeedContent, and tells the receiver.
func (s *Sender) compare(ctx context.Context, batch []Item, needs []wire.CopyNeed) error {
	var compared []int
	var own []string
	for i, need := range needs {
		if need != wire.NeedNothing && batch[i].Kind != wire.CopyFile {
			return ErrMalformed
		} else if need == wire.NeedContentIfOther {
			compared, own = append(compared, i), append(own, s.digest(ctx, batch[i]))
		}
	}
	theirs, err := await(ctx, s.digests, len(own))
	if err != nil {
		return err
	}
	differs := make([]bool, len(own))
	for n, i := range compared {
		if differs[n] = own[n] == "" || own[n] != theirs[n]; differs[n] {
			needs[i] = wire.NeedContent
		}
	}
	return s.Pipe.Queue(differs)
}

// digest is empty for a file that cannot be read. Sending it then tells why.
func (s *Sender) digest(ctx context.Context, item Item) (digest string) {
	if item.Digest != nil {
		digest, _ = item.Digest()
	} else {
		digest, _ = s.hasher.Digest(ctx, item.Open)
	}
	return digest
}

func (s *Sender) sendContent(ctx context.Context, item Item) error {
	content, err := item.Open()
	if err != nil {
		return s.Pipe.QueueContent(readerFunc(func([]byte) (int, error) { return 0, err }))
	}
	defer content.Close()
	if s.Watcher != nil {
		s.Watcher.Begin(item.CopyEntry)
	}
	return s.Pipe.QueueContent(readerFunc(func(p []byte) (int, error) {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		n, err := content.Read(p)
		if s.Watcher != nil {
			s.Watcher.Moved(n)
		}
		return n, err
	}))
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// Hasher keeps its buffer from one file to the next. The zero Hasher is ready.
type Hasher struct{ buffer []byte }

// Digest returns the SHA-256 of what open gives, as bytes.
func (h *Hasher) Digest(ctx context.Context, open func() (io.ReadCloser, error)) (string, error) {
	content, err := open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	if h.buffer == nil {
		h.buffer = make([]byte, 128<<10)
	}
	sum := sha256.New()
	_, err = io.CopyBuffer(sum, readerFunc(func(p []byte) (int, error) {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		return content.Read(p)
	}), h.buffer)
	if err != nil {
		return "", err
	}
	return string(sum.Sum(nil)), nil
}
