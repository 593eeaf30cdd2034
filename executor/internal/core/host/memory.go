package host

import "reflect"

// memory is what modules keep from one call to the next, each under a type of its own.
type memory struct {
	forJob, forEpoch map[reflect.Type]any
	epoch            int
}

// Shared returns the job's one T, which starts as the zero T. A module keeps
// there what lasts for a job, such as the files that states have claimed.
func Shared[T any](h *Host) *T { return kept[T](&h.memory.forJob) }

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
