package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
)

const (
	// MaxMessageBytes bounds one message. File contents are not messages and have no limit.
	MaxMessageBytes = 64 << 20
	// maxRequestBytes bounds a request, of which an executor may have several open.
	maxRequestBytes = 8 << 20

	blockBytes       = 128 << 10
	minCompressBytes = 512
	// After a block that did not shrink, this many are sent without trying.
	incompressibleRun = 15
	headerBytes       = 4
	compressedFlag    = 1 << 31
)

// ErrTooLarge reports a message that is over the limit.
var ErrTooLarge = fmt.Errorf("the message is larger than the limit of %d MB", MaxMessageBytes>>20)

// A stream carries messages and file contents as a sequence of blocks, each
// compressed when that makes it smaller. Writes gather until flush.
type stream struct {
	conn io.ReadWriteCloser

	pending    []byte // A header's room, then what is not sent yet.
	packed     []byte
	skipPacked int

	unread, raw, unpacked []byte
}

func (s *stream) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(s.pending) == 0 {
			s.pending = append(s.pending, make([]byte, headerBytes)...)
		}
		n := min(len(rest), headerBytes+blockBytes-len(s.pending))
		s.pending, rest = append(s.pending, rest[:n]...), rest[n:]
		if len(s.pending) == headerBytes+blockBytes {
			if err := s.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (s *stream) flush() error {
	block, flag := s.pending, uint32(0)
	if len(block) == 0 {
		return nil
	}
	s.pending = s.pending[:0]
	size := len(block) - headerBytes
	if s.skipPacked > 0 {
		s.skipPacked--
	} else if size >= minCompressBytes {
		room := headerBytes + s2.MaxEncodedLen(size)
		s.packed = slices.Grow(s.packed[:0], room)[:room]
		if n := len(s2.Encode(s.packed[headerBytes:], block[headerBytes:])); n < size-size/16 {
			block, flag = s.packed[:headerBytes+n], compressedFlag
		} else if size == blockBytes {
			s.skipPacked = incompressibleRun
		}
	}
	binary.BigEndian.PutUint32(block, uint32(len(block)-headerBytes)|flag)
	_, err := s.conn.Write(block)
	return err
}

// fill makes sure that something is unread. No message ends with the stream,
// so its end is always unexpected.
func (s *stream) fill() error {
	for len(s.unread) == 0 {
		if err := s.readBlock(); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) readBlock() error {
	var header [headerBytes]byte
	if _, err := io.ReadFull(s.conn, header[:]); err != nil {
		return err
	}
	word := binary.BigEndian.Uint32(header[:])
	size := int(word &^ compressedFlag)
	if size > blockBytes {
		return errMalformed
	}
	s.raw = slices.Grow(s.raw[:0], size)[:size]
	if _, err := io.ReadFull(s.conn, s.raw); err != nil {
		return err
	}
	if word&compressedFlag == 0 {
		s.unread = s.raw
		return nil
	}
	size, err := s2.DecodedLen(s.raw)
	if err != nil || size > blockBytes {
		return errMalformed
	}
	s.unpacked = slices.Grow(s.unpacked[:0], size)[:size]
	s.unread, err = s2.Decode(s.unpacked, s.raw)
	return err
}

// next returns up to n bytes, which are good until the next read.
func (s *stream) next(n int) ([]byte, error) {
	if err := s.fill(); err != nil {
		return nil, err
	}
	part := s.unread[:min(n, len(s.unread))]
	s.unread = s.unread[len(part):]
	return part, nil
}

func (s *stream) ReadByte() (byte, error) {
	part, err := s.next(1)
	if err != nil {
		return 0, err
	}
	return part[0], nil
}

func (s *stream) writeFrame(data []byte) error {
	if _, err := s.Write(binary.AppendUvarint(nil, uint64(len(data)))); err != nil {
		return err
	}
	_, err := s.Write(data)
	return err
}

func (s *stream) readLength(limit int) (int, error) {
	n, err := binary.ReadUvarint(s)
	if err == nil && n > uint64(limit) {
		return 0, fmt.Errorf("a message of %d bytes is over the limit of %d", n, limit)
	}
	return int(n), err
}

// readFrame takes memory as the bytes arrive, not as the length claims.
func (s *stream) readFrame(limit int) ([]byte, error) {
	n, err := s.readLength(limit)
	var frame bytes.Buffer
	for err == nil && frame.Len() < n {
		var part []byte
		part, err = s.next(n - frame.Len())
		frame.Write(part)
	}
	return frame.Bytes(), err
}

// An unsendableError is a message that cannot be encoded. The stream is still good.
type unsendableError struct{ error }

func (e unsendableError) Unwrap() error { return e.error }

// queue adds a message to what the next flush sends.
func (s *stream) queue(message any) error {
	encoded, err := Marshal(message)
	if err != nil {
		return unsendableError{err}
	}
	return s.writeFrame(encoded)
}

func (s *stream) send(message any) error {
	if err := s.queue(message); err != nil {
		return err
	}
	return s.flush()
}

func (s *stream) receive(message any, limit int) (size int, err error) {
	frame, err := s.readFrame(limit)
	if err != nil {
		return 0, err
	}
	return len(frame), decode(frame, message, limit)
}
