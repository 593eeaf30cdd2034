package state

import (
	"context"

	"pinch/internal/lang/value"
)

// A Waiting is a part of a step in which the host is left to itself, as when a command runs.
type Waiting struct {
	// Until returns when it is over. It may be called on another goroutine, so it must not use the Host.
	Until func()
	// Admits says whether a later state, given as its low data, may take its turn meanwhile. Nil admits none.
	Admits func(later *value.Dict) bool
	// Meanwhile, if set, is work that can be put off. It is called once if the run has nothing else to do but wait.
	Meanwhile func()
}

// Wait returns when w is over. A state that needs the waiting one never starts before that has ended.
func Wait(ctx context.Context, w Waiting) {
	if stepAside := Current(ctx).StepAside; stepAside != nil {
		stepAside(w)
		return
	}
	if w.Meanwhile != nil {
		w.Meanwhile()
	}
	w.Until()
}
