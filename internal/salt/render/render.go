// Package render turns the text of an SLS file or a file template into data or
// text, through the pipeline of renderers that Salt would use.
package render

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/lang/value"
	"pinch/internal/salt/saltjinja"
)

// Files reads the templates that another one imports.
type Files = saltjinja.Files

// Functions are what a template reaches through salt['x.y'].
type Functions = saltjinja.Functions

// Stage is a renderer from data to data, such as gpg.
type Stage func(ctx context.Context, data value.Value) (value.Value, error)

// Renderer renders for one host.
type Renderer struct {
	Files                Files
	Functions            Functions
	Grains, Pillar, Opts *value.Dict
	Stages               map[string]Stage
}

// Source is one text to render.
type Source struct {
	Text      string
	Path      string // In the tree, such as nginx/init.sls. Empty for inline text.
	LocalPath string // Salt's tplpath.
	Saltenv   string
	SLS       string      // Empty for a file template, which in Salt has no sls, slspath or tpldir.
	Vars      *value.Dict // More variables: context, defaults, source and the like.
}

func (s Source) name() string { return cmp.Or(s.Path, s.LocalPath, "<inline template>") }

func (s Source) template(text string, inPipeline bool) saltjinja.Template {
	return saltjinja.Template{
		Name: s.name(), Text: text, Path: s.Path, LocalPath: s.LocalPath, Saltenv: s.Saltenv, SLS: s.SLS, InPipeline: inPipeline, Vars: s.Vars,
	}
}

func (r *Renderer) host() saltjinja.Host {
	return saltjinja.Host{Files: r.Files, Functions: r.Functions, Grains: r.Grains, Pillar: r.Pillar, Opts: r.Opts}
}

// Tolerate returns nil for a fault that Salt passes over, after a warning. It returns the fault under --strict and in a check.
func (r *Renderer) Tolerate(fault error) error { return r.host().Tolerate(fault) }

// Text renders a file template with the named engine.
func (r *Renderer) Text(ctx context.Context, engine string, src Source) (string, error) {
	if engine != "jinja" {
		return "", unavailable(src, "template engine", engine, []string{"jinja"})
	}
	// So file.recurse can take a folder that holds both templates and images.
	if !utf8.ValidString(src.Text) && saltjinja.LooksBinary(src.Text) {
		return src.Text, nil
	}
	out, err := r.host().Render(ctx, src.template(src.Text, false))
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
func (r *Renderer) Check(src Source) (found Findings, err error) {
	if strings.HasSuffix(src.Path, ".sls") || src.SLS != "" {
		names, err := r.pipeline(src, r.Opts.StringAt("renderer"), "gpg")
		if err != nil {
			return found, err
		}
		if !slices.Contains(names, "jinja") {
			if decoders[names[0]] != nil {
				_, err = decode(src, names[0], src.Text, nil)
			}
			return found, err
		}
	}
	imports, functions, err := r.host().Inspect(src.template(src.Text, false))
	for _, imported := range imports {
		found.Imports = append(found.Imports, Reference(imported))
	}
	for _, function := range functions {
		found.Functions = append(found.Functions, Reference{Name: strings.Join(function.Path, "."), Line: function.Line})
	}
	return found, err
}

// DataError is a fault in the YAML or JSON of a file.
type DataError struct {
	File    string
	Line    int // In the file's source, before Jinja.
	Format  string
	Message string
	Excerpt string // The lines around the fault, which may hold rendered secrets.
}

func (e *DataError) Error() string {
	return fmt.Sprintf("%s:%d: invalid %s: %s\n%s", e.File, e.Line, e.Format, e.Message, e.Excerpt)
}
