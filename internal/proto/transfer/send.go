// Package transfer copies files through a pipe of the tunnel, in either direction, for pinch cp.
//
// The sender decides what is offered, and the receiver where it goes: neither can name a path of the other's.
// For each batch of entries, the pipe carries:
//
//	sender    the entries; none ends the copy
//	receiver  a wire.CopyAnswer, and then the digest of each file that it may have already
//	sender    for each of those files, whether its own differs; then the content of each file that is needed
//
// So a batch costs one round trip, both ends hash at the same time, and memory does not grow with the files.
//
// It reads the files that a sender is given, and writes through a receiver's Store.
package transfer

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"iter"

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
	// unreported is how many entries still have no outcome.
	unreported int
}

// Send offers the items, and sends what is needed of them. A file that fails is an outcome, and not an error.
func (s *Sender) Send(ctx context.Context, items iter.Seq[Item]) error {
	batch := make([]Item, 0, batchSize)
	for item := range items {
		if batch = append(batch, item); len(batch) < batchSize {
			continue
		}
		if err := s.sendBatch(ctx, batch); err != nil {
			return err
		}
		batch = batch[:0]
	}
	if len(batch) > 0 {
		if err := s.sendBatch(ctx, batch); err != nil {
			return err
		}
	}
	_, err := s.offer(ctx, nil)
	return err
}

func (s *Sender) offer(ctx context.Context, batch []Item) ([]wire.CopyNeed, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	entries := make([]wire.CopyEntry, len(batch))
	for i, item := range batch {
		entries[i] = item.CopyEntry
	}
	_ = s.Pipe.Send(entries) // The answer tells whether it has arrived.
	s.unreported += len(entries)
	needs, err := s.readAnswer()
	switch {
	case err != nil || len(needs) == len(batch):
		return needs, err
	case len(needs) == 0: // The receiver has given up, and said what it had done by then.
		return nil, io.ErrUnexpectedEOF
	}
	return nil, ErrMalformed
}

func (s *Sender) readAnswer() ([]wire.CopyNeed, error) {
	var answer wire.CopyAnswer
	if err := s.Pipe.Receive(&answer); err != nil {
		return nil, err
	}
	// One more is that of the folder which they all go into.
	if s.unreported -= len(answer.Outcomes); s.unreported < -1 {
		return nil, ErrMalformed
	}
	for _, outcome := range answer.Outcomes {
		if s.Report != nil {
			s.Report(outcome)
		}
	}
	return answer.Needs, nil
}

func (s *Sender) sendBatch(ctx context.Context, batch []Item) error {
	needs, err := s.offer(ctx, batch)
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
		if err := s.sendContent(ctx, item); err != nil {
			_, _ = s.readAnswer() // It may have given up.
			return err
		}
	}
	return nil
}

// compare turns the need for each file that differs into NeedContent, and tells the receiver.
func (s *Sender) compare(ctx context.Context, batch []Item, needs []wire.CopyNeed) error {
	var compared []int
	var own, theirs []string
	for i, need := range needs {
		if need != wire.NeedNothing && batch[i].Kind != wire.CopyFile {
			return ErrMalformed
		} else if need == wire.NeedContentIfOther {
			compared, own = append(compared, i), append(own, s.digest(ctx, batch[i]))
		}
	}
	if err := s.Pipe.Receive(&theirs); err != nil {
		return err
	} else if len(theirs) != len(own) {
		return ErrMalformed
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
