package excerpt

import "strings"

// keptBytes is how much of each end stays of an output that is cut.
const keptBytes = 1 << 20

// A Buffer collects a command's output. Past Limit, which is at least 2 MiB, it keeps only the start and the end.
type Buffer struct {
	Limit int64
	start strings.Builder
	end   []byte
	total int64
}

// Fits reports whether n more bytes would leave the output whole.
func (b *Buffer) Fits(n int) bool { return b.total+int64(n) <= b.Limit }

func (b *Buffer) Write(p []byte) (int, error) {
	room := int(min(max(b.Limit-b.total, 0), int64(len(p))))
	b.total += int64(len(p))
	b.start.Write(p[:room])
	if len(b.end) > 2*keptBytes {
		b.end = append(b.end[:0], b.end[len(b.end)-keptBytes:]...)
	}
	b.end = append(b.end, p[room:]...)
	return len(p), nil
}

func (b *Buffer) String() string {
	start := b.start.String()
	if len(b.end) == 0 {
		return start
	}
	end := start[len(start)-keptBytes:] + string(b.end)
	return Join(start[:keptBytes], end[len(end)-keptBytes:], b.total)
}

// Reset forgets what was written.
func (b *Buffer) Reset() { *b = Buffer{Limit: b.Limit} }
