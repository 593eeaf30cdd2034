package python

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/platform/umask"
)

// told is what a process knows of the job. Each message brings it news of what has changed since.
type told struct {
	opts    *value.Dict
	environ []string
	// umask is nil until it has been told.
	umask *int
	epoch int
	// pillar and grains are those that it has fetched. Functions change the grains in place, so those are compared whole.
	pillar *value.Dict
	grains []byte
}

// environment adds what has changed of this process's variables and umask.
func (t *told) environment(news *value.Dict) {
	if environ := os.Environ(); t.umask == nil || !slices.Equal(environ, t.environ) {
		variables := value.NewDict()
		for _, pair := range environ {
			name, text, _ := strings.Cut(pair, "=")
			variables.Set(value.Bytes(name), value.Bytes(text))
		}
		news.Set("environ", variables)
		t.environ = environ
	}
	if mask := umask.Get(); t.umask == nil || mask != *t.umask {
		news.Set("umask", mask)
		t.umask = &mask
	}
}

func (r *Runtime) logsTo() *host.Host { return r.host }

func (r *Runtime) news(p *process) *value.Dict {
	h, t, news := r.host, &p.told, value.NewDict()
	t.environment(news)
	if t.opts != h.Opts {
		opts := h.Opts.Copy()
		opts.Delete("grains") // There, these two are the host's.
		opts.Delete("pillar")
		opts.Set("extension_modules", p.tree) // So that Salt's own loader finds the tree's modules.
		news.Set("opts", opts)
		t.opts = h.Opts
	}
	if t.epoch != h.Epoch() {
		t.epoch = h.Epoch()
		news.Set("epoch", t.epoch)
	}
	var stale []string
	if t.pillar != nil && t.pillar != h.RenderedPillar() {
		stale, t.pillar = append(stale, "pillar"), nil
	}
	if t.grains != nil {
		if now, _ := marshal(h.CollectedGrains()); !slices.Equal(now, t.grains) {
			stale, t.grains = append(stale, "grains"), nil
		}
	}
	if stale != nil {
		news.Set("stale", stale)
	}
	return news
}

// hear takes over what Python has changed. On the controller it must not reach the other hosts, which share the process.
func (r *Runtime) hear(p *process, news *value.Dict) {
	if news.Len() == 0 || r.host.Role.OnController() {
		return
	}
	if variables := news.DictAt("environ"); variables != nil {
		for _, pair := range p.told.environ {
			if name, _, _ := strings.Cut(pair, "="); !variables.Has(value.Bytes(name)) {
				_ = os.Unsetenv(name) // It cannot fail for a name that is set.
			}
		}
		for key, item := range variables.All() {
			name, _ := key.(value.Bytes)
			text, _ := item.(value.Bytes)
			_ = os.Setenv(string(name), string(text)) // Python refuses the same names and values.
		}
		p.told.environ = os.Environ()
	}
	if mask, changed := news.At("umask").(int64); changed {
		*p.told.umask = int(mask)
		umask.Set(int(mask))
	}
}

// A bystander talks to a process that serves no host, and tells it nothing of one.
type bystander struct{ log *host.Host }

func (b bystander) logsTo() *host.Host { return b.log }

func (bystander) hear(*process, *value.Dict) {}

func (bystander) news(p *process) *value.Dict {
	news := value.NewDict()
	p.told.environment(news)
	return news
}

func (bystander) serve(context.Context, string, *value.Dict) (value.Value, error) {
	return nil, errors.New("this process serves no host")
}
