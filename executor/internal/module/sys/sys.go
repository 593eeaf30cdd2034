// Package sys tells which functions and states there are, how they are called, and which Salt they follow.
// It touches nothing.
package sys

import (
	"compress/gzip"
	"context"
	_ "embed" // For packedDocs.
	"io"
	"maps"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// packedDocs holds the comments of the declarations; `make generate` writes it.
// Each entry starts with a line "## KIND NAME", where KIND is function or state.
//
//go:embed docs.txt.gz
var packedDocs string

// Functions are the sys and salt_version functions.
var Functions = host.Functions{
	"sys.doc":                  doc{subject: subject{kind: "function"}},
	"sys.state_doc":            doc{subject: subject{kind: "state"}},
	"sys.list_functions":       listFunctions{subject: subject{kind: "function"}},
	"sys.list_state_functions": listFunctions{subject: subject{kind: "state"}},
	"sys.list_modules":         listModules{subject: subject{kind: "function"}},
	"sys.list_state_modules":   listModules{subject: subject{kind: "state"}},
	"sys.argspec":              argspec{subject{kind: "function"}},
	"sys.state_argspec":        argspec{subject{kind: "state"}},
	"sys.list_renderers":       listRenderers{},
	"sys.reload_modules":       reloadModules{},

	"salt_version.get_release_number": releaseNumber{},
	"salt_version.equal":              compareRelease{want: 0},
	"salt_version.greater_than":       compareRelease{want: 1},
	"salt_version.less_than":          compareRelease{want: -1},
}

type subject struct {
	Names []string `arg:"*args"` // Modules, functions or globs of them; all when there are none.
	kind  string
}

func (s subject) declarations(h *host.Host) map[string]any {
	found := map[string]any{}
	add := func(name string, declaration any) {
		if len(s.Names) == 0 || slices.ContainsFunc(s.Names, func(glob string) bool {
			return fnmatch.Match(glob, name) || fnmatch.Match(strings.TrimSuffix(glob, ".")+".*", name)
		}) {
			found[name] = declaration
		}
	}
	if s.kind == "state" {
		for name, declaration := range h.States {
			add(name, declaration)
		}
		return found
	}
	for name, declaration := range h.Functions {
		add(name, declaration)
	}
	return found
}

// doc returns the documentation of functions or, for sys.state_doc, of states.
type doc struct{ subject }

func (f doc) Run(_ context.Context, h *host.Host) (value.Value, error) {
	r, err := gzip.NewReader(strings.NewReader(packedDocs))
	if err != nil {
		return nil, err
	}
	unpacked, err := io.ReadAll(r)
	docs, texts := string(unpacked), map[string]string{}
	for name := range f.declarations(h) {
		_, text, _ := strings.Cut(docs, "## "+f.kind+" "+name+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
		texts[name] = strings.TrimSpace(text)
	}
	return texts, err
}

// listFunctions lists functions or, for sys.list_state_functions, states.
type listFunctions struct {
	host.Pure
	subject
}

func (f listFunctions) Run(_ context.Context, h *host.Host) (value.Value, error) {
	return slices.Sorted(maps.Keys(f.declarations(h))), nil
}

// listModules lists the modules that have functions or, for sys.list_state_modules, states.
type listModules struct {
	host.Pure
	subject
}

func (f listModules) Run(_ context.Context, h *host.Host) (value.Value, error) {
	modules := map[string]bool{}
	for name := range f.declarations(h) {
		module, _, _ := strings.Cut(name, ".")
		modules[module] = true
	}
	return slices.Sorted(maps.Keys(modules)), nil
}

// argspec returns the arguments of functions or, for sys.state_argspec, of states.
type argspec struct{ subject }

func (f argspec) Run(_ context.Context, h *host.Host) (value.Value, error) {
	specs := map[string]*value.Dict{}
	for name, declaration := range f.declarations(h) {
		args, defaults := value.NewList(), value.NewList()
		spec := value.DictOf("args", args, "defaults", defaults, "varargs", nil, "kwargs", nil)
		for _, p := range bind.Of(declaration).Params {
			switch p.Kind {
			case bind.RestPositional:
				spec.Set("varargs", true)
			case bind.RestKeywords:
				spec.Set("kwargs", true)
			case bind.Plain, bind.NoEffect:
				args.Append(p.Name)
				if !p.Required {
					defaults.Append(p.DefaultValue())
				}
			}
		}
		if len(defaults.Items) == 0 {
			spec.Set("defaults", nil)
		}
		specs[name] = spec
	}
	return specs, nil
}

// listRenderers lists the renderers.
type listRenderers struct{}

func (listRenderers) Run(context.Context, *host.Host) (value.Value, error) {
	return []string{"gpg", "jinja", "json", "yaml"}, nil
}

// reloadModules returns True: all functions are built in, so there is nothing to reload.
type reloadModules struct{}

func (reloadModules) Run(context.Context, *host.Host) (value.Value, error) { return true, nil }
