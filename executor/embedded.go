package executor

import (
	"context"
	"log/slog"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/render"
)

// Embedding is how the controller's own templates, pillar and rosters, get to call functions.
//
// Deprecated: Use NewSession, which can also call and apply.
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
//
// Deprecated: Use Session.Renderer.
func (e Embedding) Renderer() *render.Renderer {
	stages := map[string]render.StageFunc{}
	for name, stage := range e.Stages {
		stages[name] = stage.Func()
	}
	r, _ := NewSession(SessionOptions{ // The pillar is given, and nothing can interrupt the grains.
		ID: e.ID, Grains: e.Grains, Pillar: e.Pillar, Opts: e.Opts, Role: RoleController,
		Files: e.Files, Saltenvs: e.Saltenvs, WorkDir: e.WorkDir, Log: e.Log, Stages: stages,
	}).Renderer(context.Background())
	return r
}
