package executor

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"pinch/executor/internal/module"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/render"
)

// Embedding is how the controller's own templates, pillar and rosters, get to call functions.
type Embedding struct {
	// ID, Grains and Pillar are what the functions take for the host's. Without
	// Grains they see this machine's.
	ID             string
	Grains, Pillar *value.Dict
	Opts           *value.Dict
	// Files serves salt:// to the functions, which cache what they fetch in WorkDir.
	Files    wire.Controller
	Saltenvs []string
	WorkDir  string
	Log      *slog.Logger
	// Stages are the renderers that only the controller has.
	Stages map[string]render.Stage
}

// Renderer returns a renderer whose functions run in this process. It is not safe for concurrent use.
func (e Embedding) Renderer() *render.Renderer {
	h := newHost(wire.Job{ID: e.ID, Opts: e.Opts, Saltenvs: e.Saltenvs, LogLevel: slog.LevelDebug}, e.Files, e.WorkDir)
	h.Report = func(event wire.Event, _ bool) {
		if event.Log != nil {
			e.Log.Log(context.Background(), event.Log.Level, event.Log.Text)
		}
	}
	h.Strict = value.Truth(e.Opts.At("strict"))
	h.SetGrains(e.Grains)
	h.SetPillar(e.Pillar.Copy())
	h.Stages = e.Stages
	h.Embed()
	return &render.Renderer{Files: h.Files, Functions: h, Grains: h.Grains(), Pillar: e.Pillar.Copy(), Opts: h.Opts, Stages: e.Stages}
}

// FunctionNames lists the execution functions.
func FunctionNames() []string { return slices.Sorted(maps.Keys(module.Functions())) }
