package host

import (
	"reflect"

	"pinch/internal/lang/value"
)

// memory is what modules keep from one call to the next, each under a type of its own.
type memory struct {
	forJob, forEpoch map[reflect.Type]any
	epoch            int
	// carried has what Carry gave before a reboot, by the name of each type, until that type is first asked for.
	carried *value.Dict
}

// Shared returns the job's one T, which starts as the zero T. A module keeps
// there what lasts for a job, such as the files that states have claimed.
func Shared[T any](h *Host) *T {
	shared := kept[T](&h.memory.forJob)
	h.memory.unpack(shared)
	return shared
}

// Portable is a pointer to a Shared value that later states need even after a reboot.
type Portable interface {
	Pack() value.Value
	Unpack(packed value.Value)
}

// Carry packs all that is Portable, for Receive.
func (h *Host) Carry() *value.Dict {
	packed := h.memory.carried.Copy()
	for _, shared := range h.memory.forJob {
		if portable, ok := shared.(Portable); ok {
			packed.Set(reflect.TypeOf(shared).String(), portable.Pack())
		}
	}
	return packed
}

// Receive takes what Carry gave in the job's last process.
func (h *Host) Receive(carried *value.Dict) { h.memory.carried = carried }

func (m *memory) unpack(shared any) {
	if m.carried.Len() == 0 {
		return
	}
	packed, wasCarried := m.carried.Delete(reflect.TypeOf(shared).String())
	if portable, ok := shared.(Portable); ok && wasCarried {
		portable.Unpack(packed)
	}
}

// Cached is Shared for what was read from the machine: it is the zero T again in each new Epoch.
func Cached[T any](h *Host) *T { return kept[T](&h.memory.forEpoch) }

func kept[T any](all *map[reflect.Type]any) *T {
	key := reflect.TypeFor[T]()
	if (*all)[key] == nil {
		if *all == nil {
			*all = map[reflect.Type]any{}
		}
		(*all)[key] = new(T)
	}
	return (*all)[key].(*T)
}

// Epoch counts the steps, and the calls of functions that are not pure, that have
// ended. What was read from the machine in an earlier epoch may be out of date.
func (h *Host) Epoch() int { return h.memory.epoch }

// MachineMayHaveChanged starts a new Epoch.
func (h *Host) MachineMayHaveChanged() {
	h.memory.epoch++
	clear(h.memory.forEpoch)
}
