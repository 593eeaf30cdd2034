package compile

import (
	"cmp"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/base/sorting"
	"pinch/internal/lang/value"
)

// Chunk is one state to run.
type Chunk struct {
	// Low is Salt's low data: state, fun, name, __id__, __sls__, __env__, order and the arguments.
	Low   *value.Dict
	Place fault.Place

	Module, Function, ID, Name, SLS string
}

// NewChunk wraps low data.
func NewChunk(low *value.Dict, at fault.Place) Chunk {
	return Chunk{low, at, low.StringAt("state"), low.StringAt("fun"), low.StringAt("__id__"), low.StringAt("name"), low.StringAt("__sls__")}
}

// Tag is the key of the state's result.
func (c Chunk) Tag() string { return c.Module + "_|-" + c.ID + "_|-" + c.Name + "_|-" + c.Function }

// FullName is the state function's name, such as "file.managed".
func (c Chunk) FullName() string { return c.Module + "." + c.Function }

// RunsStates reports whether it is a module.run, in either of its forms, of a function such as state.sls.
func (c Chunk) RunsStates() bool {
	isStateFunction := func(name string) bool { return strings.HasPrefix(name, "state.") }
	return c.Module == "module" && (isStateFunction(c.Name) || slices.ContainsFunc(value.Strings(c.Low.Keys()), isStateFunction))
}

// IsArgument reports whether a key of Low says what the state does, and not where it is written or when it runs.
func IsArgument(key string) bool {
	return !strings.HasPrefix(key, "__") && key != "state" && key != "fun" && key != "order" && key != "name_order"
}

// At returns where an argument is written, or else the state.
func (c Chunk) At(argument string) fault.Place { return c.Place.OnLine(c.Low.Line(argument)) }

// Chunks returns the states in the order in which they run, requisites aside.
func (h *High) Chunks() []Chunk {
	var chunks []Chunk
	for _, d := range h.declarations() {
		for _, low := range d.expand() {
			chunks = append(chunks, NewChunk(low, h.places[d.id]))
		}
	}
	sortChunks(chunks)
	return chunks
}

// expand gives one state, or one for each of `names`.
func (d declaration) expand() []*value.Dict {
	low := value.DictOf("state", d.module, "name", d.id)
	for _, key := range []string{"__sls__", "__env__", includedFrom} {
		if v, ok := d.body.Get(key); ok {
			low.Set(key, v)
		}
	}
	low.Set("__id__", d.id)
	var names []value.Value
	for _, arg := range d.arguments() {
		for key, v := range arg.All() {
			_, isText := v.(string)
			switch {
			case key == "names":
				names = append(names, value.OneOrMany(v)...)
			case key == "state":
			case key == "name" && !isText:
				low.Set(key, d.id)
			default:
				low.SetAtLine(key, v, arg.Line(key))
			}
		}
	}
	at := slices.IndexFunc(d.args.Items, func(item value.Value) bool { _, ok := item.(string); return ok })
	if at < 0 {
		return nil
	}
	lows := []*value.Dict{value.DeepCopy(low)}
	if len(names) > 0 {
		lows = expandNames(low, names)
	}
	for _, low := range lows {
		low.Set("fun", d.args.Items[at])
	}
	return lows
}

func expandNames(common *value.Dict, names []value.Value) []*value.Dict {
	var lows []*value.Dict
	// Nothing changes a requisite, and there may be as many of them as there are names.
	requisites := value.NewDict()
	for key, v := range common.All() {
		if name := value.Str(key); slices.Contains(Requisites, name) || reversed[name] != "" || name == "listen_in" {
			requisites.Set(key, v)
			common.Set(key, nil)
		}
	}
	seen := map[string]bool{}
	for _, entry := range names {
		if seen[value.Repr(entry)] {
			continue
		}
		seen[value.Repr(entry)] = true
		low := value.DeepCopy(common)
		low.Update(requisites)
		low.Set("name", entry)
		if own, ok := entry.(*value.Dict); ok && own.Len() > 0 {
			low.Set("name", own.Keys()[0])
			for _, arg := range value.OneOrMany(own.Values()[0]) {
				if arg, ok := arg.(*value.Dict); ok {
					low.Update(arg)
				}
			}
		}
		low.Set("name_order", len(lows)+1)
		lows = append(lows, low)
	}
	return lows
}

func sortChunks(chunks []Chunk) {
	// States without a number come after those with one, and `last` after them all.
	const gap, far = 100, 1000000
	unnumbered := int64(1)
	for _, c := range chunks {
		if n, ok := c.Low.At("order").(int64); ok && n >= unnumbered {
			unnumbered = n + gap
		}
	}
	for _, c := range chunks {
		order, written := c.Low.Get("order")
		switch order.(type) {
		case int64, float64:
		default:
			switch value.Str(order) {
			case "first":
				order = int64(0)
			case "last":
				order = unnumbered + far
			default:
				order = unnumbered
			}
		}
		if n, ok := c.Low.At("name_order").(int64); ok && written {
			c.Low.Delete("name_order")
			order = asFloat(order) + float64(n)/10000
		}
		if n, ok := order.(int64); ok && n < 0 {
			order = unnumbered + far + n
		} else if asFloat(order) < 0 {
			order = float64(unnumbered+far) + asFloat(order)
		}
		c.Low.Set("order", order)
	}
	sorting.Stable(chunks, func(a, b Chunk) int {
		if order := cmp.Compare(asFloat(a.Low.At("order")), asFloat(b.Low.At("order"))); order != 0 {
			return order
		}
		return cmp.Compare(a.Module+a.Name+a.Function, b.Module+b.Name+b.Function)
	})
}

func asFloat(number value.Value) float64 {
	if n, ok := number.(int64); ok {
		return float64(n)
	}
	f, _ := number.(float64)
	return f
}
