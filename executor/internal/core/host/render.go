package host

import (
	"context"

	"pinch/executor/internal/core/fileclient"
	"pinch/internal/lang/value"
	"pinch/internal/salt/render"
)

// Renderer returns a renderer with this host's data, files and functions.
func (h *Host) Renderer(ctx context.Context) (*render.Renderer, error) {
	pillar, err := h.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	grains, err := h.Grains(ctx)
	if err != nil {
		return nil, err
	}
	return &render.Renderer{Files: h.Files, Functions: h, Grains: grains, Pillar: pillar, Opts: h.Opts, Stages: h.Stages, Python: h.Python}, nil
}

// RenderText renders a template with an engine such as "jinja".
func (h *Host) RenderText(ctx context.Context, engine string, source render.Source) (string, error) {
	r, err := h.Renderer(ctx)
	if err != nil {
		return "", err
	}
	return r.Text(ctx, engine, source)
}

// Variables are what a file template sees beside the host's data. Context is those that the user gave, which All holds too.
type Variables struct{ All, Context *value.Dict }

// GivenVariables lays context over defaults. A template may change what it is given, so they are copied.
func GivenVariables(defaults, context *value.Dict) Variables {
	given := value.DeepCopy(defaults.Copy())
	given.Update(value.DeepCopy(context))
	return Variables{All: given, Context: given}
}

// RenderFile renders a file as a template.
func (h *Host) RenderFile(ctx context.Context, engine string, f *fileclient.File, vars Variables) (string, error) {
	text, err := f.Text(ctx)
	if err != nil {
		return "", err
	}
	return h.RenderText(ctx, engine, render.Source{
		Text: text, Path: f.Ref.Path, PathSaltenv: f.Ref.Saltenv, LocalPath: f.CachePath(), Saltenv: h.Saltenv(f.Saltenv),
		Vars: vars.All, Context: vars.Context,
	})
}
