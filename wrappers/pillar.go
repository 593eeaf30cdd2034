// Package wrappers holds the few functions whose work is on the controller.
// None is a copy of a function that the executor has.
package wrappers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/lang/value"
	"pinch/internal/salt/match"
	"pinch/internal/salt/nested"
	"pinch/internal/salt/render"
	"pinch/internal/salt/secret"
	"pinch/internal/salt/topfile"
	"pinch/wrappers/internal/gpg"
)

// Pillar renders pillars from pillar_roots. It is safe for concurrent use.
type Pillar struct {
	opts    *value.Dict
	roots   *pillarRoots
	keys    *gpg.Keys
	secrets *secret.Set
	log     *slog.Logger
}

// NewPillar takes the controller's settings, under Salt's names, and the folder of
// its secret keys. It reads no files yet. What it decrypts is added to secrets.
func NewPillar(opts *value.Dict, keyDir string, secrets *secret.Set, log *slog.Logger) *Pillar {
	return &Pillar{opts, &pillarRoots{dirs: opts.DictAt("pillar_roots")}, gpg.Open(keyDir), secrets, log}
}

// KeepFiles has each pillar file read only once, so that all hosts of a job get one version of it. Call it before any Render.
func (p *Pillar) KeepFiles() { p.roots.kept = new(sync.Map) }

// PillarRequest says whose pillar to render.
type PillarRequest struct {
	// Renderer has the host's grains, and the functions for its templates.
	Renderer *render.Renderer
	// Pillarenv limits the pillar to one environment.
	Pillarenv string
	// Override is merged over the result.
	Override *value.Dict
}

// PillarFault is one part of a pillar that is broken.
type PillarFault struct {
	// Summary may be shown to the host. Err may quote a template, and with it another host's secrets.
	Summary string
	Err     error
}

func (f *PillarFault) Error() string { return f.Err.Error() }

func (f *PillarFault) Unwrap() error { return f.Err }

type pillarRun struct {
	*Pillar
	renderer render.Renderer
	rendered map[[2]string]*value.Dict // What each file holds apart from its includes, by environment and SLS name.
	faults   *multierror.Error
}

// Render returns a host's pillar or, if any part is broken, a *multierror.Error of *PillarFault.
func (p *Pillar) Render(ctx context.Context, request PillarRequest) (*value.Dict, error) {
	r := &pillarRun{Pillar: p, renderer: *request.Renderer, rendered: map[[2]string]*value.Dict{}}
	r.renderer.Files = p.roots
	pillar := value.NewDict()
	for _, pick := range r.top(ctx, request.Pillarenv) {
		for _, sls := range p.roots.expand(pick.env, pick.name) {
			data, found := r.sls(ctx, pick.env, sls, nil)
			if !found && !pick.optional {
				r.notFound(pick.where, pick.env, sls)
			}
			pillar = r.merge(pillar, data)
		}
	}
	pillar = r.merge(pillar, value.DeepCopy(request.Override.Copy()))
	r.decryptKeys(ctx, pillar)
	return pillar, r.faults.ErrorOrNil()
}

func (r *pillarRun) fail(summary string, err error) {
	if err != nil {
		r.faults = multierror.Append(r.faults, &PillarFault{cmp.Or(summary, err.Error()), err})
	}
}

func (r *pillarRun) notFound(where, env, sls string) {
	// As in Salt, an environment without roots may be named, and adds nothing.
	if len(r.roots.of(env)) > 0 {
		r.fail("", fmt.Errorf("%s: Specified SLS '%s' in environment '%s' is not available on the salt master", where, sls, env))
	}
}

func (r *pillarRun) merge(into, data *value.Dict) *value.Dict {
	if data.Len() == 0 {
		return into
	}
	if into == nil {
		return data
	}
	merged, err := nested.Merge(into, data, r.opts.StringAt("pillar_source_merging_strategy"), value.Truth(r.opts.At("pillar_merge_lists")))
	if r.fail("", err); err != nil {
		return into
	}
	return merged
}

// file renders one file. It reports false if there is none.
func (r *pillarRun) file(ctx context.Context, env, path, sls string, vars *value.Dict) (value.Value, bool) {
	local, text, err := r.roots.read(env, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false
	}
	var data value.Value
	if err == nil {
		renderer, decryptedWhole := r.renderer, false
		renderer.Stages = map[string]render.Stage{"gpg": func(ctx context.Context, data value.Value) (value.Value, error) {
			_, decryptedWhole = data.(string)
			return r.Decrypt(ctx, data)
		}}
		data, err = renderer.Data(ctx, render.Source{Text: text, Path: path, LocalPath: local, Saltenv: env, SLS: sls, Vars: vars}, r.opts.StringAt("renderer"))
		if decryptedWhole {
			r.hideValues(data, text, 0)
		}
	}
	if err != nil {
		failed := fmt.Sprintf("Rendering SLS '%s' failed", cmp.Or(sls, path))
		r.fail(failed+".", fmt.Errorf("%s: %w", failed, err))
	}
	return data, true
}

// sls renders a file and merges it with what it includes.
func (r *pillarRun) sls(ctx context.Context, env, sls string, vars *value.Dict) (*value.Dict, bool) {
	path := r.roots.locate(env, sls)
	rendered, found := r.file(ctx, env, path, sls, vars)
	data, isDict := rendered.(*value.Dict)
	if !isDict && value.Truth(rendered) {
		r.fail("", fmt.Errorf("%s: SLS '%s' does not render to a dictionary", path, sls))
	}
	if !found {
		return nil, false
	}
	r.rendered[[2]string{env, sls}] = data
	where := fmt.Sprintf("%s:%d", path, data.Line("include"))
	written, has := data.Delete("include")
	includes, isList := value.Items(written)
	if has && !isList {
		r.fail("", fmt.Errorf("%s: Include Declaration in SLS '%s' is not formed as a list", where, sls))
	}
	var parts []*value.Dict
	for _, item := range includes {
		// An item is NAME or {NAME: {defaults: VARS, key: PATH}}. As in Salt, VARS also reach
		// the plain names after it, and the files that those include.
		var settings *value.Dict
		if pair, ok := item.(*value.Dict); ok && pair.Len() == 1 {
			item = pair.Keys()[0]
			settings = pair.DictAt(item)
			vars = settings.DictAt("defaults")
		}
		for _, name := range r.included(env, value.Str(item), path) {
			// Salt renders a file for the first include only. Later ones get its own data, without its includes.
			part, found := r.rendered[[2]string{env, name}]
			if !found {
				if part, found = r.sls(ctx, env, name, vars); !found {
					r.notFound(where, env, name)
				}
			}
			parts = append(parts, under(settings.StringAt("key"), part))
		}
	}
	if value.Truth(r.opts.At("pillar_includes_override_sls")) {
		parts = slices.Insert(parts, 0, data)
	} else {
		parts = append(parts, data)
	}
	var all *value.Dict
	for _, part := range parts {
		all = r.merge(all, part)
	}
	return all, true
}

func under(key string, data *value.Dict) *value.Dict {
	if key != "" && data.Len() > 0 {
		for _, part := range slices.Backward(strings.Split(key, ":")) {
			data = value.DictOf(part, data)
		}
	}
	return data
}

// included returns the SLS names that an include stands for in the file at from.
// Salt takes .name to mean the name at the top as well, if there is one, and merges that first.
func (r *pillarRun) included(env, written, from string) []string {
	bare := strings.TrimLeft(written, ".")
	dots := len(written) - len(bare)
	names := r.roots.expand(env, strings.ReplaceAll(bare, "/", "."))
	if dots == 0 {
		return names
	}
	folders := strings.Split(from, "/")
	near := r.roots.expand(env, strings.Join(append(folders[:max(len(folders)-dots, 0)], bare), "."))
	switch {
	case !r.roots.has(env, names[0]):
		return near
	case dots == 1 && r.roots.has(env, near[0]):
		return append(names, near...)
	}
	return names
}

// A pick is an SLS name, or a glob of them, that the top file gives the host.
type pick struct {
	env, name, where string
	optional         bool
}

func (r *pillarRun) top(ctx context.Context, pillarenv string) []pick {
	envs := []string{pillarenv}
	if pillarenv == "" {
		envs = r.roots.names()
	}
	var targets []topfile.Target
	for _, env := range envs {
		r.readTop(ctx, env, strings.TrimPrefix(r.opts.StringAt("state_top"), "salt://"), map[string]bool{}, &targets)
	}
	envOrder := func(t topfile.Target) int {
		return slices.IndexFunc(targets, func(first topfile.Target) bool { return first.Saltenv == t.Saltenv })
	}
	sorted := slices.SortedStableFunc(slices.Values(targets), func(a, b topfile.Target) int {
		orderA, _ := a.Option("order").(int64)
		orderB, _ := b.Option("order").(int64)
		return cmp.Or(cmp.Compare(envOrder(a), envOrder(b)), cmp.Compare(orderA, orderB))
	})
	var picks []pick
	subject := match.Subject{ID: r.renderer.Grains.StringAt("id"), Grains: r.renderer.Grains, Pillar: r.renderer.Pillar}
	for _, t := range sorted {
		if pillarenv != "" && t.Saltenv != pillarenv {
			continue
		}
		fits, err := t.Fits(subject, r.opts.DictAt("nodegroups"))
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
	if all := new(multierror.Error); errors.As(err, &all) {
		err = errors.Join(all.Errors...)
	}
	r.fail("The pillar's top file is malformed.", err)
	for _, t := range file.Targets {
		if i := slices.IndexFunc(*targets, func(o topfile.Target) bool { return o.Saltenv == t.Saltenv && o.Expression == t.Expression }); i >= 0 {
			(*targets)[i] = t
		} else {
			*targets = append(*targets, t)
		}
	}
	for _, pattern := range file.Include {
		for _, sls := range r.roots.expand(env, pattern) {
			if path := r.roots.locate(env, sls); !seen[path] {
				r.readTop(ctx, env, path, seen, targets)
			}
		}
	}
}
