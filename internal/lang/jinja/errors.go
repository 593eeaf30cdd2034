package jinja

import (
	"fmt"
	"slices"
	"strings"

	"pinch/internal/base/fault"
)

const maxShownLine = 200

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

// syntaxHint looks for a habit from another language in a line that does not parse.
func syntaxHint(line string) string {
	has := func(texts ...string) bool {
		for _, text := range texts {
			if strings.Contains(line, text) {
				return true
			}
		}
		return false
	}
	_, tag, _ := strings.Cut(line, "{%")
	tag, _, _ = strings.Cut(tag, "%}")
	words := strings.Fields(strings.Trim(tag, "-+"))
	switch {
	case has("${#", "{{.", "{{ ."):
		return "put text that is not Jinja between {% raw %} and {% endraw %}"
	case has("% else if ", "%- else if ", " elsif ", " elseif "):
		return "write elif"
	case strings.Contains(tag, "{{"):
		return "within a tag, write a variable without {{ }}"
	case strings.Contains(tag, "&&"), strings.Contains(tag, "||"), strings.Contains(tag, "if !"):
		return "write and, or and not as words"
	case len(words) > 1 && words[1] == "=":
		return "an assignment starts with set"
	case len(words) > 2 && strings.HasSuffix(words[0], "if") && words[2] == "=":
		return "compare with =="
	case has("}") && strings.Count(line, "{{") > strings.Count(line, "}}"):
		return "close {{ with }}"
	}
	return ""
}

// explain relies on the stack being left as it was: nothing pops it while a failure unwinds.
func (s *state) explain(recovered any) *fault.Fault {
	t, ok := recovered.(thrown)
	if !ok {
		t.error = fmt.Errorf("internal error: %v", recovered)
	}
	if t.line > 0 {
		s.at.line = t.line
	}
	f := &fault.Fault{Kind: fault.Template, Place: fault.Place{File: s.at.file.Name, Line: max(1, s.at.line)}, Err: t.error}
	n := 0
	for line := range strings.Lines(normalizeNewlines(s.at.file.Text)) {
		n++
		if source := strings.TrimSpace(line); n == f.Line && source != "" {
			f.Excerpt = fmt.Sprintf("  %d | %.*s", n, maxShownLine, source)
			if t.line > 0 {
				f.Hint = syntaxHint(source)
			}
			break
		}
	}
	for _, caller := range slices.Backward(s.stack) {
		f.Callers = append(f.Callers, fault.Caller{Place: fault.Place{File: caller.file.Name, Line: caller.line}, How: caller.how})
	}
	return f
}
