package host

import (
	"context"
	"errors"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

type pillar struct {
	data     *value.Dict
	override *value.Dict
}

// PillarFailed stands before the faults of a pillar that did not render. Nothing may be applied then.
const PillarFailed = "Pillar failed to render with the following messages:"

// Pillar returns the host's pillar, which the controller renders on first use.
// It stays in memory and never reaches the disk.
func (h *Host) Pillar(ctx context.Context) (*value.Dict, error) {
	if h.pillar.data != nil {
		return h.pillar.data, nil
	}
	data, err := h.FreshPillar(ctx, bind.Settings[Environments](h.Opts).Pillarenv, h.pillar.override)
	h.pillar.data = data
	return data, err
}

// FreshPillar has the controller render a pillar, with override merged over it.
// One that does not render gives a fault of the kind Pillar.
func (h *Host) FreshPillar(ctx context.Context, pillarenv string, override *value.Dict) (*value.Dict, error) {
	grains, err := h.Grains(ctx)
	if err != nil {
		return nil, err
	}
	saltenv := bind.Settings[Environments](h.Opts).Saltenv
	reply, err := h.Controller.Call(ctx, wire.CallPillar, value.ArgsOf(grains, saltenv, pillarenv, override))
	if err != nil {
		return nil, err
	}
	if problems, failed := value.Items(reply); failed {
		var faults []error
		for _, text := range value.Strings(problems) {
			faults = append(faults, errors.New(text))
		}
		return nil, fault.Pillar.Group(PillarFailed+"\n", faults...)
	}
	data, _ := reply.(*value.Dict)
	return data.Copy(), nil
}

// RenderedPillar returns the pillar if it has been rendered, or else nil.
func (h *Host) RenderedPillar() *value.Dict { return h.pillar.data }

// PillarOverride returns what is merged over each pillar that is rendered.
func (h *Host) PillarOverride() *value.Dict { return h.pillar.override }

// SetPillar replaces the pillar. After nil it is rendered again.
func (h *Host) SetPillar(d *value.Dict) { h.pillar.data = d }

// Scope is what a function changes for as long as it runs. What is not set stays as it is.
type Scope struct {
	Environments
	Test     bind.Optional[bool]
	StateTop string
	// Pillar is merged over the host's.
	Pillar *value.Dict
}

// Enter applies a scope to the opts and the pillar, until the returned function is called.
func (h *Host) Enter(scope Scope) (leave func()) {
	oldOpts, oldPillar := h.Opts, h.pillar
	h.Opts = h.Opts.Copy()
	if scope.Test.Set {
		h.Opts.Set("test", scope.Test.Value)
	}
	for _, setting := range [][2]string{{"saltenv", scope.Saltenv}, {"pillarenv", scope.Pillarenv}, {"state_top", scope.StateTop}} {
		if setting[1] != "" {
			h.Opts.Set(setting[0], setting[1])
		}
	}
	if scope.Pillar.Len() > 0 {
		h.pillar = pillar{override: scope.Pillar}
	} else if scope.Environments != (Environments{}) {
		h.pillar.data = nil
	}
	return func() { h.Opts, h.pillar = oldOpts, oldPillar }
}
