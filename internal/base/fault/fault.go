// Package fault is the one type of error that says where something is wrong, and of what kind it is.
// Parsers make faults, the layers above add what they know, and whoever judges one reads its
// fields and never its text. The package touches nothing.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Kind says what sort of thing is wrong. It is an error itself, so that errors.Is finds it through any wrapping.
type Kind int

// The kinds.
const (
	// Other is any fault that no caller tells apart.
	Other Kind = iota
	// Template is a template that does not parse or render.
	Template
	// Data is YAML or JSON that does not parse.
	Data
	// NoSLS is a top file, an include or a command that names an SLS, the Subject, which is not there.
	NoSLS
	// NoState is a requisite or an extend that names a state, the Subject, which is not in the run.
	NoState
	// Argument is an argument, the Subject, that is wrong or lacking.
	Argument
	// Missing is a user, folder or program that is not there, and that an earlier state could provide.
	// In a preview, once an earlier state is pending, it leaves a state pending instead of failing it.
	Missing
	// NeedsHost is a function, filter or program, the Subject, that a check does not run.
	NeedsHost
	// Compile holds the faults for which no state of a tree may run.
	Compile
	// Pillar holds the faults of a pillar that did not render.
	Pillar
	// Unavailable is a function, state or renderer that this host does not have, as opposed to one that is broken.
	Unavailable
)

func (k Kind) Error() string { return fmt.Sprintf("a fault of kind %d", int(k)) }

// Errorf returns a fault of this kind.
func (k Kind) Errorf(format string, args ...any) *Fault {
	return &Fault{Kind: k, Err: fmt.Errorf(format, args...)}
}

// Place is where something is written. Lines count from 1, and 0 is not known.
type Place struct {
	File string
	Line int
}

// String gives "file:line", or as much of that as is known.
func (p Place) String() string {
	if p.File == "" || p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// OnLine returns the place with another line, if that is known.
func (p Place) OnLine(line int) Place {
	if line > 0 {
		p.Line = line
	}
	return p
}

// Errorf returns a fault at this place.
func (p Place) Errorf(format string, args ...any) *Fault {
	return &Fault{Place: p, Err: fmt.Errorf(format, args...)}
}

// Caller is a template through which another was reached.
type Caller struct {
	Place
	How string // "imported", "included", "extended" or "called".
}

// Fault is one thing that is wrong. All but Err may be empty. It is printed as
//
//	LEAD FILE:LINE: ERR; HINT
//	EXCERPT
//	CALLERS
type Fault struct {
	Kind Kind
	Place
	// Saltenv and SLS name what was being loaded. File differs from that SLS when it is an import.
	Saltenv, SLS string
	// Subject is the name that is at fault, for the kinds that have one. Module is a NoState's module, "id" or "sls".
	Subject, Module string

	// Lead is what Salt says before such a fault, such as "Rendering SLS 'base:x' failed: ".
	Lead string
	Err  error
	Hint string
	// Excerpt quotes the lines at fault. They may hold secrets.
	Excerpt string
	Callers []Caller // Innermost first.
}

const maxShownCallers = 12

func (f *Fault) Error() string {
	var b strings.Builder
	b.WriteString(f.Lead)
	switch {
	case f.File != "":
		b.WriteString(f.Place.String() + ": ")
	case f.Kind == Data && f.Line > 0:
		fmt.Fprintf(&b, "line %d: ", f.Line)
	}
	b.WriteString(f.Message())
	if f.Excerpt != "" {
		b.WriteString("\n" + f.Excerpt)
	}
	callers := slices.Compact(slices.Clone(f.Callers))
	if len(callers) > maxShownCallers {
		callers = slices.Delete(callers, maxShownCallers/2, len(callers)-maxShownCallers/2)
	}
	for _, c := range callers {
		fmt.Fprintf(&b, "\n  %s from %s", c.How, c.Place)
	}
	return b.String()
}

// Message says what is wrong, with the hint, but not where.
func (f *Fault) Message() string {
	if f.Hint == "" {
		return f.Err.Error()
	}
	return f.Err.Error() + "; " + f.Hint
}

func (f *Fault) Unwrap() error { return f.Err }

// Is reports whether target is the fault's Kind.
func (f *Fault) Is(target error) bool { return target == error(f.Kind) }

// At sets the place, and returns f.
func (f *Fault) At(place Place) *Fault {
	f.Place = place
	return f
}

// About sets the Subject, and returns f.
func (f *Fault) About(subject string) *Fault {
	f.Subject = subject
	return f
}

// WithHint sets the Hint, and returns f.
func (f *Fault) WithHint(hint string) *Fault {
	f.Hint = hint
	return f
}

// Of returns err as a fault with the same text, which the caller may change. An error
// that adds words to a fault is another fault, which has no place of its own.
func Of(err error) *Fault {
	inner, ok := errors.AsType[*Fault](err)
	if !ok || inner.Error() != err.Error() {
		return &Fault{Err: err}
	}
	copied := *inner
	return &copied
}

// InFile says in which file a parser found a fault. Any other error is put at the file as a whole.
func InFile(file string, err error) *Fault {
	parsed, ok := errors.AsType[*Fault](err)
	if !ok || parsed.Kind != Data || parsed.File != "" {
		return &Fault{Place: Place{File: file}, Err: err}
	}
	copied := *parsed
	copied.File = file
	return &copied
}

// WithoutExcerpts returns err as a fault that quotes no line of a file, nor do the faults that caused it.
func WithoutExcerpts(err error) *Fault {
	f := Of(err)
	message := f.Err.Error()
	for cause := f.Err; cause != nil; cause = errors.Unwrap(cause) {
		if quoting, ok := cause.(*Fault); ok && quoting.Excerpt != "" { //nolint:errorlint // The loop unwraps.
			message = strings.ReplaceAll(message, "\n"+quoting.Excerpt, "")
		}
	}
	f.Err, f.Excerpt = reworded{message, f.Err}, ""
	return f
}

// Reword returns an error with another text, through which errors.Is and errors.As still reach err.
func Reword(err error, text string) error { return reworded{text, err} }

type reworded struct {
	text  string
	cause error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }
