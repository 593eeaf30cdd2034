package python

import (
	"context"
	"iter"
	"slices"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

// An object stays in Python, and is used from a template that Python has asked Go's Jinja to render.
type object struct {
	ctx      context.Context
	runtime  *Runtime
	process  *process
	number   value.Value
	typeName string
}

// borrowed returns what lend in templates.py describes.
func (r *Runtime) borrowed(ctx context.Context, lent value.Value) value.Value {
	d := value.AsDict(lent)
	if !d.Has("number") {
		return d.At("value")
	}
	o := &object{ctx: ctx, runtime: r, process: r.process, number: d.At("number"), typeName: d.StringAt("type")}
	if !value.Truth(d.At("callable")) {
		return o
	}
	return jinja.Define("*args, **kwargs", func(c *jinja.Call) value.Value {
		result, _ := o.use("call", c.Extra())
		return result
	})
}

func (o *object) use(how string, args value.Args) (value.Value, bool) {
	arguments := value.DictOf("number", o.number, "how", how, "args", value.Tuple(args.Positional), "kwargs", args.Keywords.Copy())
	lent, err := o.process.ask(o.ctx, o.runtime, "use", arguments)
	if err != nil {
		jinja.Raise(err)
	}
	return o.runtime.borrowed(o.ctx, lent), lent != nil
}

func (o *object) TypeName() string { return o.typeName }

func (o *object) Repr() string {
	text, _ := o.use("text", value.Args{})
	return value.Str(text)
}

func (o *object) Attr(name string) (value.Value, bool) {
	if name == "" || name[0] == '_' { // As in the sandbox.
		return nil, false
	}
	return o.use("attribute", value.ArgsOf(name))
}

func (o *object) Item(key value.Value) (value.Value, bool) { return o.use("item", value.ArgsOf(key)) }

func (o *object) Iter() iter.Seq[value.Value] {
	items, _ := o.use("items", value.Args{})
	return slices.Values(value.OneOrMany(items))
}
