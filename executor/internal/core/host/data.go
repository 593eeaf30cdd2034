package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/system/grains"
	"pinch/internal/base/version"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/render"
	"pinch/internal/salt/yaml"
)

// Grains returns the host's grains. They are collected on first use.
func (h *Host) Grains() *value.Dict {
	if h.grains == nil {
		h.grains = grains.Collect(grains.Options{ID: h.ID, Version: version.Pinch()})
		static, err := h.StaticGrains()
		if err != nil {
			h.Logf(slog.LevelError, "the static grains are left out: %v", err)
		}
		h.grains.Update(static)
		h.grains.Update(h.Job.Grains)
		h.grains.Set("id", h.ID)
	}
	return h.grains
}

// Grain returns one grain as text, or "".
func (h *Host) Grain(name string) string { return h.Grains().StringAt(name) }

// CollectedGrains returns the grains if the job has used them, or else nil.
func (h *Host) CollectedGrains() *value.Dict { return h.grains }

// SetGrains replaces the grains. After nil they are collected again.
func (h *Host) SetGrains(d *value.Dict) { h.grains = d }

// StaticGrainsFile is where grains.setval keeps grains: beside the minion's
// config under `pinch call`, and in the work folder over SSH.
func (h *Host) StaticGrainsFile() string {
	if dir := h.Opts.StringAt("config_dir"); dir != "" && h.Opts.StringAt("__cli") == "salt-call" {
		return filepath.Join(dir, "grains")
	}
	return filepath.Join(h.WorkDir, "grains")
}

// StaticGrains reads StaticGrainsFile.
func (h *Host) StaticGrains() (*value.Dict, error) {
	text, err := os.ReadFile(h.StaticGrainsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(), nil
	} else if err != nil {
		return nil, err
	}
	data, err := yaml.Load(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.StaticGrainsFile(), err)
	}
	if d, ok := data.(*value.Dict); ok || data == nil {
		return d.Copy(), nil
	}
	return nil, fmt.Errorf("%s is not a mapping", h.StaticGrainsFile())
}

type pillar struct {
	data     *value.Dict
	override *value.Dict
}

// PillarError is a pillar that did not render. Nothing may be applied then.
type PillarError struct{ Problems []string }

func (e *PillarError) Error() string {
	text := "Pillar failed to render with the following messages:"
	for _, problem := range e.Problems {
		text += "\n" + problem
	}
	return text
}

// Pillar returns the host's pillar, which the controller renders on first use.
// It stays in memory and never reaches the disk.
func (h *Host) Pillar(ctx context.Context) (*value.Dict, error) {
	if h.pillar.data != nil {
		return h.pillar.data, nil
	}
	data, err := h.FreshPillar(ctx, h.Opts.StringAt("pillarenv"), h.pillar.override)
	h.pillar.data = data
	return data, err
}

// FreshPillar has the controller render a pillar, with override merged over it.
func (h *Host) FreshPillar(ctx context.Context, pillarenv string, override *value.Dict) (*value.Dict, error) {
	reply, err := h.Controller.Call(ctx, wire.CallPillar, value.ArgsOf(h.Grains(), h.Opts.At("saltenv"), pillarenv, override))
	if err != nil {
		return nil, err
	}
	if problems, failed := value.Items(reply); failed {
		return nil, &PillarError{value.Strings(problems)}
	}
	data, _ := reply.(*value.Dict)
	return data.Copy(), nil
}

// SetPillar replaces the pillar. After nil it is rendered again.
func (h *Host) SetPillar(d *value.Dict) { h.pillar.data = d }

// Scope changes opts and adds to the pillar until the returned function is called.
func (h *Host) Scope(opts, pillarOverride *value.Dict) (restore func()) {
	oldOpts, oldPillar := h.Opts, h.pillar
	h.Opts = h.Opts.Copy()
	h.Opts.Update(opts)
	if pillarOverride.Len() > 0 {
		h.pillar = pillar{override: pillarOverride}
	} else if opts.Has("pillarenv") || opts.Has("saltenv") {
		h.pillar.data = nil
	}
	return func() { h.Opts, h.pillar = oldOpts, oldPillar }
}

// Renderer returns a renderer with this host's data, files and functions.
func (h *Host) Renderer(ctx context.Context) (*render.Renderer, error) {
	pillar, err := h.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	return &render.Renderer{Files: h.Files, Functions: h, Grains: h.Grains(), Pillar: pillar, Opts: h.Opts, Stages: h.Stages}, nil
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
