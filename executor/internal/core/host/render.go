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
	return &render.Renderer{Files: h.Files, Functions: h, Grains: grains, Pillar: pillar, Opts: h.Opts, Stages: h.Stages}, nil
}

// RenderText renders a template with an engine such as "jinja".
func (h *Host) RenderText(ctx context.Context, engine string, source render.Source) (string, error) {
	r, err := h.Renderer(ctx)
	if err != nil {
		return "", err
	}
	return r.Text(ctx, engine, source)
}

// RenderFile renders a file as a template, with vars added to what it sees.
func (h *Host) RenderFile(ctx context.Context, engine string, f *fileclient.File, vars *value.Dict) (string, error) {
	text, err := f.Text(ctx)
	if err != nil {
		return "", err
	}
	return h.RenderText(ctx, engine, render.Source{Text: text, Path: f.Ref.Path, LocalPath: f.CachePath(), Saltenv: h.Saltenv(f.Saltenv), Vars: vars})
}
