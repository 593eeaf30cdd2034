package compile

import (
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// hiddenName stands for the name of a state with no_log.
const hiddenName = "**********"

// NoLog reports whether what the state does must not be shown.
func (c Chunk) NoLog() bool { return bind.Truth(c.Low.At("no_log")) }

// Shown returns the state as results and messages may name it. Under no_log its name is
// hidden, unless that is the ID. An ID is hidden too where it is the command or holds a URL.
func (c Chunk) Shown() Chunk {
	if !c.NoLog() {
		return c
	}
	if c.ID == c.Name {
		runsIt := c.Module == "cmd" || c.Module == "cron"
		if !runsIt && !strings.Contains(c.ID, "://") {
			return c
		}
		c.ID = strings.TrimSpace(hiddenName + " " + c.Place.String())
	}
	c.Name = hiddenName
	return c
}

// ShownID returns the ID of the state that has this low data, as Shown has it.
func ShownID(low *value.Dict) string { return NewChunk(low, fault.Place{}).Shown().ID }

// shownID is Shown for a declaration that has not been made into states yet.
func (d declaration) shownID() string {
	low := value.DictOf("state", d.module, "__id__", d.id, "name", d.id)
	for key, arg := range d.arguments() {
		if key == "name" || key == "no_log" {
			low.Set(key, arg.At(key))
		}
	}
	return ShownID(low)
}
