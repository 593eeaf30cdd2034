package transfer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"pinch/internal/proto/wire"
)

const (
	// Files of up to smallBytes are written by several writers at once, since most of their time is spent in the file system.
	smallBytes = 128 << 10
	writers    = 4
	// maxWastedBytes is the most of a file that is still received after it could not be written. Beyond that the copy ends.
	maxWastedBytes = 64 << 20
)

// writeAll reads the content of each file from the pipe, and puts it in place.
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
		_, err := buffer.ReadFrom(io.LimitReader(content, smallBytes))
		if err == nil && buffer.Len() < smallBytes {
			writing.Go(func() {
				r.report(f.outcome(content.size), r.write(f, buffer))
				buffers <- buffer
			})
			continue
		}
		if err == nil {
			err = r.write(f, io.MultiReader(buffer, content))
		}
		buffers <- buffer
		if err := r.conclude(f, content, err); err != nil {
			return err
		}
	}
	return nil
}

// conclude reports a file that may have failed part of the way, and returns an error if the copy cannot go on.
func (r *Receiver) conclude(f file, content *incoming, failure error) error {
	if !content.isCut() {
		r.report(f.outcome(content.size), failure)
	}
	if content.end == nil && f.Size-content.size > maxWastedBytes {
		return fmt.Errorf("%w at %s", ErrGivenUp, f.shown)
	}
	if _, err := content.WriteTo(io.Discard); content.isCut() {
		return err
	}
	return nil
}

// incoming is a file's content, counted.
type incoming struct {
	content io.Reader
	watcher Watcher
	size    int64
	// end is the error with which it has ended, io.EOF too.
	end error
}

// isCut reports whether it is the pipe that has failed, and not the sender's file.
func (in *incoming) isCut() bool {
	return in.end != nil && !errors.Is(in.end, io.EOF) && !errors.As(in.end, new(wire.SourceError))
}

func (in *incoming) count(n int) {
	in.size += int64(n)
	if in.watcher != nil {
		in.watcher.Moved(n)
	}
}

func (in *incoming) Read(p []byte) (n int, _ error) {
	n, in.end = in.content.Read(p)
	in.count(n)
	return n, in.end
}

// WriteTo keeps the pipe's own, which spares a copy of each block.
func (in *incoming) WriteTo(w io.Writer) (int64, error) {
	var writeErr error
	total, err := io.Copy(writerFunc(func(p []byte) (n int, _ error) {
		n, writeErr = w.Write(p)
		in.count(n)
		return n, writeErr
	}), in.content)
	if writeErr == nil {
		in.end = cmp.Or(err, io.EOF)
	}
	return total, err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
