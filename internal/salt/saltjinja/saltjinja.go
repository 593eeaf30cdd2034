// Package saltjinja is what Salt adds to Jinja: its tags, filters, tests and
// variables, and its way of finding imported files. Some filters read this
// machine's files and ask DNS, unless a Policy forbids that.
package saltjinja

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"strings"
	"sync"

	"pinch/internal/base/fault"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// Value is a Python value.
type Value = value.Value

// Files reads the templates that another one imports.
type Files interface {
	// ReadTemplate returns an error that wraps fs.ErrNotExist when there is no such file.
	ReadTemplate(ctx context.Context, saltenv, path string) (string, error)
}

// Functions are what a template reaches through salt['x.y'].
type Functions interface {
	Has(ctx context.Context, name string) bool
	// Call explains in its error why an unknown function is not there.
	Call(ctx context.Context, name string, args value.Args) (value.Value, error)
}

// Policy is Functions that also decide what a template may get away with, and what it may look at.
// Without one, no fault is tolerated and the machine is open.
type Policy interface {
	// Tolerate returns nil for a fault that Salt passes over, if it would rather warn of it.
	Tolerate(err error) error
	// Reach returns an error if the named thing must not look at the machine or its network.
	Reach(what string) error
}

// Tolerate asks the Policy.
func (g Globals) Tolerate(err error) error {
	if policy, ok := g.Functions.(Policy); ok {
		return policy.Tolerate(err)
	}
	return err
}

// Globals are what templates know of the machine that they are rendered for. Any field may be nil.
type Globals struct {
	Files                Files
	Functions            Functions
	Grains, Pillar, Opts *value.Dict
}

// Template is one text to render.
type Template struct {
	Name         string // For messages.
	Text         string
	Path         string // In the tree.
	LocalPath    string
	Saltenv, SLS string
	// InPipeline is set for an SLS or top file, which has tpldir and its kin even without an SLS name.
	InPipeline bool
	Vars       *value.Dict
}

var language = sync.OnceValue(newLanguage)

func newLanguage() *jinja.Language {
	l := jinja.NewLanguage()
	l.PrintDictsPlainly = true
	l.Tags = map[string]jinja.Tag{"profile": {Kind: jinja.LabelTag, End: "endprofile"}}
	for _, format := range []string{"yaml", "json", "text"} {
		l.Tags["import_"+format] = jinja.Tag{Kind: jinja.ImportTag, Filter: "load_" + format}
		l.Tags["load_"+format] = jinja.Tag{Kind: jinja.CaptureTag, Filter: "load_" + format, End: "endload"}
	}
	for _, filters := range []jinja.Funcs{
		serializerFilters(), textFilters(), hashFilters(), listFilters(), iteratorFilters(), dictFilters(), networkFilters(), systemFilters(),
	} {
		maps.Copy(l.Filters, filters)
	}
	l.Tests["list"] = l.Filters["is_list"]
	l.Tests["match"] = jinja.Define("txt, rgx, ignorecase=False, multiline=False", func(c *jinja.Call) Value {
		return jinja.Must(regex(c, 2).Match(c.Text(0))) != nil
	})
	maps.Copy(l.Globals, globals())
	return l
}

// MaxNestedRenders bounds templates that render others through a function, such as slsutil.renderer.
const MaxNestedRenders = 20

type depthKey struct{}

// Render renders a template. Its error is a fault of the kind Template, unless the options are at fault.
func (g Globals) Render(ctx context.Context, t Template) (jinja.Output, error) {
	depth, _ := ctx.Value(depthKey{}).(int)
	if depth >= MaxNestedRenders {
		return jinja.Output{}, fault.Place{File: t.Name}.Errorf("templates render each other deeper than the limit of %d", MaxNestedRenders)
	}
	ctx = context.WithValue(ctx, depthKey{}, depth+1)
	t.Saltenv = cmp.Or(t.Saltenv, "base")
	vars := g.variables(ctx, t)
	opts := bind.Settings[options](g.Opts)
	file, syntax, err := g.prepare(t, opts, value.Truth(vars["sls"]))
	if err != nil {
		return jinja.Output{}, err
	}
	folder, ok := vars["tpldir"].(string)
	if !ok {
		folder = path.Dir(t.Path)
	}
	l := &loader{ctx, g.Files, t.Saltenv, folder}
	env := jinja.Environment{
		Language: g.language(), Syntax: syntax, Loader: l.load, Vars: vars, AllowUndefined: opts.AllowUndefined,
		PrintLinesAsYAML: t.InPipeline,
	}
	out, err := env.Render(context.WithValue(ctx, functionsKey{}, g.Functions), file)
	// Jinja drops one final newline, and Salt adds one back whatever came of it.
	if plain, endsLine := strings.CutSuffix(t.Text, "\n"); err == nil && endsLine {
		if out.Text == plain {
			out.Text = t.Text // A large file without Jinja is not copied for each host.
		} else {
			out.Text += "\n"
		}
	}
	return out, err
}

