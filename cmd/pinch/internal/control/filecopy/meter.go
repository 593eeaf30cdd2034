package filecopy

import (
	"fmt"
	"time"

	"pinch/internal/base/plural"
	"pinch/internal/proto/wire"
)

// A meter shows how far one host's copy is.
type meter struct {
	id   string
	show func(id, text string) // May be nil.

	entry        wire.CopyEntry
	files        int
	moved, total int64
	shown        time.Time
}

func (m *meter) Begin(entry wire.CopyEntry) { m.entry, m.files, m.moved = entry, m.files+1, 0 }

func (m *meter) Moved(n int) {
	const every = 50 * time.Millisecond
	m.moved, m.total = m.moved+int64(n), m.total+int64(n)
	if m.show == nil || time.Since(m.shown) < every {
		return
	}
	m.shown = time.Now()
	percent := 100 * m.moved / max(m.entry.Size, m.moved, 1)
	m.show(m.id, fmt.Sprintf("%s so far; file %d, %.40s, is at %d%% of %s", size(m.total), m.files, m.entry.Name, percent, size(m.entry.Size)))
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return plural.Count(int(bytes), "byte")
	}
	amount, unit := float64(bytes)/(1<<10), 0
	for ; amount >= 1<<10 && unit < 3; unit++ {
		amount /= 1 << 10
	}
	return fmt.Sprintf("%.1f %ciB", amount, "KMGT"[unit])
}
