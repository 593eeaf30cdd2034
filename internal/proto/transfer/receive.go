package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"pinch/internal/proto/wire"
)

const (
	// Files of up to smallBytes are written by several writers at once, since most of their time is a wait for the file system.
	smallBytes = 128 << 10
	writers    = 4
	// maxWastedBytes is the most of a file that is still received after it could not be written. Beyond that the copy ends.
	maxWastedBytes = 64 << 20
)

// Receiver is the other end of a copy.
type Receiver struct {
	Pipe  *wire.Pipe
	Order wire.CopyOrder
	Store Store
	// Watcher may be nil. Without Report, the outcomes are told to the sender.
	Watcher Watcher
	Report  func(wire.CopyOutcome)

	// folders holds the one that the last entry is in, and those above it. left are those that have just been left.
	folders, left []folder
	hasher        Hasher

	mu       sync.Mutex
	outcomes []wire.CopyOutcome
}

// Receive takes all that is offered. A file that fails is an outcome, and not an error.
func (r *Receiver) Receive(ctx context.Context) error {
	if err := r.enterDest(); err != nil {
		return err
	}
	err := r.receiveBatches(ctx)
	r.leave(0)
	r.finishFolders()
	_ = r.answer(nil) // It can arrive and yet fail, if the job ends at once. A sender that misses it knows.
	return err
}

func (r *Receiver) receiveBatches(ctx context.Context) error {
	for {
		var entries []wire.CopyEntry
		if err := r.Pipe.Receive(&entries); err != nil || len(entries) == 0 {
			return err
		} else if len(entries) > batchSize {
			return ErrMalformed
		}
		files, err := r.takeAll(entries)
		if err != nil {
			return err
		}
		if files, err = r.compare(ctx, files); err != nil {
			return err
		}
		if err := r.writeAll(ctx, files); err != nil {
			return err
		}
		r.finishFolders()
	}
}

// takeAll deals with the folders and the links, answers, and returns the files that may be needed.
func (r *Receiver) takeAll(entries []wire.CopyEntry) (files []file, err error) {
	needs := make([]wire.CopyNeed, len(entries))
	for i, entry := range entries {
		isName := entry.Name != "" && entry.Name != "." && entry.Name != ".." && !strings.ContainsAny(entry.Name, "/\x00")
		if !isName || entry.Depth < 0 || entry.Depth >= len(r.folders) || entry.Kind > wire.CopyUnreadable {
			return nil, fmt.Errorf("%w: it offers %.200q", ErrMalformed, entry.Name)
		}
		if f := r.take(entry); f.need != wire.NeedNothing {
			files, needs[i] = append(files, f), f.need
		}
	}
	return files, r.answer(needs)
}

func (r *Receiver) answer(needs []wire.CopyNeed) error {
	answer := wire.CopyAnswer{Needs: needs, Outcomes: r.outcomes}
	r.outcomes = nil
	return r.Pipe.Send(answer)
}

func (r *Receiver) report(outcome wire.CopyOutcome, err error) {
	if err != nil {
		outcome.Change, outcome.Size, outcome.Why = wire.CopyFailed, 0, reason(outcome.Path, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Report != nil {
		r.Report(outcome)
	} else {
		r.outcomes = append(r.outcomes, outcome)
	}
}

// reason leaves out the path that the outcome has anyway.
func reason(path string, err error) string {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && strings.HasSuffix(path, failed.Path) {
		return failed.Err.Error()
	}
	return err.Error()
}

// compare returns the files whose content will come, and is done with the others.
func (r *Receiver) compare(ctx context.Context, files []file) (coming []file, err error) {
	var digests []string
	for _, f := range files {
		if f.need == wire.NeedContentIfOther {
			digest, _ := r.hasher.Digest(ctx, func() (io.ReadCloser, error) { return r.Store.Open(f.path) }) // What cannot be read is replaced.
			digests = append(digests, digest)
		}
	}
	var differs []bool
	if err := r.Pipe.Send(digests); err != nil {
		return nil, err
	} else if err := r.Pipe.Receive(&differs); err != nil {
		return nil, err
	} else if len(differs) != len(digests) {
		return nil, ErrMalformed
	}
	for _, f := range files {
		isSame := false
		if f.need == wire.NeedContentIfOther {
			isSame, differs = !differs[0], differs[1:]
		}
		switch {
		case isSame:
			r.adjust(f)
		case r.Order.Preview:
			r.report(f.outcome(f.Size), r.Store.Writable(f.path))
		default:
			coming = append(coming, f)
		}
	}
	return coming, nil
}

func (r *Receiver) writeAll(ctx context.Context, files []file) error {
	var writing sync.WaitGroup
	defer writing.Wait()
	buffers := make(chan *bytes.Buffer, writers)
	for range writers {
		buffers <- new(bytes.Buffer)
	}
	for _, f := range files {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if r.Watcher != nil {
			r.Watcher.Begin(f.CopyEntry)
		}
		content := &incoming{content: r.Pipe.Content(), watcher: r.Watcher}
		buffer := <-buffers
		buffer.Reset()
		// The size is only what the file had when it was offered.
		if _, err := buffer.ReadFrom(io.LimitReader(content, smallBytes)); err != nil {
			r.report(f.outcome(0), err)
		} else if buffer.Len() < smallBytes {
			writing.Go(func() {
				r.report(f.outcome(content.size), r.write(f, buffer))
				buffers <- buffer
			})
			continue
		} else if err := r.writeLarge(f, buffer, content); err != nil {
			return err
		}
		buffers <- buffer
	}
	return nil
}

func (r *Receiver) writeLarge(f file, start *bytes.Buffer, rest *incoming) error {
	err := r.write(f, io.MultiReader(start, rest))
	r.report(f.outcome(rest.size), err)
	if err != nil && !rest.ended && f.Size-rest.size > maxWastedBytes {
		return fmt.Errorf("%w at %s", ErrGivenUp, f.shown)
	}
	_, _ = rest.WriteTo(io.Discard) // If the pipe has failed, so will its next read.
	return nil
}

// incoming is a file's content, counted.
type incoming struct {
	content io.Reader
	watcher Watcher
	size    int64
	ended   bool
}

func (in *incoming) count(n int) {
	in.size += int64(n)
	if in.watcher != nil {
		in.watcher.Moved(n)
	}
}

func (in *incoming) Read(p []byte) (int, error) {
	n, err := in.content.Read(p)
	in.count(n)
	in.ended = err != nil
	return n, err
}

// WriteTo keeps the pipe's own, which spares a copy of each block.
func (in *incoming) WriteTo(w io.Writer) (int64, error) {
	var writeErr error
	total, err := io.Copy(writerFunc(func(p []byte) (n int, _ error) {
		n, writeErr = w.Write(p)
		in.count(n)
		return n, writeErr
	}), in.content)
	in.ended = writeErr == nil
	return total, err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
