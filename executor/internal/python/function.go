package python

import (
	"context"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// A callable is a function of a plug-in. It implements host.Foreign.
type callable struct {
	runtime *Runtime
	plugin  wire.Plugin
	name    string
	// description has its signature, its docstring and where it is written.
	description *value.Dict
}

func (r *Runtime) describe(ctx context.Context, p wire.Plugin, name string) (*callable, error) {
	c := &callable{runtime: r, plugin: p, name: name, description: value.DictOf("varargs", "args", "kwargs", "kwargs")}
	if r.host.Role == role.Check {
		return c, nil
	}
	description, err := r.askOf(ctx, p, "describe", "name", name)
	if err != nil {
		return nil, err
	}
	c.description = value.AsDict(description)
	return c, nil
}

func (c *callable) place() fault.Place {
	if !inTree(c.plugin) {
		return fault.Place{}
	}
	if line, known := c.description.At("line").(int64); known {
		return fault.Place{File: c.description.StringAt("file"), Line: int(line)}
	}
	return fault.Place{File: c.plugin.Origin}
}

func (c *callable) names(key string) []string {
	return value.Strings(value.OneOrMany(c.description.At(key)))
}

func (c *callable) declares(argument string) bool {
	return slices.Contains(c.names("args"), argument) || slices.Contains(c.names("keyword_only"), argument)
}

func (c *callable) takes(argument string) bool {
	return c.declares(argument) || c.description.At("kwargs") != nil
}

func (c *callable) Doc() string { return strings.TrimSpace(c.description.StringAt("doc")) }

func (c *callable) Argspec() *value.Dict {
	spec := value.DictOf("args", c.names("args"), "defaults", nil, "varargs", nil, "kwargs", nil)
	if defaults := c.description.At("defaults"); value.Truth(defaults) {
		spec.Set("defaults", defaults)
	}
	for _, rest := range []string{"varargs", "kwargs"} {
		if c.description.At(rest) != nil {
			spec.Set(rest, true)
		}
	}
	return spec
}

// ask runs the function through an operation. Python may have done anything, so a new epoch starts.
func (c *callable) ask(ctx context.Context, operation string, arguments ...value.Value) (value.Value, error) {
	defer c.runtime.host.MachineMayHaveChanged()
	answer, err := c.runtime.askOf(ctx, c.plugin, operation, append(arguments, "name", c.name)...)
	if err != nil {
		return nil, placed(err, c.place())
	}
	return answer, nil
}

func (c *callable) call(ctx context.Context, args value.Args) (*host.Outcome, error) {
	answer, err := c.ask(ctx, "call", "args", value.Tuple(args.Positional), "kwargs", args.Keywords.Copy())
	if err != nil {
		return nil, err
	}
	d := value.AsDict(answer)
	takeChanges(args, d.DictAt("changed"))
	outcome := &host.Outcome{Value: d.At("value"), Outputter: d.StringAt("outputter")}
	if retcode, isNumber := d.At("retcode").(int64); isNumber && retcode == retcode&0xff {
		outcome.Retcode = int(retcode)
	} else if value.Truth(d.At("retcode")) {
		outcome.Retcode = 1
	}
	return outcome, nil
}

// takeChanges does to the lists and dicts among the arguments what Python has done to its copies.
func takeChanges(args value.Args, changed *value.Dict) {
	for key, now := range changed.All() {
		given := args.Keywords.At(key)
		if i, isPosition := key.(int64); isPosition && int(i) < len(args.Positional) {
			given = args.Positional[i]
		}
		switch given := given.(type) {
		case *value.List:
			given.Items, _ = value.Items(now)
		case *value.Dict:
			given.Clear()
			given.Update(value.AsDict(now))
		}
	}
}

// function declares an execution function. Python binds its arguments.
type function struct {
	Args     []value.Value `arg:"*args"`
	Keywords *value.Dict   `arg:"**kwargs"`
	target   *callable
}

// Function implements host.Python.
func (r *Runtime) Function(ctx context.Context, name string) (host.Function, error) {
	target, err := r.findAndKeep(ctx, wire.PluginModules, name)
	if target == nil {
		return nil, err
	}
	return function{target: target}, nil
}

func (r *Runtime) findAndKeep(ctx context.Context, kind, name string) (*callable, error) {
	found, err := r.find(ctx, kind, name, r.isBuiltIn(kind, name))
	if found != nil {
		put(&r.found, [2]string{kind, name}, found)
	}
	return found, err
}

func (f function) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return f.target.call(ctx, value.Args{Positional: f.Args, Keywords: f.Keywords})
}

// Signature implements bind.Foreign.
func (f function) Signature() *bind.Signature {
	c := f.target
	names := c.names("args")
	for _, rest := range c.names("varargs") {
		names = append(names, "*"+rest)
	}
	names = append(names, c.names("keyword_only")...)
	for _, rest := range c.names("kwargs") {
		names = append(names, "**"+rest)
	}
	return bind.Named(names)
}

// JinjaAdditions implements host.Python.
func (r *Runtime) JinjaAdditions() (all []string) {
	for _, p := range r.host.Job.Python.Plugins {
		all = append(all, p.Jinja...)
	}
	return all
}

// CallJinjaAddition implements host.Python.
func (r *Runtime) CallJinjaAddition(ctx context.Context, addition string, args value.Args) (value.Value, error) {
	plugins := r.host.Job.Python.Plugins
	p := plugins[slices.IndexFunc(plugins, func(p wire.Plugin) bool { return slices.Contains(p.Jinja, addition) })]
	defer r.host.MachineMayHaveChanged()
	answer, err := r.askOf(ctx, p, "jinja", "addition", addition, "args", value.Tuple(args.Positional), "kwargs", args.Keywords.Copy())
	if err != nil {
		return nil, placed(err, fault.Place{File: p.Origin})
	}
	takeChanges(args, value.AsDict(answer).DictAt("changed"))
	return value.AsDict(answer).At("value"), nil
}
