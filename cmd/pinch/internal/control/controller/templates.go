package controller

import (
	"context"
	"path/filepath"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/executor"
	"pinch/fileserver"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/render"
	"pinch/roster"
	"pinch/wrappers"
)

// session returns one for the controller's own templates, whose functions run here.
func (c *Controller) session(id string, grains, pillar *value.Dict, files *fileserver.Server, cache string) *executor.Session {
	// A template may change opts, and those of several hosts run at once.
	opts := value.DeepCopy(c.Config.Opts)
	opts.Set("id", id)
	if c.Config.Kind == config.Master {
		opts.Set("__role", "master")
	}
	if c.role == role.Check && grains == nil {
		grains = assumedGrains(id)
	}
	return executor.NewSession(executor.SessionOptions{
		ID: id, Grains: grains, Pillar: pillar, Opts: opts, Role: c.role, Log: c.Log,
		Stages: map[string]render.StageFunc{"gpg": render.Stage(c.pillar.Decrypt).Func()},
		Files:  ownFiles{files.For(id), c, id}, Saltenvs: files.Saltenvs(), WorkDir: filepath.Join(c.Config.CacheDir(), cache),
	})
}

// Roster loads the inventory.
func (c *Controller) Roster(ctx context.Context) (*roster.Roster, error) {
	return roster.Load(ctx, roster.Options{Opts: c.Config.Opts, Log: c.Log, Warn: c.rosterWarning, Role: c.role,
		Render: func(ctx context.Context, path, text string) (value.Value, error) {
			source := render.Source{Text: text, Path: path, LocalPath: path, Saltenv: "base"}
			var grains *value.Dict
			if !c.mayHoldJinja(text) {
				grains = value.NewDict() // This machine's are not collected, which may ask DNS.
			}
			renderer, err := c.session("master", grains, nil, c.files, "roster_cache").Renderer(ctx)
			if err != nil {
				return nil, err
			}
			return renderer.Data(ctx, source, c.options.Renderer)
		}})
}

func (c *Controller) mayHoldJinja(text string) bool {
	ownSyntax := c.options.JinjaEnv.Len() > 0 || c.options.JinjaSLSEnv.Len() > 0
	return ownSyntax || strings.Contains(text, "{{") || strings.Contains(text, "{%")
}

// Pillar renders the pillar of the host that has these grains. Its ID is the grain "id".
// Its templates import from pillar_roots, but to the functions that they call salt:// is file_roots.
func (c *Controller) Pillar(ctx context.Context, grains *value.Dict, pillarenv string, override *value.Dict) (*value.Dict, error) {
	return c.pillarUnder(ctx, nil, grains, pillarenv, override)
}

// pillarUnder also takes the opts that the roster and the settings give the host.
func (c *Controller) pillarUnder(ctx context.Context, hostOpts, grains *value.Dict, pillarenv string, override *value.Dict) (*value.Dict, error) {
	renderer, err := c.session(grains.StringAt("id"), grains, override, c.files, "pillar_cache").Renderer(ctx)
	if err != nil {
		return nil, err
	}
	if safe := bind.Settings[hostOptions](hostOpts).CmdSafe; safe != nil {
		renderer.Opts.Set("cmd_safe", safe)
	}
	if pillarenv != "" {
		renderer.Opts.Set("pillarenv", pillarenv)
	}
	return c.pillar.Render(ctx, wrappers.PillarRequest{Renderer: renderer, Pillarenv: pillarenv, Override: override})
}
