package wrappers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/match"
	"pinch/internal/salt/topfile"
)

// A pick is an SLS name, or a glob of them, that the top file gives the host.
type pick struct {
	env, name string
	where     fault.Place
	optional  bool
}

// top returns the targets of the top files, in the order in which they count.
func (r *pillarRun) top(ctx context.Context, pillarenv string) []topfile.Target {
	envs := []string{pillarenv}
	if pillarenv == "" {
		envs = r.roots.names()
	}
	var targets []topfile.Target
	for _, env := range envs {
		r.readTop(ctx, env, strings.TrimPrefix(r.options.Top, "salt://"), map[string]bool{}, &targets)
	}
	// The last environment wins. Those that env_order names come after the others.
	envOrder := func(t topfile.Target) int {
		if i := slices.Index(r.options.EnvOrder, t.Saltenv); i >= 0 {
			return len(targets) + i
		}
		return slices.IndexFunc(targets, func(first topfile.Target) bool { return first.Saltenv == t.Saltenv })
	}
	return slices.SortedStableFunc(slices.Values(targets), func(a, b topfile.Target) int {
		orderA, _ := a.Option("order").(int64)
		orderB, _ := b.Option("order").(int64)
		return cmp.Or(cmp.Compare(envOrder(a), envOrder(b)), cmp.Compare(orderA, orderB))
	})
}

func (r *pillarRun) picks(top []topfile.Target, pillarenv string) []pick {
	var picks []pick
	subject := match.Subject{ID: r.renderer.Grains.StringAt("id"), Grains: r.renderer.Grains, Pillar: r.renderer.Pillar}
	for _, t := range top {
		if pillarenv != "" && t.Saltenv != pillarenv {
			continue
		}
		fits, err := t.Fits(subject, r.options.Nodegroups)
		r.fail("The pillar's top file has a bad target.", r.renderer.Tolerate(err))
		for _, name := range t.Names() {
			if fits && !slices.ContainsFunc(picks, func(p pick) bool { return p.env == t.Saltenv && p.name == name }) {
				picks = append(picks, pick{t.Saltenv, name, t.Where, value.Truth(t.Option("ignore_missing"))})
			}
		}
	}
	return picks
}

// readTop adds a top file's targets. One that an earlier file has is replaced.
func (r *pillarRun) readTop(ctx context.Context, env, path string, seen map[string]bool, targets *[]topfile.Target) {
	seen[path] = true
	rendered, _ := r.file(ctx, env, path, "", nil)
	file, err := topfile.Parse(rendered, path)
	r.fail("The pillar's top file is malformed.", err)
	for _, t := range file.Targets {
		if i := slices.IndexFunc(*targets, func(o topfile.Target) bool { return o.Saltenv == t.Saltenv && o.Expression == t.Expression }); i >= 0 {
			(*targets)[i] = t
		} else {
			*targets = append(*targets, t)
		}
	}
	for _, pattern := range file.Include {
		for _, sls := range r.roots.expand(ctx, env, pattern) {
			if path := r.roots.locate(env, sls); !seen[path] {
				r.readTop(ctx, env, path, seen, targets)
			}
		}
	}
}
