package jinja

import (
	"fmt"
	"slices"
	"strings"
)

// Frame is a place in a template.
type Frame struct {
	File string
	Line int
	How  string // For a caller: "imported", "included", "extended" or "called".
}

// Error is a failure to parse or render.
type Error struct {
	Frame
	Source  string  // The offending line.
	Callers []Frame // Innermost first.
	Err     error
}

const (
	maxShownCallers = 12
	maxShownLine    = 200
)

func (e *Error) Error() string {
	var b strings.Builder
	message, detail, _ := strings.Cut(e.Err.Error(), "\n")
	fmt.Fprintf(&b, "%s:%d: %s", e.File, e.Line, message)
	if detail != "" {
		b.WriteString("\n" + detail)
	}
	if e.Source != "" {
		fmt.Fprintf(&b, "\n  %d | %.*s", e.Line, maxShownLine, e.Source)
	}
	callers := slices.Compact(slices.Clone(e.Callers))
	if len(callers) > maxShownCallers {
		callers = slices.Delete(callers, maxShownCallers/2, len(callers)-maxShownCallers/2)
	}
	for _, f := range callers {
		fmt.Fprintf(&b, "\n  %s from %s:%d", f.How, f.File, f.Line)
	}
	return b.String()
}

func (e *Error) Unwrap() error { return e.Err }

// thrown is what unwinds a render. Only a syntax error brings its own line.
type thrown struct {
	error
	line int
}

// Raise ends the render with err, unless that is nil. Only code that a render has called may use it.
func Raise(err error) {
	if err != nil {
		panic(thrown{error: err})
	}
}

// Fail is Raise with a formatted message. It never returns; the result lets a caller write "return Fail(...)".
func Fail(format string, args ...any) Value {
	panic(thrown{error: fmt.Errorf(format, args...)})
}

// Must returns v, or raises err.
func Must[T any](v T, err error) T {
	Raise(err)
	return v
}

func syntaxError(line int, format string, args ...any) {
	panic(thrown{fmt.Errorf("Jinja syntax error: "+format, args...), line})
}

// explain relies on the stack being left as it was: nothing pops it while a failure unwinds.
func (s *state) explain(recovered any) *Error {
	t, ok := recovered.(thrown)
	if !ok {
		t.error = fmt.Errorf("internal error: %v", recovered)
	}
	if t.line > 0 {
		s.at.line = t.line
	}
	e := &Error{Frame: Frame{File: s.at.file.Name, Line: max(1, s.at.line)}, Err: t.error}
	n := 0
	for line := range strings.Lines(normalizeNewlines(s.at.file.Text)) {
		if n++; n == e.Line {
			e.Source = strings.TrimSpace(line)
			break
		}
	}
	for _, caller := range slices.Backward(s.stack) {
		e.Callers = append(e.Callers, Frame{caller.file.Name, caller.line, caller.how})
	}
	return e
}
