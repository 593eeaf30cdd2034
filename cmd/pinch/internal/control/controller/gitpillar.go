package controller

import (
	"context"
	"slices"

	"pinch/cmd/pinch/internal/control/extpillar"
	"pinch/cmd/pinch/internal/control/gitfs"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/nested"
	"pinch/wrappers"
)

// gitPillar is the ext_pillar git. Each remote is rendered as pillar_roots are, from its own top file.
type gitPillar struct {
	Remotes    []value.Value `arg:"*remotes"`
	controller *Controller
	asked      gitfs.Environments
	// rendered is given the environment of each entry. The settings name those, so their files may be #!py.
	rendered map[string]bool
}

// Read implements extpillar.Source.
func (g gitPillar) Read(ctx context.Context, request extpillar.Request) (*value.Dict, error) {
	c := g.controller
	trees, err := c.git.PillarRoots(ctx, g.Remotes, g.asked)
	if err != nil {
		return nil, err
	}
	all := nested.Merger{Strategy: nested.Strategy(c.options.PillarMerging, c.options.Renderer), MergeLists: c.options.PillarMergeLists}
	_ = all.Add(value.NewDict()) // The first is merged with nothing.
	for _, tree := range trees {
		g.rendered[tree.Env] = true
		own := wrappers.PillarRequest{Renderer: request.Renderer, Pillarenv: g.asked.Pillarenv, Shared: true}
		data, err := c.pillar.RenderRoots(ctx, own, "the git remote "+tree.Remote, tree.Env, tree.Files)
		if err != nil {
			return nil, err
		}
		if err := all.Add(data); err != nil {
			return nil, err
		}
	}
	return all.Result(), nil
}

// fetchPillarAhead fetches the remotes of every ext_pillar git side by side.
func (c *Controller) fetchPillarAhead(ctx context.Context, saltenv, pillarenv string) {
	var remotes []value.Value
	for _, entry := range c.options.ExtPillar {
		sources, _ := entry.(*value.Dict)
		remotes = append(remotes, value.OneOrMany(sources.At("git"))...)
	}
	if slices.Contains(c.options.ExcludedPillars, "git") {
		return
	}
	if args, err := c.resolveSourceArgs(ctx, value.Args{Positional: remotes}); err == nil {
		c.git.FetchPillars(ctx, args.Positional, c.environments(nil, saltenv, pillarenv))
	}
}

// environments completes what a pillar is asked for. hostOpts are those that the roster and the settings give the host.
func (c *Controller) environments(hostOpts *value.Dict, saltenv, pillarenv string) gitfs.Environments {
	if pillarenv == "" && c.options.PillarenvFromSaltenv {
		pillarenv = saltenv
	}
	own := bind.Settings[hostOptions](hostOpts)
	trusts := func(name string) bool {
		return c.python.Trusts(name) || name != "" && (string(own.Saltenv) == name || string(own.Pillarenv) == name)
	}
	return gitfs.Environments{Saltenv: saltenv, Pillarenv: pillarenv, Trusts: trusts}
}
