// Package compile turns SLS files into an ordered list of states: it follows
// includes, applies extend, exclude and the _in requisites, and expands names.
// Its data keeps the shapes that Salt's state.show_* functions print. It reads the tree
// through the fileclient, and touches the host only through what templates call.
package compile

import (
	"iter"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// High is Salt's high data: ID -> module -> a list of arguments and the function's name.
type High struct {
	states   *value.Dict
	extends  []extension
	excludes []value.Value
	places   map[string]fault.Place // By ID.
	problems []error

	// Includes has each SLS that was loaded and is not excluded.
	Includes Includes
	// Warnings are faults that Salt passes over in silence.
	Warnings []error
}

// An extension is the `extend` block of one SLS.
type extension struct {
	file   string
	bodies *value.Dict
}

// NewHigh returns empty high data.
func NewHigh() *High {
	return &High{states: &value.Dict{Ordered: true}, places: map[string]fault.Place{}, Includes: Includes{}}
}

func (h *High) fail(at fault.Place, format string, args ...any) { h.record(at.Errorf(format, args...)) }

func (h *High) record(f *fault.Fault) { h.problems = append(h.problems, f) }

// Err returns every fault found so far, in one of the kind Compile.
func (h *High) Err() error { return fault.Compile.Group("", h.problems...) }

// noSuchState marks a fault as being about a state that is not there.
func noSuchState(f *fault.Fault, module, name string) *fault.Fault {
	f.Kind, f.Module, f.Subject = fault.NoState, module, name
	return f
}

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