func (g Globals) variables(ctx context.Context, t Template) map[string]Value {
	opts := g.Opts.Copy()
	opts.Update(value.DictOf("grains", g.Grains, "pillar", g.Pillar))
	vars := map[string]Value{
		"salt": &library{ctx: ctx, functions: g.Functions}, "saltenv": t.Saltenv,
		"grains": value.From(g.Grains), "pillar": value.From(g.Pillar), "opts": opts,
	}
	if t.InPipeline {
		vars["proxy"] = value.NewDict()
	}
	file := ""
	if t.InPipeline || t.SLS != "" {
		vars["sls"], file = t.SLS, cmp.Or(t.LocalPath, t.Path, ":string:")
	}
	for name, v := range t.Vars.All() {
		vars[value.Str(name)] = v
	}
	if sls, ok := vars["sls"].(string); ok {
		addPaths(vars, sls, file, t.Vars)
	}
	return vars
}

// addPaths sets the variables that follow from the SLS name. slspath and its kin stay where the caller has given them.
func addPaths(vars map[string]Value, sls, localPath string, given *value.Dict) {
	folder := strings.ReplaceAll(strings.TrimRight(sls, "."), ".", "/")
	if file := localPath; file != "" {
		switch {
		case sls == "":
			file = path.Base(file)
		case strings.HasSuffix(file, folder+".sls"):
			file = folder + ".sls"
		case strings.HasSuffix(file, folder+"/init.sls"):
			file = folder + "/init.sls"
		}
		folder = folderOf(file)
		vars["tplpath"] = localPath
		maps.Copy(vars, locationOf(file, folder))
	}
	for name, separator := range map[string]string{"slspath": "/", "slsdotpath": ".", "slscolonpath": ":", "sls_path": "_"} {
		if !given.Has(name) {
			vars[name] = strings.ReplaceAll(folder, "/", separator)
		}
	}
}

func folderOf(file string) string {
	folder, _ := path.Split(file)
	return strings.TrimRight(folder, "/")
}

func locationOf(file, folder string) map[string]Value {
	return map[string]Value{"tplfile": file, "tpldir": cmp.Or(folder, "."), "tpldot": strings.ReplaceAll(folder, "/", ".")}
}

type loader struct {
	ctx     context.Context
	files   Files
	saltenv string
	// As in Salt, this is the folder of the file that was last looked up by its full name, not that of the importer.
	folder string
}

type notFound string

func (n notFound) Error() string { return string(n) }
func (notFound) Unwrap() error   { return fs.ErrNotExist }

func isRelative(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return first == "." || first == ".."
}

func resolve(folder, name string) string {
	if isRelative(name) {
		return path.Join(folder, name)
	}
	return path.Clean(name)
}

func (l *loader) load(name string) (jinja.File, error) {
	file := jinja.File{Name: resolve(l.folder, name)}
	if !fs.ValidPath(file.Name) || l.files == nil {
		return file, notFound("template '" + name + "' not found: it is outside the tree")
	}
	if !isRelative(name) {
		l.folder = folderOf(name)
	}
	file.Globals = locationOf(name, l.folder)
	var err error
	if file.Text, err = l.files.ReadTemplate(l.ctx, l.saltenv, file.Name); errors.Is(err, fs.ErrNotExist) {
		err = notFound("template '" + file.Name + "' not found in saltenv '" + l.saltenv + "'" + rootHint(name))
	}
	return file, err
}

// rootHint is for a bare name, which its author may have taken to start in the template's own folder.
func rootHint(name string) string {
	if strings.Contains(name, "/") {
		return ""
	}
	return "; a path starts at the root of the tree, unless it starts with ./"
}

// Inspect parses a template and runs nothing. It returns the literal imports,
// as paths in the tree, and the execution functions that are named.
func (g Globals) Inspect(t Template) (imports []jinja.Import, functions []jinja.Lookup, err error) {
	file, syntax, err := g.prepare(t, bind.Settings[options](g.Opts), t.SLS != "")
	if err != nil {
		return nil, nil, err
	}
	outline, err := (&jinja.Environment{Language: g.language(), Syntax: syntax}).Inspect(file)
	for i, imported := range outline.Imports {
		outline.Imports[i].Name = resolve(path.Dir(t.Path), imported.Name)
	}
	for _, lookup := range outline.Lookups {
		if parts := strings.Split(strings.Join(lookup.Path, "."), "."); len(parts) >= 3 && parts[0] == "salt" {
			functions = append(functions, jinja.Lookup{Path: parts[1:3], Line: lookup.Line})
		}
	}
	return outline.Imports, functions, err
}
