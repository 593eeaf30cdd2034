// Package render turns the text of an SLS file or a file template into data or
// text, through the pipeline of renderers that Salt would use. It touches only
// what the Files and Functions that it is given do, and what Jinja's filters read.
package render

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/saltjinja"
)

// Files reads the templates that another one imports.
type Files = saltjinja.Files

// Functions are what a template reaches through salt['x.y'].
type Functions = saltjinja.Functions

// StageFunc is a renderer that is given what the one before it made of a source, such as gpg.
type StageFunc func(ctx context.Context, data value.Value, src Source) (value.Value, error)

// Stage is a StageFunc that needs no source. It is the type of executor.Embedding's stages.
type Stage func(ctx context.Context, data value.Value) (value.Value, error)

// Func returns the stage as a StageFunc.
func (s Stage) Func() StageFunc {
	return func(ctx context.Context, data value.Value, _ Source) (value.Value, error) { return s(ctx, data) }
}

// Python has the renderers that are written in Python: py, and those of the tree and of python_path.
type Python interface {
	// Stage returns the named renderer, or nil. option is what follows its name in the shebang line.
	// builtIn says that there is one of this name already, which only the tree's own replaces.
	Stage(ctx context.Context, name, option string, builtIn bool) (StageFunc, error)
	// Template is `template: py`.
	Template(ctx context.Context, src Source) (string, error)
}

// Renderer renders for one host.
type Renderer struct {
	Files                Files
	Functions            Functions
	Grains, Pillar, Opts *value.Dict
	Stages               map[string]StageFunc
	Python               Python // May be nil.
	// Remember, if set, is given each text of data, and may answer with a copy of what parse has made of it before.
	Remember func(format, text string, parse func(string) (value.Value, error)) (value.Value, error)
	// Share, if set, is given the end of a pipeline that is the same for every host. It may answer
	// with what parse has made of that document before, which nobody may change then.
	Share func(ctx context.Context, document Document, parse func() (value.Value, error)) (value.Value, error)
}

// Document is a file once its templates have run, with all else that decides what data it is.
type Document struct {
	file, text, stages, lines string
}

// options are the settings that choose renderers.
type options struct {
	Pipeline  string   `setting:"renderer"`
	Allowed   []string `setting:"renderer_whitelist"`
	Forbidden []string `setting:"renderer_blacklist"`
}

// DefaultPipeline returns the renderers of an SLS that names none.
func (r *Renderer) DefaultPipeline() string { return bind.Settings[options](r.Opts).Pipeline }

// Source is one text to render.
type Source struct {
	Text      string
	Path      string // In the tree, such as nginx/init.sls. Empty for inline text.
	LocalPath string // Salt's tplpath.
	Saltenv   string
	// PathSaltenv is where Path is, if a URL has named another saltenv than the one that imports come from.
	PathSaltenv string
	SLS         string      // Empty for a file template, which in Salt has no sls, slspath or tpldir.
	Vars        *value.Dict // More variables: context, defaults, source and the like.
	Context     *value.Dict // Those of Vars that a state's defaults and context gave.
}

// Name is what messages call the source.
func (s Source) Name() string { return cmp.Or(s.Path, s.LocalPath, "<inline template>") }

func (s Source) place() fault.Place { return fault.Place{File: s.Name()} }

func (s Source) template(text string, inPipeline bool) saltjinja.Template {
	return saltjinja.Template{
		Name: s.Name(), Text: text, Path: s.Path, LocalPath: s.LocalPath, Saltenv: s.Saltenv, SLS: s.SLS, InPipeline: inPipeline, Vars: s.Vars,
	}
}

func (r *Renderer) globals() saltjinja.Globals {
	return saltjinja.Globals{Files: r.Files, Functions: r.Functions, Grains: r.Grains, Pillar: r.Pillar, Opts: r.Opts}
}

// Tolerate returns nil for a fault that Salt passes over, after a warning. It returns the fault under --strict and in a check.
func (r *Renderer) Tolerate(err error) error { return r.globals().Tolerate(err) }

// Text renders a file template with the named engine.
func (r *Renderer) Text(ctx context.Context, engine string, src Source) (string, error) {
	if engine == "py" && r.Python != nil {
		return r.Python.Template(ctx, src)
	}
	if engine != "jinja" {
		return "", unavailable(src, "template engine", engine, []string{"jinja", "py"})
	}
	// So file.recurse can take a folder that holds both templates and images.
	if !utf8.ValidString(src.Text) && saltjinja.LooksBinary(src.Text) {
		return src.Text, nil
	}
	out, err := r.globals().Render(ctx, src.template(src.Text, false))
	return out.Text, err
}

// Reference is a literal name that a template uses.
type Reference struct {
	Name string
	Line int
	// Optional marks an import that may be missing: "ignore missing", or one of a list.
	Optional bool
}

// Findings are what Check saw in a template.
type Findings struct {
	Imports   []Reference // Paths from the root of the tree.
	Functions []Reference
}

// Check parses a template and runs nothing. A file named *.sls is read by its
// shebang line, and any other as Jinja.
func (r *Renderer) Check(ctx context.Context, src Source) (found Findings, err error) {
	if strings.HasSuffix(src.Path, ".sls") || src.SLS != "" {
		stages, err := r.pipeline(ctx, src, r.DefaultPipeline(), "gpg")
		if err != nil {
			return found, err
		}
		if !slices.ContainsFunc(stages, func(s stage) bool { return s.name == "jinja" }) {
			if first := stages[0]; first.run == nil && decoders[first.name] != nil {
				_, err = r.decode(src, first.name, src.Text, nil)
			}
			return found, err
		}
	}
	imports, functions, err := r.globals().Inspect(src.template(src.Text, false))
	for _, imported := range imports {
		found.Imports = append(found.Imports, Reference(imported))
	}
	for _, function := range functions {
		found.Functions = append(found.Functions, Reference{Name: strings.Join(function.Path, "."), Line: function.Line})
	}
	return found, err
}
