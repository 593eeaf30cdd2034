// Package memo does a piece of work once for all the hosts of a job that need it. It touches nothing.
package memo

import (
	"context"
	"errors"
	"sync"
)

// Map keeps what the work for each key gave, a failure too. The zero Map is empty. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	done  chan struct{}
	value V
	err   error
	// abandoned says that whoever did the work was stopped, which is no answer for the others.
	abandoned bool
}

// Get returns the key's value. The first caller does the work, and the others wait for it or for the end of their own context.
// If the first one's context ends, the next caller starts again: one host's time-out is not the others'.
func (m *Map[K, V]) Get(ctx context.Context, key K, work func() (V, error)) (V, error) {
	for {
		e, first := m.claim(key)
		if first {
			m.fill(ctx, key, e, work)
			return e.value, e.err
		}
		select {
		case <-e.done:
			if !e.abandoned {
				return e.value, e.err
			}
		case <-ctx.Done():
			var none V
			return none, context.Cause(ctx)
		}
	}
}

// Len counts the keys that have been asked for.
func (m *Map[K, V]) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.entries)
}

// Has reports whether a key has been asked for.
func (m *Map[K, V]) Has(key K) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.entries[key] != nil
}

// Forget has the next Get do the key's work again.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

func (m *Map[K, V]) claim(key K) (e *entry[V], first bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e = m.entries[key]; e != nil {
		return e, false
	}
	if m.entries == nil {
		m.entries = map[K]*entry[V]{}
	}
	// The error stands if the work panics.
	e = &entry[V]{done: make(chan struct{}), err: errors.New("internal error in work that hosts share")}
	m.entries[key] = e
	return e, true
}

func (m *Map[K, V]) fill(ctx context.Context, key K, e *entry[V], work func() (V, error)) {
	defer close(e.done)
	e.value, e.err = work()
	if ctx.Err() != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		e.abandoned = true
		delete(m.entries, key)
	}
}
