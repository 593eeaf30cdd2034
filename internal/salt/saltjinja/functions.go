package saltjinja

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

type functionsKey struct{}

// library is the variable salt or, with a module, salt.module.
type library struct {
	ctx       context.Context
	functions Functions
	module    string
}

func (*library) TypeName() string { return "LazyLoader" }
func (*library) Repr() string     { return "<LazyLoader>" }

func (l *library) fullName(key Value) string {
	if l.module == "" {
		return value.Str(key)
	}
	return l.module + "." + value.Str(key)
}

func (l *library) Item(key Value) (Value, bool) {
	name := l.fullName(key)
	if l.functions == nil || !l.functions.Has(l.ctx, name) {
		return nil, false
	}
	return jinja.Define("*args, **kwargs", func(c *jinja.Call) Value { return callFunction(c, name, c.Extra()) }), true
}

func (l *library) Attr(name string) (Value, bool) {
	switch {
	case l.module != "", name == "", strings.Contains(name, "."), strings.HasPrefix(name, "_"):
		return nil, false
	case name == "keys":
		// Trees write 'x.y' in salt.keys(), which salt itself can answer.
		return jinja.Define("", func(*jinja.Call) Value { return l }), true
	case name == "get":
		return jinja.Define("key, default=None", func(c *jinja.Call) Value {
			if fn, ok := l.Item(c.Args[0]); ok {
				return fn
			}
			return c.Args[1]
		}), true
	}
	return &library{l.ctx, l.functions, name}, true
}

// WhyMissing calls the function that is not there, since that is what words the reason.
func (l *library) WhyMissing(key Value) error {
	name := l.fullName(key)
	if l.functions != nil && !l.functions.Has(l.ctx, name) {
		if _, err := l.functions.Call(l.ctx, name, value.Args{}); err != nil {
			return err
		}
	}
	return fmt.Errorf("'%s' is not available", name)
}

func callFunction(c *jinja.Call, name string, args value.Args) Value {
	functions, ok := c.Context().Value(functionsKey{}).(Functions)
	if !ok {
		jinja.Fail("'%s' is not available", name)
	}
	result, err := functions.Call(c.Context(), name, plainArgs(c, args))
	return resultOf(name, result, err)
}

func resultOf(name string, result Value, err error) Value {
	if errors.Is(err, fault.NeedsHost) && fault.Of(err).Subject == name {
		jinja.Raise(err) // It names the function already.
	}
	if err != nil {
		jinja.Fail("%s: %w", name, err)
	}
	return value.From(result)
}

func plainArgs(c *jinja.Call, args value.Args) value.Args {
	converted := value.Args{Positional: make([]Value, len(args.Positional))}
	for i, v := range args.Positional {
		converted.Positional[i] = plain(c, v)
	}
	if args.Keywords.Len() > 0 {
		converted.Keywords = value.NewDict()
	}
	for key, v := range args.Keywords.All() {
		converted.Keywords.Set(key, plain(c, v))
	}
	return converted
}

// plain turns Jinja's own strings and sequences into those that a function knows.
// Lists and dicts go as they are, since some functions change them in place.
func plain(c *jinja.Call, v Value) Value {
	if text, ok := jinja.Text(v); ok {
		return text
	}
	if _, ok := v.(value.Iterable); ok && !jinja.IsUndefined(v) {
		return &value.List{Items: c.ItemsOf(v)}
	}
	return v
}

func globals() map[string]Value {
	return map[string]Value{
		"raise": jinja.Define("msg", func(c *jinja.Call) Value { return jinja.Fail("TemplateError: %s", c.Str(0)) }),
		"odict": jinja.Define("*args, **kwargs", func(c *jinja.Call) Value { return c.UpdateDict(&value.Dict{Ordered: true}) }),
		"show_full_context": jinja.Define("", func(c *jinja.Call) Value {
			all := c.Variables()
			for name, v := range all.All() {
				if _, ok := v.(value.Object); ok {
					all.Set(name, value.Repr(v))
				}
			}
			return all
		}),
		"ifelse": jinja.Define("*args, **kwargs", ifElse),
	}
}

// ifElse takes pairs of a target expression and a value, and then a default.
func ifElse(c *jinja.Call) Value {
	if len(c.Rest)%2 == 0 {
		jinja.Fail("The ifelse function must have an odd number of arguments!")
	}
	const fallback = "no_target_matched"
	last, table := len(c.Rest)-1, value.NewDict()
	if last == 0 {
		return c.Rest[0]
	}
	for pair := range slices.Chunk(c.Rest[:last], 2) {
		if pair[0] == true {
			table.Set("*", pair[1])
		} else if pair[0] != false {
			table.Set(jinja.Hashable(plain(c, pair[0])), pair[1])
		}
	}
	table.Set(fallback, c.Rest[last])
	return callFunction(c, "match.filter_by", value.Args{Positional: []Value{table}, Keywords: c.Keywords}.With("default", fallback))
}

func bigOf(v Value) *big.Int {
	if n, ok := v.(*big.Int); ok {
		return n
	}
	n, _ := v.(int64)
	return big.NewInt(n)
}
