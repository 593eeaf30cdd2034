package wire

import (
	"encoding/binary"
	"reflect"
)

// sendPiecemeal is send for a reply that may be large, and on its way to many hosts at once, as a pillar is.
// It never holds all the bytes: it encodes the reply once to count them, and again to send them.
func (s *stream) sendPiecemeal(reply response) error {
	counter := encoder{spill: func([]byte) error { return nil }}
	counter.field(reflect.ValueOf(reply))
	size := counter.spilled + len(counter.out)
	switch {
	case counter.err != nil:
		return unsendableError{counter.err}
	case size > MaxMessageBytes:
		return unsendableError{ErrTooLarge}
	}
	write := func(piece []byte) error {
		_, err := s.Write(piece)
		return err
	}
	sender := encoder{out: counter.out, spill: write, err: write(binary.AppendUvarint(nil, uint64(size)))}
	if counter.spilled > 0 {
		sender.out = sender.out[:0]
		sender.field(reflect.ValueOf(reply))
	}
	if sender.err != nil {
		return sender.err
	}
	if err := write(sender.out); err != nil {
		return err
	}
	return s.flush()
}
