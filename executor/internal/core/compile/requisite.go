package compile

import (
	"fmt"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

// Requisites are the arguments that name states which this one depends on, in
// the order in which Salt runs those states.
var Requisites = []string{
	"require", "require_any", "watch", "watch_any", "prereq", "onfail", "onfail_any", "onfail_all",
	"onchanges", "onchanges_any", "prerequired", "listen",
}

// Requisite is a reference to states.
type Requisite struct {
	// Kind is a module's name, "id" for any module, or "sls".
	Kind string
	// Name is an ID or a name, or a glob of them. Empty refers to nothing, and is no error.
	Name string
}

func (r Requisite) String() string { return r.Kind + ": " + r.Name }

// ParseRequisite reads one item of a requisite's list.
func ParseRequisite(item value.Value) (Requisite, error) {
	if id, ok := item.(string); ok {
		return Requisite{"id", id}, nil
	}
	pair, ok := item.(*value.Dict)
	if !ok || pair.Len() == 0 {
		return Requisite{}, fmt.Errorf("Requisite declaration %s is not formed as a single key dictionary", value.Repr(item))
	}
	kind, name := firstKey(pair), pair.Values()[0]
	if module, _, dotted := strings.Cut(kind, "."); dotted {
		return Requisite{}, fmt.Errorf("Invalid requisite type '%s'. Requisite types must not contain dots, did you mean '%s'?", kind, module)
	}
	if value.CheckHashable(name) != nil {
		return Requisite{}, fmt.Errorf("Illegal requisite \"%s\", please check your syntax", value.Str(name))
	}
	return Requisite{kind, pair.StringAt(pair.Keys()[0])}, nil
}

// RequisiteItems returns the items of a requisite argument, which is a list or,
// for some requisites, one dict of module: name.
func RequisiteItems(v value.Value) []value.Value {
	pairs, ok := v.(*value.Dict)
	if !ok {
		return value.OneOrMany(v)
	}
	var items []value.Value
	for kind, name := range pairs.All() {
		items = append(items, value.DictOf(kind, name))
	}
	return items
}

// reversed maps each argument that writes a requisite into other states to that requisite.
var reversed = map[string]string{
	"require_in": "require", "watch_in": "watch", "onfail_in": "onfail", "onchanges_in": "onchanges",
	"prereq_in": "prereq", "prereq": "prerequired",
}

// An index finds declarations by what requisites call them.
type index struct {
	byID, byArgument, bySLS map[string][]declaration
	// grown are the arguments that merge has made, and so may add to.
	grown map[*value.Dict]bool
}

func (h *High) index() index {
	x := index{map[string][]declaration{}, map[string][]declaration{}, map[string][]declaration{}, map[*value.Dict]bool{}}
	for _, d := range h.declarations() {
		x.byID[d.id] = append(x.byID[d.id], d)
		x.bySLS[d.sls()] = append(x.bySLS[d.sls()], d)
		seen := map[string]bool{}
		for key, arg := range d.arguments() {
			if text, ok := arg.At(key).(string); ok && !seen[text] {
				x.byArgument[text], seen[text] = append(x.byArgument[text], d), true
			}
		}
	}
	return x
}

// find looks for an ID, then for a name, and then, as Salt does, for the value of any other argument.
func (x index) find(r Requisite) []declaration {
	if r.Kind == "sls" {
		return x.bySLS[r.Name]
	}
	fitting := func(candidates []declaration, fits func(declaration) bool) []declaration {
		return slices.DeleteFunc(slices.Clone(candidates), func(d declaration) bool {
			return r.Kind != "id" && d.module != r.Kind || !fits(d)
		})
	}
	always := func(declaration) bool { return true }
	if found := fitting(x.byID[r.Name], always); len(found) > 0 {
		return found[:1]
	}
	named := func(d declaration) bool {
		for key, arg := range d.arguments() {
			if key == "name" && arg.At(key) == r.Name {
				return true
			}
		}
		return false
	}
	if found := fitting(x.byArgument[r.Name], named); len(found) > 0 || r.Kind == "id" {
		return found
	}
	return fitting(x.byArgument[r.Name], always)
}

// reverseRequisites applies the _in requisites, prereq and use.
func (h *High) reverseRequisites(excluded func(declaration) bool) {
	x := h.index()
	var edits []func()
	var lost []unmatchedRequisite
	reached := map[string]bool{}
	for _, d := range h.declarations() {
		if excluded(d) {
			continue
		}
		for key, arg := range d.arguments() {
			if reversed[key] == "" && key != "use" && key != "use_in" {
				continue
			}
			at := h.places[d.id].OnLine(arg.Line(key))
			for _, item := range RequisiteItems(arg.At(key)) {
				r, err := ParseRequisite(item)
				if err != nil {
					h.fail(at, "%s in state '%s' in SLS '%s': %v", key, d.shownID(), d.sls(), err)
					continue
				}
				found := x.find(r)
				if len(found) == 0 {
					lost = append(lost, unmatchedRequisite{r, d, key, at})
				}
				for _, other := range found {
					reached[r.Name], reached[other.id] = true, true
					edits = append(edits, x.link(d, key, other))
				}
			}
		}
	}
	var globs *fnmatch.Index
	for _, l := range lost {
		if !h.Includes.has(l.Requisite, &globs) {
			h.reportUnmatched(l, reached[l.Name])
		}
	}
	// The edits wait, so that `use` copies only what was written.
	for _, edit := range edits {
		edit()
	}
}

// An unmatchedRequisite would be written into a state that is not there.
type unmatchedRequisite struct {
	Requisite
	owner    declaration
	argument string
	at       fault.Place
}

// reportUnmatched refuses the run only where Salt does. Salt passes over a wrong
// module when the same name is also reached with the right one.
func (h *High) reportUnmatched(l unmatchedRequisite, reachedOtherwise bool) {
	d := l.owner
	switch {
	case l.argument == "prereq": // It may hold a glob, and is checked with the other requisites.
	case reachedOtherwise, l.Kind == "id", l.Kind == "sls", l.argument == "use", l.argument == "use_in":
		h.Warnings = append(h.Warnings, l.at.Errorf("state '%s': %s names [%s], which is not part of this run", d.shownID(), l.argument, l.Requisite))
	default:
		f := l.at.Errorf("Cannot extend ID '%s' in '%s:%s': state '%s' has %s: [%s], but that is not part of the high state. An include may be missing, or the ID mistyped.",
			l.Name, d.body.StringAt("__env__"), d.sls(), d.shownID(), l.argument, l.Requisite)
		h.record(noSuchState(f, "", l.Name))
	}
}

func (x index) link(d declaration, key string, other declaration) func() {
	switch key {
	case "use":
		return x.inherit(d, other)
	case "use_in":
		return x.inherit(other, d)
	}
	return func() {
		x.merge(other.args, value.DictOf(reversed[key], value.ListOf(value.DictOf(d.module, d.id))))
		if key == "prereq_in" {
			x.merge(d.args, value.DictOf("prerequired", value.ListOf(value.DictOf(other.module, other.id))))
		}
	}
}

// inherit gives heir the arguments of model that it lacks, but for names and requisites.
func (x index) inherit(heir, model declaration) func() {
	own := map[string]bool{"name": true, "names": true, "use": true, "use_in": true, "require": true, "watch": true, "onfail": true, "onchanges": true}
	for key := range heir.arguments() {
		own[key] = true
	}
	var args []*value.Dict
	for key, arg := range model.arguments() {
		if !own[key] && reversed[key] == "" {
			args = append(args, arg)
		}
	}
	return func() {
		for _, arg := range args {
			x.merge(heir.args, arg)
		}
	}
}
