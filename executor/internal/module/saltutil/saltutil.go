// Package saltutil answers the calls with which a tree brings a minion up to date.
// It lists the file server and drops the job's grains and pillar, but copies nothing to the host.
package saltutil

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// Functions are the saltutil functions.
var Functions = host.Functions{
	"saltutil.refresh_grains":   refreshGrains{},
	"saltutil.refresh_matchers": refreshModules{},
	"saltutil.refresh_modules":  refreshModules{},
	"saltutil.refresh_pillar":   refreshPillar{},
	"saltutil.sync_all":         syncAll{},
	"saltutil.sync_beacons":     sync{kind: "beacons"},
	"saltutil.sync_engines":     sync{kind: "engines"},
	"saltutil.sync_grains":      sync{kind: "grains"},
	"saltutil.sync_modules":     sync{kind: "modules"},
	"saltutil.sync_output":      sync{kind: "output"},
	"saltutil.sync_sdb":         sync{kind: "sdb"},
	"saltutil.sync_renderers":   sync{kind: "renderers"},
	"saltutil.sync_returners":   sync{kind: "returners"},
	"saltutil.sync_serializers": sync{kind: "serializers"},
	"saltutil.sync_states":      sync{kind: "states"},
	"saltutil.sync_utils":       sync{kind: "utils"},
}

// States are the saltutil states.
var States = host.States{
	"saltutil.sync_all":     syncState{kinds: kinds},
	"saltutil.sync_grains":  syncState{kinds: "grains"},
	"saltutil.sync_modules": syncState{kinds: "modules"},
	"saltutil.sync_states":  syncState{kinds: "states"},
}

const kinds = "clouds beacons modules states sdb grains renderers returners output utils log_handlers executors proxymodules engines thorium serializers matchers"

type selection struct {
	Saltenvs  []string    `arg:"saltenv"`                // All of them unless given.
	Refresh   bool        `arg:"refresh" default:"true"` // For grains: collect them again, and render the pillar again.
	Whitelist value.Value `arg:"extmod_whitelist"`       // Only these modules count.
	Blacklist value.Value `arg:"extmod_blacklist"`       // These modules do not count.
	_         bind.Inert  `arg:"clean_pillar_cache"`
}

// namesIn reads names that have commas between them, or a dict of lists by kind.
func namesIn(list value.Value, kind string) (names []string, given bool) {
	if byKind, ok := list.(*value.Dict); ok {
		list = byKind.At(kind)
	}
	return strings.Split(strings.Join(value.Strings(value.OneOrMany(list)), ","), ","), list != nil
}

// check fails if the tree has a module that Salt would have copied to the host.
func (s selection) check(ctx context.Context, h *host.Host, kinds string) error {
	saltenvs := h.Saltenvs
	if len(s.Saltenvs) > 0 {
		saltenvs = strings.Split(strings.Join(s.Saltenvs, ","), ",")
	}
	for _, saltenv := range saltenvs {
		listing, err := h.Files.Listing(ctx, saltenv)
		if err != nil {
			return err
		}
		for kind := range strings.FieldsSeq(strings.Replace(kinds, "proxymodules", "proxy", 1)) {
			only, limited := namesIn(s.Whitelist, kind)
			skipped, _ := namesIn(s.Blacklist, kind)
			for _, entry := range listing.Under("_" + kind) {
				name, isPython := strings.CutSuffix(path.Base(entry.Path), ".py")
				isSelected := (!limited || slices.Contains(only, name)) && !slices.Contains(skipped, name)
				if isPython && isSelected {
					return fmt.Errorf("salt://%s cannot be synced: it needs Python", entry.Path)
				}
			}
		}
	}
	return nil
}

// sync fails if the tree has Python modules of the kind in the function's name, and else returns an empty list.
type sync struct {
	selection
	kind string
}

func (f sync) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if f.Refresh && f.kind == "grains" {
		refresh(h, true, true)
	}
	return value.NewList(), f.check(ctx, h, f.kind)
}

// syncAll fails if the tree has Python modules, and else returns an empty list for each kind.
type syncAll struct{ selection }

func (f syncAll) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	refresh(h, f.Refresh, f.Refresh)
	result := value.NewDict()
	for kind := range strings.FieldsSeq(kinds) {
		result.Set(kind, value.NewList())
	}
	return result, f.check(ctx, h, kinds)
}

// syncState fails if the tree has Python modules of the kind in the state's name.
type syncState struct {
	Name string `arg:"name,required"`
	selection
	kinds string
}

func (s syncState) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	return state.Plan{Comment: "No updates to sync"}, s.check(ctx, h, s.kinds)
}

func refresh(h *host.Host, grains, pillar bool) {
	if h.Role.OnController() {
		return // There they are given, and cannot be collected again.
	}
	if grains {
		h.SetGrains(nil)
	}
	if pillar {
		h.SetPillar(nil)
	}
}

// refreshGrains has the grains collected again on their next use.
type refreshGrains struct {
	Pillar bool       `arg:"refresh_pillar" default:"true"` // Render the pillar again too.
	_      bind.Inert `arg:"clean_pillar_cache"`
}

func (f refreshGrains) Run(_ context.Context, h *host.Host) (value.Value, error) {
	refresh(h, true, f.Pillar)
	return true, nil
}

// refreshPillar renders the pillar again.
type refreshPillar struct {
	_ bind.Inert `arg:"wait,timeout,clean_cache"`
}

func (refreshPillar) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	refresh(h, false, true)
	_, err := h.Pillar(ctx)
	return true, err
}

// refreshModules drops what the job has remembered about the machine, such as its packages.
type refreshModules struct {
	_ bind.Inert `arg:"async"`
}

func (refreshModules) Run(context.Context, *host.Host) (value.Value, error) {
	return true, nil // The end of any function that is not pure starts a new epoch.
}
