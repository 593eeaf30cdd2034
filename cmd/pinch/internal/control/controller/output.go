package controller

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"pinch/internal/proto/wire"
	"pinch/internal/salt/secret"
)

const (
	// maxLineBytes is where a line is broken, and lineWait how long its start waits for its end.
	maxLineBytes = 64 << 10
	lineWait     = 500 * time.Millisecond
	// lastWordsWait is how long output is still shown once its job was told to stop. Minutes of it may be on their way.
	lastWordsWait = time.Second
)

// OutputFunc takes lines that a host's command has printed: masked, without their ends, and not yet escaped.
// While it blocks, so does the command.
type OutputFunc func(id string, isStderr bool, lines []string)

// liveOutput turns what the commands of one host print into lines.
type liveOutput struct{ stdout, stderr lineWriter }

func (c *Controller) newLiveOutput(ctx context.Context, id string, show OutputFunc) *liveOutput {
	return &liveOutput{
		stdout: lineWriter{job: ctx, masker: c.secrets.Stream(), show: func(lines []string) { show(id, false, lines) }},
		stderr: lineWriter{job: ctx, masker: c.secrets.Stream(), show: func(lines []string) { show(id, true, lines) }},
	}
}

func (l *liveOutput) add(part wire.Output) {
	switch {
	case part.End:
		l.end(part.CutOff)
	case part.Stderr:
		l.stderr.add(part.Text)
	default:
		l.stdout.add(part.Text)
	}
}

// end shows what is left of a command's output. Nothing is shown after it has returned.
func (l *liveOutput) end(cutOff bool) {
	l.stdout.end(cutOff)
	l.stderr.end(cutOff)
}

// besideOutput has the output of the commands that run beside another. Each is masked and broken into lines by itself.
type besideOutput struct {
	open     func() *liveOutput
	mu       sync.Mutex
	commands map[int]*liveOutput
}

func (b *besideOutput) of(command int) *liveOutput {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.commands == nil {
		b.commands = map[int]*liveOutput{}
	}
	command %= wire.MaxStreamedCommands // No executor of ours goes beyond.
	if b.commands[command] == nil {
		b.commands[command] = b.open()
	}
	return b.commands[command]
}

func (b *besideOutput) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, output := range b.commands {
		output.end(true)
	}
}

// A lineWriter masks before it breaks lines, so that no break hides a secret from it.
type lineWriter struct {
	job    context.Context
	masker *secret.Stream
	show   func(lines []string)

	mu      sync.Mutex
	pending string
	// broken says that the current line has been shown, so that its end is no empty line.
	broken bool
	timer  *time.Timer // It is set while something is pending.
	// stopped is when the job was first seen to have been stopped, and dropped says that output was left out since.
	stopped time.Time
	dropped bool
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.add(string(p))
	return len(p), nil
}

func (w *lineWriter) add(text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.job.Err() != nil {
		w.stopped = cmp.Or(w.stopped, time.Now())
		w.dropped = time.Since(w.stopped) > lastWordsWait
	}
	for text != "" && !w.dropped {
		n := min(len(text), maxLineBytes)
		w.emit(w.split(w.masker.Next(text[:n])))
		text = text[n:]
	}
	if w.pending == "" || w.timer != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(lineWait, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.timer == timer {
			w.emit(w.breakAt(nil, wholeRunes(w.pending)))
			w.timer = nil
		}
	})
	w.timer = timer
}

// split returns the lines that text completes. A carriage return ends one too, as a progress bar has no other end.
func (w *lineWriter) split(text string) (lines []string) {
	for text != "" {
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		w.pending += text[:end]
		for len(w.pending) > maxLineBytes {
			lines = w.breakAt(lines, wholeRunes(w.pending[:maxLineBytes]))
		}
		if end == len(text) {
			break
		}
		isNewline := text[end] == '\n'
		if isNewline && w.pending == "" && !w.broken {
			lines = append(lines, "")
		}
		lines = w.breakAt(lines, len(w.pending))
		w.broken = w.broken && !isNewline
		text = text[end+1:]
	}
	return lines
}

// breakAt adds the first n pending bytes to lines, unless there are none.
func (w *lineWriter) breakAt(lines []string, n int) []string {
	if n > 0 {
		lines = append(lines, w.pending[:n])
		w.pending, w.broken = w.pending[n:], true
	}
	return lines
}

func (w *lineWriter) emit(lines []string) {
	if len(lines) == 0 {
		return
	}
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
	}
	w.show(lines)
}

func (w *lineWriter) end(cutOff bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	lines := w.split(w.masker.End(cutOff || w.dropped))
	w.emit(w.breakAt(lines, len(w.pending)))
	w.broken = false
}

// wholeRunes returns the length of text without a character that is cut at its end.
func wholeRunes(text string) int {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRuneInString(text[i:]) {
			return i
		}
	}
	return len(text)
}
