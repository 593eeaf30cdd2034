package python

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/render"
)

// Stage implements render.Python.
func (r *Runtime) Stage(ctx context.Context, name, option string, builtIn bool) (render.StageFunc, error) {
	target, err := r.find(ctx, wire.PluginRenderers, name+".render", builtIn || name == "py")
	switch {
	case target != nil:
		return func(ctx context.Context, data value.Value, src render.Source) (value.Value, error) {
			// One of Salt's, such as mako, may run the text as Python.
			if err := r.mayRun(src); err != nil && !inTree(target.plugin) {
				return nil, err
			}
			keywords := keywordsFor(src, option)
			keywords.Set("tmplpath", cmp.Or(src.LocalPath, ":string:"))
			return target.ask(ctx, "render", "data", data, "saltenv", src.Saltenv, "sls", src.SLS, "kwargs", keywords)
		}, nil
	case isBroken(err):
		return nil, err
	case name == "py":
		// As in Salt, it runs the file itself, whatever stands before it in the pipeline.
		return func(ctx context.Context, _ value.Value, src render.Source) (value.Value, error) {
			return r.runText(ctx, src, keywordsFor(src, option))
		}, nil
	case builtIn:
		return nil, nil
	}
	return nil, err
}

func keywordsFor(src render.Source, option string) *value.Dict {
	keywords := src.Vars.Copy()
	keywords.Delete("saltenv")
	keywords.Delete("sls")
	if option != "" {
		keywords.Set("argline", option)
	}
	return keywords
}

// Template implements render.Python.
func (r *Runtime) Template(ctx context.Context, src render.Source) (string, error) {
	variables := src.Vars.Copy()
	variables.Set("context", src.Context.Copy())
	rendered, err := r.runText(ctx, src, variables)
	switch text := rendered.(type) {
	case string:
		return text, nil
	case value.Bytes:
		return string(text), nil
	}
	return "", cmp.Or[error](err, fault.Place{File: src.Name()}.Errorf("run() must return text, not %s", value.TypeName(rendered)))
}

func (r *Runtime) runText(ctx context.Context, src render.Source, variables *value.Dict) (value.Value, error) {
	err := r.mayRun(src)
	if err == nil {
		err = r.start(ctx, wire.Plugin{Origin: src.Name()})
	}
	if err != nil {
		return nil, fault.Of(err).At(fault.Place{File: src.Name()})
	}
	defer r.host.MachineMayHaveChanged()
	variables.Update(value.DictOf("saltenv", src.Saltenv, "sls", src.SLS))
	rendered, err := r.ask(ctx, "run", "text", src.Text, "path", src.LocalPath, "origin", src.Name(), "variables", variables)
	if err != nil {
		return nil, placed(err, fault.Place{File: src.Name()})
	}
	return rendered, nil
}

// mayRun keeps a target from choosing what the controller runs, by its grains or by the pillarenv that it asks for.
func (r *Runtime) mayRun(src render.Source) error {
	switch saltenv := cmp.Or(src.PathSaltenv, src.Saltenv); {
	case r.host.Role != role.Controller:
		return nil
	case src.Path == "":
		return errors.New("the controller runs Python only from a file in file_roots or pillar_roots")
	case r.Trusts == nil || !r.Trusts(saltenv):
		return fmt.Errorf("the controller runs no Python from the environment '%s', which neither the command nor the configuration names", saltenv)
	}
	return nil
}

// renderBuiltIn runs one of Go's renderers for salt.loader.render.
func (r *Runtime) renderBuiltIn(ctx context.Context, a *value.Dict) (value.Value, error) {
	renderer, err := r.host.Renderer(ctx)
	if err != nil {
		return nil, err
	}
	src := render.Source{
		Text: a.StringAt("data"), LocalPath: a.StringAt("path"), Saltenv: a.StringAt("saltenv"), SLS: a.StringAt("sls"), Vars: value.NewDict(),
	}
	for name, lent := range a.DictAt("variables").All() {
		src.Vars.Set(name, r.borrowed(ctx, lent))
	}
	if src.Saltenv == "" {
		renderer.Files = folder(filepath.Dir(src.LocalPath))
	}
	return renderer.BuiltIn(ctx, a.StringAt("name"), a.At("data"), src)
}

// A folder is where a template without a saltenv imports from.
type folder string

func (f folder) ReadTemplate(_ context.Context, _, path string) (string, error) {
	text, err := os.ReadFile(filepath.Join(string(f), path))
	return string(text), err
}
