package memo

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestWorkIsDoneOnceAndItsFailureKept(t *testing.T) {
	var m Map[string, int]
	var runs atomic.Int32
	broken := errors.New("broken")
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			n, err := m.Get(t.Context(), "a", func() (int, error) { return int(runs.Add(1)), broken })
			if n != 1 || !errors.Is(err, broken) {
				t.Errorf("got %d, %v", n, err)
			}
		})
	}
	callers.Wait()
}

func TestOneCallersEndIsNotTheOthers(t *testing.T) {
	var m Map[string, string]
	first, stopFirst := context.WithCancel(t.Context())
	started := make(chan struct{})
	go func() {
		_, _ = m.Get(first, "a", func() (string, error) {
			close(started)
			<-first.Done()
			return "", first.Err()
		})
	}()
	<-started
	impatient, stop := context.WithCancel(t.Context())
	stop()
	if _, err := m.Get(impatient, "a", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("a caller that was stopped got %v", err)
	}
	go stopFirst()
	if got, err := m.Get(t.Context(), "a", func() (string, error) { return "again", nil }); got != "again" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
