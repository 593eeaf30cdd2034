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
	if len(h.extends) > 0 {
		x := h.index()
		for _, e := range h.extends {
			for id := range e.bodies.All() {
				h.extend(x, value.Str(id), e.bodies.DictAt(id), fault.Place{File: e.file, Line: e.bodies.Line(id)})
			}
		}
		h.extends = nil
	}
	h.Verify()
	if h.Err() != nil {
		return
	}
	h.reverseRequisites(func(d declaration) bool { return h.isExcluded(d.id, d.sls()) })
	for _, id := range h.states.Keys() {
		if h.isExcluded(value.Str(id), h.states.DictAt(id).StringAt("__sls__")) {
			h.states.Delete(id)
		}
	}
	maps.DeleteFunc(h.Includes, func(sls string, _ []string) bool { return h.isExcluded("", sls) })
	h.excludes = nil
}

func (h *High) isExcluded(id, sls string) bool {
	sls = plainSLS(sls)
	return slices.ContainsFunc(h.excludes, func(item value.Value) bool {
		pair, ok := item.(*value.Dict)
		if !ok {
			return fnmatch.Match(value.Str(item), sls)
		}
		byID := pair.Has("id") && pair.StringAt("id") == id
		bySLS := pair.Has("sls") && fnmatch.Match(pair.StringAt("sls"), sls)
		return byID || bySLS
	})
}

func (h *High) extend(x index, id string, body *value.Dict, at fault.Place) {
	additions := declarationsIn(id, body)
	if len(additions) == 0 || h.isExcluded("", body.StringAt("__sls__")) {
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
			declaration{args: args}.merge(item)
		}
	}
}

// merge takes one item of an extension. Requisites add up; a function's name or
// any other argument replaces the one that is there, and name replaces names.
func (d declaration) merge(item value.Value) {
	arg, isArg := item.(*value.Dict)
	_, isFunction := item.(string)
	key, merged := firstKey(arg), false
	for i, old := range d.args.Items {
		oldArg, _ := old.(*value.Dict)
		_, oldIsFunction := old.(string)
		oldKey := firstKey(oldArg)
		sameArgument := isArg && oldArg != nil && (key == oldKey || key == "name" && oldKey == "names")
		switch {
		case isFunction && oldIsFunction:
			d.args.Items[i] = item
		case !sameArgument:
			continue
		case slices.Contains(Requisites, key):
			both := oldArg.Copy()
			both.Set(key, value.ListOf(slices.Concat(RequisiteItems(oldArg.At(key)), RequisiteItems(arg.At(key)))...))
			d.args.Items[i] = both
		default:
			d.args.Items[i] = item
		}
		merged = true
	}
	if !merged {
		d.args.Append(item)
	}
}
