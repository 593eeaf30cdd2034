// Package heap tunes the garbage collector for a process that is often over in milliseconds. It touches only
// the runtime.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

// DelayFirstCollection lets the heap reach 16 MB, not 4, before it is first
// collected, which a short job never does. A GOGC in the environment wins.
func DelayFirstCollection() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The smallest goal for the heap grows with this percentage.
	usual := debug.SetGCPercent(400)
	// The garbage holds a pointer, so that it shares its memory with nothing that lives on.
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
