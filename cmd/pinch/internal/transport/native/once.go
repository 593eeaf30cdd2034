package native

import (
	"sync"
	"sync/atomic"
)

// once makes each of its values one time, while others who want it wait.
type once[T any] struct {
	mu     sync.Mutex
	values map[string]*attempt[T]
}

type attempt[T any] struct {
	result func() (T, error)
	done   atomic.Bool
}

func (o *once[T]) get(key string, build func() (T, error)) (T, error) {
	return o.getIf(key, build, func(T, error) bool { return true })
}

// getIf makes the value again if an earlier result is no longer valid.
func (o *once[T]) getIf(key string, build func() (T, error), isValid func(T, error) bool) (T, error) {
	o.mu.Lock()
	if o.values == nil {
		o.values = map[string]*attempt[T]{}
	}
	a := o.values[key]
	isStale := a != nil && a.done.Load() && !isValid(a.result())
	if a == nil || isStale {
		a = &attempt[T]{result: sync.OnceValues(build)}
		o.values[key] = a
	}
	o.mu.Unlock()
	defer a.done.Store(true)
	return a.result()
}
