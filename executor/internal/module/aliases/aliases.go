// Package aliases manages the mail aliases in /etc/aliases.
// It edits that file, or the one that aliases.file names, and runs newaliases.
package aliases

import (
	"context"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

// States are the alias states.
var States = host.States{
	"alias.present": present{},
	"alias.absent":  absent{},
}

// Functions are the aliases functions.
var Functions = host.Functions{
	"aliases.list_aliases": list{},
	"aliases.get_target":   getTarget{},
	"aliases.has_target":   hasTarget{},
	"aliases.set_target":   setTarget{},
	"aliases.rm_alias":     remove{},
}

// present makes sure that an alias has a target.
type present struct {
	Name   string   `arg:"name,required"`
	Target []string `arg:"target,required"`
}

func (s present) Plan(_ context.Context, h *host.Host) (state.Plan, error) {
	t, err := open(h)
	target := strings.TrimSpace(strings.ReplaceAll(strings.Join(s.Target, ", "), "\n", " "))
	if err != nil || t.has(s.Name, target) {
		return state.Plan{Comment: "Alias " + s.Name + " already present"}, err
	}
	return state.Do(state.Action(value.DictOf("alias", s.Name), "Alias "+s.Name+" -> "+target+" is set to be added", "Set email alias "+s.Name+" -> "+target,
		func(ctx context.Context) error { return t.set(ctx, s.Name, target) }))
}

// absent makes sure that there is no such alias.
type absent struct {
	Name string `arg:"name,required"`
}

func (s absent) Plan(_ context.Context, h *host.Host) (state.Plan, error) {
	t, err := open(h)
	if err != nil || len(t.find(s.Name)) == 0 {
		return state.Plan{Comment: "Alias " + s.Name + " already absent"}, err
	}
	return state.Do(state.Action(value.DictOf("alias", s.Name), "Alias "+s.Name+" is set to be removed", "Removed alias "+s.Name,
		func(ctx context.Context) error { return t.set(ctx, s.Name, "") }))
}

// list maps each alias to its target.
type list struct{}

func (list) Run(_ context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	all := value.NewDict()
	for _, e := range t.entries() {
		if !all.Has(e.name) {
			all.Set(e.name, e.target)
		}
	}
	return all, err
}

type aliasArg struct {
	Alias string `arg:"alias,required"`
}

type targetArgs struct {
	aliasArg
	Target []string `arg:"target,required"`
}

// getTarget returns an alias's target, or an empty string.
type getTarget struct{ aliasArg }

func (f getTarget) Run(_ context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	return t.target(f.Alias), err
}

// hasTarget reports whether an alias has this target.
type hasTarget struct{ targetArgs }

func (f hasTarget) Run(_ context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	return t.has(f.Alias, strings.Join(f.Target, ", ")), err
}

// setTarget adds or changes an alias.
type setTarget struct{ targetArgs }

func (f setTarget) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	if err != nil {
		return nil, err
	}
	return true, t.set(ctx, f.Alias, strings.Join(f.Target, ", "))
}

// remove removes an alias.
type remove struct{ aliasArg }

func (f remove) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return setTarget{targetArgs{aliasArg: f.aliasArg}}.Run(ctx, h)
}
