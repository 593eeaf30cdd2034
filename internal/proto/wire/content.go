package wire

import (
	"errors"
	"io"
)

// maxErrorBytes bounds the text that ends a file's content.
const maxErrorBytes = 64 << 10

// queueContent writes a file as frames, then an empty frame, then a frame with
// the error that cut it short, if any. A file that was cut can thus never pass
// for a whole one. Only an error of the stream is returned.
func (s *stream) queueContent(content io.Reader, buffer []byte) error {
	for {
		n, err := content.Read(buffer)
		if n > 0 {
			if err := s.writeFrame(buffer[:n]); err != nil {
				return err
			}
		}
		if err == nil {
			continue
		}
		ending := ""
		if err != io.EOF { // Only the bare io.EOF means the end.
			ending = err.Error()
		}
		return errors.Join(s.writeFrame(nil), s.writeFrame([]byte(ending[:min(len(ending), maxErrorBytes)])))
	}
}

// A SourceError is why the sender could not read a file to its end. The stream is still good.
type SourceError string

func (e SourceError) Error() string { return string(e) }

// A contentReader reads what queueContent wrote.
type contentReader struct {
	stream *stream
	left   int // In the current frame.
	err    error
}

func (r *contentReader) next(limit int) ([]byte, error) {
	if r.err == nil && r.left == 0 {
		r.left, r.err = r.stream.readLength(blockBytes)
		if r.err == nil && r.left == 0 {
			r.err = r.ending()
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	var part []byte
	part, r.err = r.stream.next(min(limit, r.left))
	r.left -= len(part)
	return part, r.err
}

func (r *contentReader) ending() error {
	text, err := r.stream.readFrame(maxErrorBytes)
	switch {
	case err != nil:
		return err
	case len(text) > 0:
		return SourceError(text)
	}
	return io.EOF
}

func (r *contentReader) Read(p []byte) (int, error) {
	part, err := r.next(len(p))
	return copy(p, part), err
}

// WriteTo spares io.Copy a buffer and a copy.
func (r *contentReader) WriteTo(w io.Writer) (int64, error) {
	var total int64
	for {
		part, err := r.next(blockBytes)
		if err == io.EOF { //nolint:errorlint // Only the bare io.EOF means the end.
			return total, nil
		}
		if err != nil {
			return total, err
		}
		n, err := w.Write(part)
		total += int64(n)
		if err != nil {
			return total, err
		}
	}
}
