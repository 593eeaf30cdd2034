package compile

import (
	"maps"
	"slices"

	"pinch/internal/base/fault"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

// Resolve applies extend, the _in requisites and exclude, and verifies the result.
func (h *High) Resolve() {
	excluded := exclusionsOf(h.excludes)
	if len(h.extends) > 0 {
		x := h.index()
		for _, e := range h.extends {
			for id := range e.bodies.All() {
				if body := e.bodies.DictAt(id); !excluded.has("", body.StringAt("__sls__")) {
					h.extend(x, value.Str(id), body, fault.Place{File: e.file, Line: e.bodies.Line(id)})
				}
			}
		}
		h.extends = nil
	}
	h.Verify()
	if h.Err() != nil {
		return
	}
	h.reverseRequisites(func(d declaration) bool { return excluded.has(d.id, d.sls()) })
	if len(h.excludes) == 0 {
		return
	}
	kept := &value.Dict{Ordered: true}
	for id, body := range h.states.All() {
		if !excluded.has(value.Str(id), value.AsDict(body).StringAt("__sls__")) {
			kept.Set(id, body)
		}
	}
	maps.DeleteFunc(h.Includes, func(sls string, _ []string) bool { return excluded.has("", sls) })
	h.states, h.excludes = kept, nil
}

type exclusions struct {
	// sls has those that are excluded by name, and then the answer for each that was tried against the globs.
	ids, sls map[string]bool
	globs    []string
}

func exclusionsOf(items []value.Value) exclusions {
	e := exclusions{ids: map[string]bool{}, sls: map[string]bool{}}
	for _, item := range items {
		pair, isPair := item.(*value.Dict)
		if !isPair {
			pair = value.DictOf("sls", value.Str(item))
		}
		if pair.Has("id") {
			e.ids[pair.StringAt("id")] = true
		}
		if sls := pair.StringAt("sls"); fnmatch.HasMagic(sls) {
			e.globs = append(e.globs, sls)
		} else if pair.Has("sls") {
			e.sls[sls] = true
		}
	}
	return e
}

func (e exclusions) has(id, sls string) bool {
	sls = plainSLS(sls)
	if _, known := e.sls[sls]; !known {
		e.sls[sls] = slices.ContainsFunc(e.globs, func(glob string) bool { return fnmatch.Match(glob, sls) })
	}
	return e.ids[id] || e.sls[sls]
}

func (h *High) extend(x index, id string, body *value.Dict, at fault.Place) {
	additions := declarationsIn(id, body)
	if len(additions) == 0 {
		return
	}
	target := h.states.DictAt(id)
	if target == nil {
		found := x.find(Requisite{additions[0].module, id})
		if len(found) != 1 {
			f := at.Errorf("Cannot extend ID '%s' in '%s:%s'. It is not part of the high state. An include may be missing, or the ID mistyped.",
				id, body.StringAt("__env__"), body.StringAt("__sls__"))
			h.record(noSuchState(f, "", id))
			return
		}
		target = found[0].body
	}
	for _, addition := range additions {
		args, ok := target.At(addition.module).(*value.List)
		if !ok {
			target.Set(addition.module, addition.args)
			continue
		}
		for _, item := range addition.args.Items {
			x.merge(args, item)
		}
	}
}

// merge takes one item of an extension. Requisites add up; a function's name or
// any other argument replaces the one that is there, and name replaces names.
func (x index) merge(args *value.List, item value.Value) {
	arg, isArg := item.(*value.Dict)
	_, isFunction := item.(string)
	key, merged := firstKey(arg), false
	for i, old := range args.Items {
		oldArg, _ := old.(*value.Dict)
		_, oldIsFunction := old.(string)
		oldKey := firstKey(oldArg)
		sameArgument := isArg && oldArg != nil && (key == oldKey || key == "name" && oldKey == "names")
		switch {
		case isFunction && oldIsFunction:
			args.Items[i] = item
		case !sameArgument:
			continue
		case x.grown[oldArg]:
			both := oldArg.At(key).(*value.List)
			both.Items = append(both.Items, RequisiteItems(arg.At(key))...)
		case slices.Contains(Requisites, key):
			both := oldArg.Copy()
			both.Set(key, value.ListOf(slices.Concat(RequisiteItems(oldArg.At(key)), RequisiteItems(arg.At(key)))...))
			args.Items[i], x.grown[both] = both, true
		default:
			args.Items[i] = item
		}
		merged = true
	}
	if !merged {
		args.Append(item)
	}
}
