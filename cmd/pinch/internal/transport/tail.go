package transport

import (
	"strings"
	"sync"
)

// maxTail is how much of a host's stray output is kept for an error.
const maxTail = 8 << 10

// Tail keeps the start and the end of what is written to it. A crash gives its cause first.
type Tail struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	if len(t.text) > maxTail {
		t.text, t.cut = append(t.text[:maxTail/4], t.text[len(t.text)-maxTail*3/4:]...), true
	}
	return len(p), nil
}

// String returns what was kept, fit for a terminal.
func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.text)
	if t.cut {
		text = text[:maxTail/4] + "\n[...]\n" + text[maxTail/4:]
	}
	return strings.TrimSpace(Printable(text))
}

func (t *Tail) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text, t.cut = nil, false
}
