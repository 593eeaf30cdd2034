package compile

import (
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
)

// Origin is the SLS that data was rendered from. All of it may be empty.
type Origin struct{ File, SLS, Saltenv string }

// Add takes the states, extends and excludes of one rendered SLS, whose
// `include` has been taken out, and returns the IDs that it added.
func (h *High) Add(data *value.Dict, from Origin) []string {
	var ids []string
	for key, item := range data.All() {
		at := fault.Place{File: from.File, Line: data.Line(key)}
		id, isText := key.(string)
		switch {
		case !isText:
			h.fail(at, "ID '%s' in SLS '%s' is not formed as a string, but is a %s. It may need to be quoted.", value.Str(key), from.SLS, value.TypeName(key))
		case id == "extend" || id == "__extend__":
			for _, block := range value.OneOrMany(item) {
				h.addExtension(block, from, at)
			}
		case id == "exclude" || id == "__exclude__":
			items, ok := value.Items(item)
			if !ok {
				h.fail(at, "Exclude Declaration in SLS %s is not formed as a list", from.SLS)
			}
			h.Exclude(items...)
		case strings.HasPrefix(id, "__"):
		case h.states.Has(id):
			other := h.states.DictAt(id)
			h.fail(at, "Detected conflicting IDs, SLS IDs need to be globally unique.\n    The conflicting ID is '%s' and is found in SLS '%s:%s' (%s) and SLS '%s:%s'",
				id, other.StringAt("__env__"), other.StringAt("__sls__"), h.places[id], from.Saltenv, from.SLS)
		default:
			if body := h.normalise(id, item, from, at); body != nil {
				h.states.Set(id, body)
				h.places[id] = at
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (h *High) addExtension(block value.Value, from Origin, at fault.Place) {
	written, ok := block.(*value.Dict)
	if !ok {
		h.fail(at, "Extension value in SLS '%s' is not a dictionary", from.SLS)
		return
	}
	bodies := value.NewDict()
	for id, item := range written.All() {
		if body := h.normalise(value.Str(id), item, from, at.OnLine(written.Line(id))); body != nil {
			bodies.SetAtLine(id, body, written.Line(id))
		}
	}
	h.extends = append(h.extends, extension{from.File, bodies})
}

// normalise rewrites `file.managed: [args]` as `file: [args, managed]`, in a
// copy: YAML anchors may share one list between IDs.
func (h *High) normalise(id string, item value.Value, from Origin, at fault.Place) *value.Dict {
	if short, ok := item.(string); ok && strings.Contains(short, ".") {
		item = value.DictOf(short, value.NewList())
	}
	written, ok := item.(*value.Dict)
	if !ok {
		h.record(at.Errorf("ID %s in SLS %s is not a dictionary", id, from.SLS).WithHint(bodyHint(id, item)))
		return nil
	}
	body := &value.Dict{Ordered: true}
	for _, key := range dottedLast(written.Keys()) {
		name, item, at := value.Str(key), written.At(key), at.OnLine(written.Line(key))
		module, function, dotted := strings.Cut(name, ".")
		args, isList := value.Items(item)
		switch {
		case strings.HasPrefix(name, "__"):
			body.Set(key, item)
		case item == nil:
			h.fail(at, "ID '%s' in SLS '%s' contains a short declaration (%s) with a trailing colon. When not passing any arguments to a state, the colon must be omitted.", id, from.SLS, name)
		case !isList:
			h.record(at.Errorf("State '%s' in SLS '%s' is not formed as a list", id, from.SLS).WithHint(argumentsHint))
		case body.Has(module):
			h.record(at.Errorf("ID '%s' in SLS '%s' contains multiple state declarations of the same type", id, from.SLS).
				WithHint("give each an ID of its own, and the same name"))
		default:
			list := value.ListOf(args...)
			if dotted {
				list.Append(function)
			}
			body.SetAtLine(module, list, at.Line)
		}
	}
	for _, pair := range [][2]string{{"__sls__", from.SLS}, {"__env__", from.Saltenv}} {
		if !body.Has(pair[0]) && pair[1] != "" {
			body.Set(pair[0], pair[1])
		}
	}
	return body
}

const argumentsHint = `write each argument under the function as "- KEY: VALUE", with both spaces`

// bodyHint is for an ID under which there is no mapping.
func bodyHint(id string, body value.Value) string {
	if meant := suggest.Question(id, slices.Values([]string{"include", "exclude"})); meant != "" {
		return meant
	}
	if _, isList := body.(*value.List); isList {
		return "a state is an ID, under it MODULE.FUNCTION with no dash, and under that the list of arguments"
	}
	return "indent a MODULE.FUNCTION under it, such as pkg.installed"
}

// dottedLast orders the declarations of one ID as Salt runs them: `pkg: [installed]` goes before any `user.present: []`.
func dottedLast(keys []value.Value) []value.Value {
	var plain, dotted []value.Value
	for _, key := range keys {
		if strings.Contains(value.Str(key), ".") {
			dotted = append(dotted, key)
		} else {
			plain = append(plain, key)
		}
	}
	return append(plain, dotted...)
}

// Verify checks that each declaration names one function and that its
// requisites are well formed.
func (h *High) Verify() {
	for _, d := range h.declarations() {
		at := h.places[d.id].OnLine(d.body.Line(d.module))
		var functions []string
		for _, item := range d.args.Items {
			if function, ok := item.(string); ok {
				functions = append(functions, function)
				if strings.Contains(function, ":\u00a0") {
					h.fail(at, `The argument "%s" in state "%s" has a no-break space (U+00A0) after its colon, where a plain space belongs`, function, d.shownID())
				} else if strings.Contains(strings.TrimSpace(function), " ") {
					h.fail(at, `The function "%s" in state "%s" in SLS "%s" has whitespace, a function with whitespace is not supported, perhaps this is an argument that is missing a ":"`, function, d.shownID(), d.sls())
				}
			}
		}
		switch {
		case len(functions) == 0 && d.module != "require" && d.module != "watch":
			h.record(at.Errorf("No function declared in state '%s' in SLS '%s'", d.module, d.sls()).WithHint("write it as " + d.module + ".FUNCTION"))
		case len(functions) == 0:
			h.Warnings = append(h.Warnings, at.Errorf("'%s' stands beside the state instead of among its arguments, and has no effect", d.module))
		case len(functions) > 1:
			h.record(at.Errorf("Too many functions declared in state '%s' in SLS '%s'. Please choose one of the following: %s", d.module, d.sls(), strings.Join(functions, ", ")).
				WithHint(argumentsHint))
		}
		for key, arg := range d.arguments() {
			h.verifyArgument(d, key, arg, at.OnLine(arg.Line(key)))
		}
	}
}

func (h *High) verifyArgument(d declaration, key string, arg *value.Dict, at fault.Place) {
	items, isList := value.Items(arg.At(key))
	if key == "names" && !isList {
		h.fail(at, "The 'names' argument in state '%s' in SLS '%s' needs to be formed as a list", d.shownID(), d.sls())
	}
	if !slices.Contains([]string{"require", "watch", "prereq", "onchanges"}, key) {
		return
	}
	if !isList {
		h.record(at.Errorf("The %s statement in state '%s' in SLS '%s' needs to be formed as a list", key, d.shownID(), d.sls()).
			WithHint(`write each as "- MODULE: ID", indented further than "- ` + key + `:"`))
	}
	for _, item := range items {
		if _, err := ParseRequisite(item); err != nil {
			h.fail(at, "%s in state '%s' in SLS '%s': %v", key, d.shownID(), d.sls(), err)
		}
	}
	if arg.Len() != 1 {
		h.fail(at, "Multiple dictionaries defined in argument of state '%s' in SLS '%s'", d.shownID(), d.sls())
	}
}
