// Package progress shows how a job is going: redrawn in place on a terminal, and as plain lines elsewhere.
// It touches only standard error.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// Screen keeps a few lines of status below all other output.
type Screen struct {
	to io.Writer
	// terminal is nil unless the cursor can be moved.
	terminal *os.File
	folds    bool

	mu     sync.Mutex
	shown  bool
	paused int
	// guard, if set, makes what stands in for each writer, and guarded has those.
	guard   func(io.Writer) io.Writer
	guarded map[io.Writer]io.Writer
}

// NewScreen returns the screen of standard error.
func NewScreen(stderr io.Writer) *Screen {
	s := &Screen{to: stderr}
	if f, ok := stderr.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" {
		s.terminal = f
	}
	return s
}

// FoldHosts has the closing table show hosts with the same counts in one row. It is called before the job starts.
func (s *Screen) FoldHosts() { s.folds = true }

// Guard has all further writes of Above go through what guard makes of their writer. Those never overlap.
func (s *Screen) Guard(guard func(io.Writer) io.Writer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guard, s.guarded = guard, map[io.Writer]io.Writer{}
}

// Above returns a writer that takes the status away before it writes to w.
func (s *Screen) Above(w io.Writer) io.Writer { return above{s, w} }

type above struct {
	screen *Screen
	to     io.Writer
}

func (a above) Write(p []byte) (int, error) {
	s := a.screen
	s.mu.Lock()
	defer s.mu.Unlock()
	s.erase()
	if s.guard == nil {
		return a.to.Write(p)
	}
	if s.guarded[a.to] == nil {
		s.guarded[a.to] = s.guard(a.to)
	}
	return s.guarded[a.to].Write(p)
}

// Pause takes the status away until resume is called, for a question to the user.
func (s *Screen) Pause() (resume func()) {
	add := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.erase()
		s.paused += n
	}
	add(1)
	return func() { add(-1) }
}

func (s *Screen) erase() {
	if s.shown {
		fmt.Fprint(s.to, "\r\x1b[J")
		s.shown = false
	}
}

// draw shows lines, cut at the terminal's edge. The cursor goes back to their start, so
// that erasing never moves up into what another program of the pipeline has printed.
func (s *Screen) draw(lines []string) {
	if _, height, err := term.GetSize(int(s.terminal.Fd())); err == nil && height > 1 {
		lines = lines[:min(len(lines), height-1)]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.paused == 0 {
		fmt.Fprintf(s.to, "\r\x1b[J\x1b[?7l%s\n\x1b[?7h\x1b[%dA", strings.Join(lines, "\n"), len(lines))
		s.shown = true
	}
}
