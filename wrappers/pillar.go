// Package wrappers holds the few functions whose work is on the controller: the pillar, and
// what one host asks of others. None is a copy of a function that the executor has. It reads
// pillar_roots and the secret keys, starts gpg, and reaches hosts only through a Fleet.
package wrappers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/go-multierror"

	"pinch/fileserver"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/nested"
	"pinch/internal/salt/render"
	"pinch/internal/salt/secret"
	"pinch/wrappers/internal/gpg"
)

// pillarOptions are the settings that bear on a pillar.
type pillarOptions struct {
	Roots            *value.Dict `setting:"pillar_roots"`
	Top              string      `setting:"state_top"`
	Renderer         string      `setting:"renderer"`
	Nodegroups       *value.Dict `setting:"nodegroups"`
	Merging          string      `setting:"pillar_source_merging_strategy"`
	MergeLists       bool        `setting:"pillar_merge_lists"`
	IncludesOverride bool        `setting:"pillar_includes_override_sls"`

	External      []value.Value `setting:"ext_pillar"`
	ExternalFirst bool          `setting:"ext_pillar_first"`

	MustDecrypt      bool        `setting:"gpg_decrypt_must_succeed" default:"true"`
	DecryptKeys      value.Value `setting:"decrypt_pillar"`
	DecryptDelimiter string      `setting:"decrypt_pillar_delimiter"`
	DecryptDefault   string      `setting:"decrypt_pillar_default"`
	DecryptRenderers []string    `setting:"decrypt_pillar_renderers"`
}

// Pillar renders pillars from pillar_roots, and from the sources that it is given. It is safe for concurrent use.
type Pillar struct {
	options pillarOptions
	// kept, if set, reads the roots for every Render.
	kept    *fileserver.Private
	sources []PillarSource
	keys    *gpg.Keys
	secrets *secret.Set
	log     *slog.Logger
}

// NewPillar takes the controller's settings, under Salt's names, and the folder of
// its secret keys. It reads no files yet. What it decrypts is added to secrets.
func NewPillar(opts *value.Dict, keyDir string, secrets *secret.Set, log *slog.Logger) *Pillar {
	return &Pillar{options: bind.Settings[pillarOptions](opts), keys: gpg.Open(keyDir), secrets: secrets, log: log}
}

// KeepFiles has each pillar file read only once, so that all hosts of a job get one version of it. Call it before any Render.
func (p *Pillar) KeepFiles() { p.kept = p.Files() }

// Files returns the reader of pillar_roots that a Render would use now.
func (p *Pillar) Files() *fileserver.Private {
	if p.kept != nil {
		return p.kept
	}
	return fileserver.NewPrivate(fileserver.EnvsOf(p.options.Roots))
}

// PillarSource gives a part of each host's pillar, beside what pillar_roots has.
type PillarSource struct {
	// Name is all that a host is told of a source that fails.
	Name string
	// Read is given a copy of the pillar as the roots and the sources before it left it.
	Read func(ctx context.Context, request PillarRequest, soFar *value.Dict) (*value.Dict, error)
}

// AddSource has a source merged over the roots, and over the sources that were added before it. Call it before any Render.
func (p *Pillar) AddSource(source PillarSource) { p.sources = append(p.sources, source) }

// PillarRequest says whose pillar to render.
type PillarRequest struct {
	// Renderer has the host's grains, and the functions for its templates.
	Renderer *render.Renderer
	// Pillarenv limits the pillar to one environment.
	Pillarenv string
	// Override is merged over the result.
	Override *value.Dict
	// External, if set, runs one of the setting ext_pillar. What it does to soFar stays, as in Salt.
	External func(ctx context.Context, name string, settings value.Value, soFar *value.Dict) (*value.Dict, error)
}

// PillarFault is one part of a pillar that is broken.
type PillarFault struct {
	// Summary may be shown to the host. Err may quote a template, and with it another host's secrets.
	Summary string
	Err     error
}

func (f *PillarFault) Error() string { return f.Err.Error() }

func (f *PillarFault) Unwrap() error { return f.Err }

// A pillarRun is the rendering of one pillar.
type pillarRun struct {
	*Pillar
	roots    pillarRoots
	renderer render.Renderer
	rendered map[[2]string]*value.Dict // What each file holds apart from its includes, by environment and SLS name.
	faults   *multierror.Error
}

// Render returns a host's pillar or, if any part is broken, a *multierror.Error of *PillarFault.
func (p *Pillar) Render(ctx context.Context, request PillarRequest) (*value.Dict, error) {
	r := &pillarRun{Pillar: p, roots: pillarRoots{p.Files()}, renderer: *request.Renderer, rendered: map[[2]string]*value.Dict{}}
	r.renderer.Files = r.roots
	pillar := r.fromRoots(ctx, request.Pillarenv)
	for _, source := range p.sources {
		data, err := source.Read(ctx, request, value.DeepCopy(pillar))
		pillar = r.mergeSource(pillar, source.Name, data, err)
	}
	pillar = r.fromExternal(ctx, request, pillar)
	pillar = r.merge(pillar, value.DeepCopy(request.Override.Copy()))
	r.decryptKeys(ctx, pillar)
	return pillar, r.faults.ErrorOrNil()
}

func (r *pillarRun) mergeSource(pillar *value.Dict, name string, data *value.Dict, err error) *value.Dict {
	if err != nil {
		failed := fmt.Sprintf("The pillar source '%s' failed", name)
		r.fail(failed+".", fmt.Errorf("%s: %w", failed, err))
		return pillar
	}
	return r.merge(pillar, data)
}

// fromExternal runs each ext_pillar. As in Salt they see the job's pillar=, which wins over them all the same.
func (r *pillarRun) fromExternal(ctx context.Context, request PillarRequest, pillar *value.Dict) *value.Dict {
	if len(r.options.External) == 0 {
		return pillar
	}
	if r.options.ExternalFirst {
		r.fail("", errors.New("ext_pillar_first is not supported by pinch"))
		return pillar
	}
	pillar = r.merge(value.DeepCopy(pillar), value.DeepCopy(request.Override.Copy()))
	for _, entry := range r.options.External {
		sources, _ := entry.(*value.Dict)
		for key, settings := range sources.All() {
			var data *value.Dict
			err := errors.New("nothing here runs an ext_pillar")
			if request.External != nil {
				data, err = request.External(ctx, value.Str(key), settings, pillar)
			}
			pillar = r.mergeSource(pillar, value.Str(key), data, err)
		}
	}
	return pillar
}

// fail records a fault. Without a summary, a host may be shown all of it.
func (r *pillarRun) fail(summary string, err error) {
	if err != nil {
		r.faults = multierror.Append(r.faults, &PillarFault{cmp.Or(summary, err.Error()), err})
	}
}

func (r *pillarRun) merge(into, data *value.Dict) *value.Dict {
	if data.Len() == 0 {
		return into
	}
	if into == nil {
		return data
	}
	merged, err := nested.Merge(into, data, r.options.Merging, r.options.MergeLists)
	if err != nil {
		r.fail("", err)
		return into
	}
	return merged
}
