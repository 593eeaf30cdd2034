package wire

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"math/rand/v2"
	"net"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pinch/internal/lang/value"
)

type buffer struct{ bytes.Buffer }

func (*buffer) Close() error { return nil }

func sampleEvent() Event {
	ordered := value.DictOf("z", 1, value.Tuple{int64(1), nil}, 2.5)
	ordered.Ordered = true
	huge := new(big.Int).Lsh(big.NewInt(-1), 70)
	return Event{Result: &Result{Retcode: -9, Grains: ordered,
		Return: value.ListOf[value.Value](nil, true, huge, "\xff", value.Bytes("b"), value.SetOf("a"), strings.Repeat("long ", blockBytes))}}
}

func TestMessagesSurvive(t *testing.T) {
	wire := &buffer{}
	s, sent := &stream{conn: wire}, sampleEvent()
	if err := s.send(sent); err != nil {
		t.Fatal(err)
	}
	if wire.Len() > blockBytes/10 {
		t.Errorf("repeated text took %d bytes", wire.Len())
	}
	var got Event
	if _, err := s.receive(&got, MaxMessageBytes); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %.200v, %v", got.Result, err)
	}
}

func TestACutFileNeverLooksWhole(t *testing.T) {
	content := make([]byte, 3*blockBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	wire := &buffer{}
	s := &stream{conn: wire}
	failing := io.MultiReader(bytes.NewReader(content), iotest.ErrReader(errors.New("disk on fire")))
	if err := errors.Join(s.queueContent(failing, make([]byte, 1000)), s.queueContent(bytes.NewReader(content), make([]byte, blockBytes)), s.flush()); err != nil {
		t.Fatal(err)
	}
	whole := bytes.Clone(wire.Bytes())
	if _, err := io.ReadAll(&contentReader{stream: s}); err == nil || err.Error() != "disk on fire" {
		t.Errorf("first file: %v", err)
	}
	if got, err := io.ReadAll(&contentReader{stream: s}); err != nil || !bytes.Equal(got, content) {
		t.Errorf("second file: %d bytes, %v", len(got), err)
	}
	for _, missing := range []int{1, 2, blockBytes, 2 * blockBytes} {
		s := &stream{conn: &buffer{*bytes.NewBuffer(whole[:len(whole)-missing])}}
		_, _ = io.Copy(io.Discard, &contentReader{stream: s})
		if _, err := io.Copy(io.Discard, &contentReader{stream: s}); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("with %d bytes missing: %v", missing, err)
		}
	}
}

func TestLimits(t *testing.T) {
	loop := value.NewList()
	loop.Append(loop)
	s := &stream{conn: &buffer{}}
	if err := s.send(response{Value: loop}); !errors.Is(err, value.ErrTooDeep) {
		t.Errorf("a list that holds itself: %v", err)
	}
	for want, message := range map[string]response{
		"limit of 131072 items": {Value: &value.List{Items: make([]value.Value, 131073)}},
		"over the limit":        {Error: strings.Repeat("x", maxRequestBytes)},
	} {
		s := &stream{conn: &buffer{}}
		if err := s.send(message); err != nil {
			t.Fatal(err)
		}
		if _, err := s.receive(new(response), maxRequestBytes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPingFloodEndsTheJob(t *testing.T) {
	ours, theirs := net.Pipe()
	go func() {
		// A ping, from a peer that never reads the answers.
		for ping := []byte{0, 2, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1}; ; {
			if _, err := theirs.Write(ping); err != nil {
				return
			}
		}
	}()
	if _, err := RunJob(t.Context(), ours, Job{}, nil, nil); !errors.Is(err, ErrNoResult) {
		t.Errorf("got %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	event := sampleEvent()
	event.Result.Return.(*value.List).Items[6] = "short"
	var e encoder
	e.field(reflect.ValueOf(event))
	f.Add(e.out)
	framed := &buffer{}
	_ = (&stream{conn: framed}).send(request{Op: opRead, Paths: []string{strings.Repeat("a/", 400)}})
	f.Add(framed.Bytes())
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = (&stream{conn: &buffer{*bytes.NewBuffer(data)}}).receive(new(request), maxRequestBytes)
		_, _ = io.Copy(io.Discard, &contentReader{stream: &stream{conn: &buffer{*bytes.NewBuffer(data)}}})
		var event Event
		if decode(data, &event, maxRequestBytes) != nil {
			return
		}
		var e encoder
		e.field(reflect.ValueOf(event))
		if e.err != nil || decode(e.out, new(Event), maxRequestBytes) != nil {
			t.Errorf("what was decoded cannot be sent again: %v", e.err)
		}
	})
}
