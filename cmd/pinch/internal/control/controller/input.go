package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"pinch/internal/proto/wire"
)

const inputChunkBytes = 64 << 10

// Input gives each host of a job the same bytes. It reads its source only as far as the fastest host has asked.
type Input struct {
	source *os.File
	// store has the bytes that are known, from the offset base on. It is the source if that is a regular
	// file, and otherwise a spool. Without one, the only host is given each chunk from memory.
	store *os.File
	base  int64

	mu    sync.Mutex
	chunk []byte
	size  int64
	end   error // It follows the size, and is io.EOF for a clean end.
	// reading, if set, is closed when the read of the source that is under way has ended.
	reading chan struct{}
}

// NewInput returns the input of that many hosts. Several need a pipe's data kept, in a file without a name in spoolDir.
func NewInput(source *os.File, hosts int, spoolDir string) (*Input, error) {
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	in := &Input{source: source}
	switch {
	case info.IsDir():
		return nil, errors.New("standard input is a folder; give a file or a pipe, such as tar's")
	case info.Mode().IsRegular() && info.Size() >= inputChunkBytes: // The size of a small one may be untrue, as in /proc.
		in.base, err = source.Seek(0, io.SeekCurrent)
		in.store, in.size, in.end = source, info.Size()-in.base, io.EOF
	case hosts > 1:
		in.store, err = newSpool(spoolDir)
	}
	return in, err
}

func newSpool(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	spool, err := os.CreateTemp(dir, "stdin-")
	if err != nil {
		return nil, err
	}
	return spool, os.Remove(spool.Name())
}

// Close frees the spool.
func (in *Input) Close() error {
	if in.store == nil || in.store == in.source {
		return nil
	}
	return in.store.Close()
}

// readSource runs in a goroutine of its own, since a read of a pipe cannot be interrupted.
func (in *Input) readSource(buffer []byte, offset int64) {
	n, err := in.source.Read(buffer)
	if in.store != nil {
		if _, failed := in.store.WriteAt(buffer[:n], offset); failed != nil {
			n, err = 0, fmt.Errorf("keeping it for the other hosts, in cachedir: %w", failed)
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.chunk, in.size, in.end = buffer[:n], offset+int64(n), err
	close(in.reading)
	in.reading = nil
}

// await returns how many bytes are known from offset on, once there are some.
func (in *Input) await(ctx context.Context, offset int64) (int64, error) {
	for ctx.Err() == nil {
		in.mu.Lock()
		known, end := in.size-offset, in.end
		if known <= 0 && end == nil && in.reading == nil {
			if in.chunk == nil {
				in.chunk = make([]byte, inputChunkBytes)
			}
			in.reading = make(chan struct{})
			go in.readSource(in.chunk[:inputChunkBytes], in.size)
		}
		reading := in.reading
		in.mu.Unlock()
		if known > 0 {
			return known, nil
		} else if end != nil {
			return 0, end
		}
		select {
		case <-reading:
		case <-ctx.Done():
		}
	}
	return 0, context.Cause(ctx)
}

// An inputReader is one host's place in the input.
type inputReader struct {
	ctx    context.Context
	input  *Input
	offset int64
}

func (r *inputReader) Read(p []byte) (n int, err error) {
	in := r.input
	known, err := in.await(r.ctx, r.offset)
	if err != nil {
		return 0, err
	}
	if in.store == nil {
		n = copy(p, in.chunk[len(in.chunk)-int(known):])
	} else if n, err = in.store.ReadAt(p[:min(int64(len(p)), known)], in.base+r.offset); errors.Is(err, io.EOF) {
		err = errors.New("the file has become shorter")
	}
	r.offset += int64(n)
	return n, err
}

// serveInput implements wire.PipeStdin. A host gets the input once.
func (s *service) serveInput(input *Input) func(context.Context, *wire.Pipe) {
	return func(ctx context.Context, pipe *wire.Pipe) {
		if s.tookInput.Swap(true) || pipe.Queue(true) != nil {
			return
		}
		if pipe.QueueContent(flushingReader{&inputReader{ctx: ctx, input: input}, pipe}) == nil {
			_ = pipe.Flush() // The executor learns of a failure from its own end.
		}
	}
}

// A flushingReader sends what is queued before it waits for more.
type flushingReader struct {
	io.Reader
	pipe *wire.Pipe
}

func (f flushingReader) Read(p []byte) (int, error) {
	if err := f.pipe.Flush(); err != nil {
		return 0, err
	}
	return f.Reader.Read(p[:min(len(p), inputChunkBytes)])
}
