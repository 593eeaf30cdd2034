package wrappers

import (
	"context"
	"sync"

	"pinch/internal/base/memo"
	"pinch/internal/lang/value"
	"pinch/internal/salt/render"
)

// A document is forgotten after so many pillars that had no use for it: soon, if it may be one host's alone.
const idleOwn, idleShared = 4, 100

// documents keeps what pillar files have been parsed to, for the hosts to which a file comes out the same.
// Nobody may change that data. It is safe for concurrent use.
type documents struct {
	parsed memo.Map[render.Document, value.Value]

	mu sync.Mutex
	// finished counts pillars, and expiry has the count at which each document is forgotten.
	finished int
	expiry   map[render.Document]*int
}

func (d *documents) share(ctx context.Context, document render.Document, parse func() (value.Value, error)) (value.Value, error) {
	data, err := d.parsed.Get(ctx, document, parse)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.expiry == nil {
		d.expiry = map[render.Document]*int{}
	}
	if expiry := d.expiry[document]; expiry != nil {
		*expiry = d.finished + idleShared
	} else {
		d.expiry[document] = new(d.finished + idleOwn)
	}
	if err != nil {
		d.parsed.Forget(document) // Under `pinch call` a state may yet bring the key that decrypts it.
	}
	return data, err
}

// finish is called after each pillar.
func (d *documents) finish() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.finished++
	for document, expiry := range d.expiry {
		if *expiry < d.finished {
			d.parsed.Forget(document)
			delete(d.expiry, document)
		}
	}
}
