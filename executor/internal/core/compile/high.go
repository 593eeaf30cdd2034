// Package compile turns SLS files into an ordered list of states: it follows
// includes, applies extend, exclude and the _in requisites, and expands names.
// Its data keeps the shapes that Salt's state.show_* functions print.
package compile

import (
	"fmt"
	"iter"
	"strings"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/lang/value"
)

// High is Salt's high data: ID -> module -> a list of arguments and the function's name.
type High struct {
	states   *value.Dict
	extends  []extension
	excludes []value.Value
	places   map[string]Place // By ID.
	problems *multierror.Error

	// Includes has each SLS that was loaded and is not excluded.
	Includes Includes
	// Warnings are faults that Salt passes over in silence.
	Warnings []string
}

// An extension is the `extend` block of one SLS.
type extension struct {
	file   string
	bodies *value.Dict
}

// Place is where in the tree something is written.
type Place struct {
	File string
	Line int
}

// String gives "file:line: " to start a message with, or as much as is known.
func (p Place) String() string {
	switch {
	case p.File == "":
		return ""
	case p.Line == 0:
		return p.File + ": "
	}
	return fmt.Sprintf("%s:%d: ", p.File, p.Line)
}

func (p Place) at(line int) Place {
	if line > 0 {
		p.Line = line
	}
	return p
}

// NewHigh returns empty high data.
func NewHigh() *High {
	return &High{states: &value.Dict{Ordered: true}, places: map[string]Place{}, Includes: Includes{}}
}

func (h *High) fail(at Place, format string, args ...any) {
	h.problems = multierror.Append(h.problems, fmt.Errorf("%s%w", at, fmt.Errorf(format, args...)))
}

// Err returns every fault found so far, in a *multierror.Error.
func (h *High) Err() error { return h.problems.ErrorOrNil() }

// Empty reports whether there are no states.
func (h *High) Empty() bool { return h.states.Len() == 0 }

// Exclude adds to the excludes: SLS names, {sls: glob} or {id: ID}.
func (h *High) Exclude(items ...value.Value) { h.excludes = append(h.excludes, items...) }

// Data returns the high data as state.show_sls prints it.
func (h *High) Data() *value.Dict {
	data := value.NewDict()
	if len(h.extends) > 0 {
		blocks := value.NewList()
		for _, e := range h.extends {
			for id, body := range e.bodies.All() {
				blocks.Append(value.DictOf(id, body))
			}
		}
		data.Set("__extend__", blocks)
	}
	if len(h.excludes) > 0 {
		data.Set("__exclude__", value.ListOf(h.excludes...))
	}
	data.Update(h.states)
	return data
}

// A declaration is one module's state under one ID.
type declaration struct {
	id, module string
	body       *value.Dict
	args       *value.List
}

func (d declaration) sls() string { return d.body.StringAt("__sls__") }

// arguments walks the declaration's arguments, each a dict with one key.
func (d declaration) arguments() iter.Seq2[string, *value.Dict] {
	return func(yield func(string, *value.Dict) bool) {
		for _, item := range d.args.Items {
			if arg, ok := item.(*value.Dict); ok && arg.Len() > 0 && !yield(firstKey(arg), arg) {
				return
			}
		}
	}
}

func firstKey(d *value.Dict) string {
	for key := range d.All() {
		return value.Str(key)
	}
	return ""
}

func declarationsIn(id string, body *value.Dict) []declaration {
	var found []declaration
	for key, item := range body.All() {
		if args, ok := item.(*value.List); ok && !strings.HasPrefix(value.Str(key), "__") {
			found = append(found, declaration{id, value.Str(key), body, args})
		}
	}
	return found
}

func (h *High) declarations() []declaration {
	var all []declaration
	for id := range h.states.All() {
		all = append(all, declarationsIn(value.Str(id), h.states.DictAt(id))...)
	}
	return all
}
