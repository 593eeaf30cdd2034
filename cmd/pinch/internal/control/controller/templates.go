package controller

import (
	"context"
	"path/filepath"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/executor"
	"pinch/executor/check"
	"pinch/fileserver"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/render"
	"pinch/roster"
	"pinch/wrappers"
)

// renderer returns one for the controller's own templates, whose functions run here.
func (c *Controller) renderer(id string, grains, pillar *value.Dict, files *fileserver.Server, cache string) *render.Renderer {
	// A template may change opts, and those of several hosts run at once.
	opts := value.DeepCopy(c.Config.Opts)
	if opts.Set("id", id); c.Config.Kind == config.Master {
		opts.Set("__role", "master")
	}
	if c.offline && grains == nil {
		grains = assumedGrains(id)
	}
	r := executor.Embedding{
		ID: id, Grains: grains, Pillar: pillar, Opts: opts, Log: c.Log, Stages: map[string]render.Stage{"gpg": c.pillar.Decrypt},
		Files: ownFiles{files.For(id), c, id}, Saltenvs: files.Saltenvs(), WorkDir: filepath.Join(c.Config.CacheDir(), cache),
	}.Renderer()
	if c.offline {
		check.Confine(r)
	}
	return r
}

// Roster loads the inventory.
func (c *Controller) Roster(ctx context.Context) (*roster.Roster, error) {
	return roster.Load(ctx, roster.Options{Opts: c.Config.Opts, Log: c.Log, Warn: c.rosterWarning, Strict: c.offline,
		Render: func(ctx context.Context, path, text string) (value.Value, error) {
			source := render.Source{Text: text, Path: path, LocalPath: path, Saltenv: "base"}
			var grains *value.Dict
			if !c.mayHoldJinja(text) {
				grains = value.NewDict() // This machine's are not collected, which may ask DNS.
			}
			return c.renderer("master", grains, nil, c.files, "roster_cache").Data(ctx, source, c.options.Renderer)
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
	renderer := c.renderer(grains.StringAt("id"), grains, override, c.files, "pillar_cache")
	if safe := bind.Settings[hostOptions](hostOpts).CmdSafe; safe != nil {
		renderer.Opts.Set("cmd_safe", safe)
	}
	if pillarenv != "" {
		renderer.Opts.Set("pillarenv", pillarenv)
	}
	return c.pillar.Render(ctx, wrappers.PillarRequest{Renderer: renderer, Pillarenv: pillarenv, Override: override})
}
