package place

import (
	"log/slog"

	"pinch/executor/internal/core/host"
	"pinch/internal/platform/atomicfile"
)

// Recover undoes the edits in place that a killed job left half done, before this job reads those files.
func Recover(h *host.Host) {
	for _, warning := range atomicfile.Recover(h.WorkDir) {
		h.Logf(slog.LevelWarn, "%s", warning)
	}
}
