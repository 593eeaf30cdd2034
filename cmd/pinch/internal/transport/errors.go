package transport

import (
	"strings"
	"sync"
	"unicode"
)

// Stage is a step on the way to a running executor.
type Stage string

// The stages, in order.
const (
	StageConfig    Stage = "ssh options"
	StageResolve   Stage = "resolve"
	StageConnect   Stage = "connect"
	StageHostKey   Stage = "host key"
	StageLogin     Stage = "login"
	StagePreFlight Stage = "pre-flight"
	StageUpload    Stage = "upload"
	StageSudo      Stage = "sudo"
	StageStart     Stage = "start"
)

// Error says at which stage a host could not be reached, and why.
type Error struct {
	Stage Stage
	// Via names the jump host, when the fault was there.
	Via string
	Err error
	// Said is the end of what the host printed.
	Said string
	// Hint tells what to change, when that is known.
	Hint string

	needsOpenSSH bool // The system's ssh can do what Go's client cannot.
	cutOff       bool // The login had begun, but got no verdict.
}

func (e *Error) Error() string {
	text := string(e.Stage) + ": "
	if e.Via != "" {
		text += "jump host " + e.Via + ": "
	}
	text += e.Err.Error()
	if e.Said != "" {
		text += "\nthe host said: " + e.Said
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return printable(text)
}

func (e *Error) Unwrap() error { return e.Err }

// printable keeps a host from sending control sequences to the user's terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// maxTail is how much of a host's stray output is kept for an error.
const maxTail = 8 << 10

// tail keeps the start and the end of what is written to it. A crash gives its cause first.
type tail struct {
	mu   sync.Mutex
	text []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > maxTail {
		t.text, t.cut = append(t.text[:maxTail/4], t.text[len(t.text)-maxTail*3/4:]...), true
	}
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.text)
	if t.cut {
		text = text[:maxTail/4] + "\n[...]\n" + text[maxTail/4:]
	}
	return strings.TrimSpace(printable(text))
}

func (t *tail) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text, t.cut = nil, false
}
