package wire

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

// sink is a connection that is only written to.
type sink struct {
	io.ReadCloser
	io.Writer
}

func replyOf(kilobytes int) response {
	list, text := value.NewList(), strings.Repeat("x", 1000)
	for range kilobytes {
		list.Append(text)
	}
	return response{Value: value.DictOf("list", list)}
}

func TestPiecemealSendsTheSameBytes(t *testing.T) {
	for _, kilobytes := range []int{0, 1, 130, 131, 132, 1000} {
		var whole, pieces bytes.Buffer
		reply := replyOf(kilobytes)
		err := errors.Join((&stream{conn: sink{Writer: &whole}}).send(reply), (&stream{conn: sink{Writer: &pieces}}).sendPiecemeal(reply))
		if err != nil || !bytes.Equal(whole.Bytes(), pieces.Bytes()) {
			t.Errorf("%d kB: %d bytes, want %d: %v", kilobytes, pieces.Len(), whole.Len(), err)
		}
	}
}

func TestPiecemealHoldsLittle(t *testing.T) {
	reply := replyOf(20_000)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := (&stream{conn: sink{Writer: io.Discard}}).sendPiecemeal(reply)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || allocated > 5<<20 {
		t.Errorf("20 MB took %d bytes: %v", allocated, err)
	}
}

func TestPiecemealSendsNothingOfWhatIsTooLarge(t *testing.T) {
	var sent bytes.Buffer
	err := (&stream{conn: sink{Writer: &sent}}).sendPiecemeal(replyOf(MaxMessageBytes/1000 + 1))
	if !errors.As(err, new(unsendableError)) || !errors.Is(err, ErrTooLarge) || sent.Len() > 0 {
		t.Errorf("sent %d bytes: %v", sent.Len(), err)
	}
}
