package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"pinch/executor/internal/system/grains"
	"pinch/internal/base/role"
	"pinch/internal/base/version"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/yaml"
)

// Grains returns the host's grains. They are collected on first use.
func (h *Host) Grains(ctx context.Context) (*value.Dict, error) {
	if h.grains != nil {
		return h.grains, nil
	}
	collected := h.systemGrains
	if collected == nil {
		collected = h.collectGrains(ctx)
	}
	// A look-up that was cut short leaves wrong names, which must not be remembered.
	if err := context.Cause(ctx); err != nil {
		return nil, fmt.Errorf("stopped while collecting the grains: %w", err)
	}
	h.grains = collected
	if !h.hasCustomGrains() {
		return collected, nil
	}
	// What the custom grains call sees the others and, as in Salt, no pillar: that may need them all.
	pillar := h.pillar
	h.pillar.data = value.NewDict()
	custom, err := h.Python.Grains(ctx)
	h.grains, h.pillar = nil, pillar
	if err != nil {
		return nil, err
	}
	h.grains = collected.Copy()
	h.grains.Update(custom)
	h.addGivenGrains(h.grains)
	return h.grains, nil
}

func (h *Host) hasCustomGrains() bool {
	isGrains := func(p wire.Plugin) bool { return p.Kind == wire.PluginGrains }
	return h.Python != nil && slices.ContainsFunc(h.Job.Python.Plugins, isGrains)
}

// Grain returns as text a grain that tells what system this is, such as os_family. Those are there without fail, and without Python.
func (h *Host) Grain(name string) string {
	if h.grains == nil && h.systemGrains == nil {
		h.systemGrains = h.collectGrains(context.Background())
	}
	return cmp.Or(h.grains, h.systemGrains).StringAt(name)
}

func (h *Host) collectGrains(ctx context.Context) *value.Dict {
	collected := grains.Collect(ctx, grains.Options{ID: h.ID, Version: version.Pinch()})
	collected.Set("saltpath", h.saltPath())
	if interpreter := h.Interpreter(); interpreter != "" {
		collected.Set("pythonexecutable", interpreter)
	}
	h.addGivenGrains(collected)
	return collected
}

// saltPath is the folder of the Salt in python_path, if that is on this machine. Otherwise it is
// one in the work folder that holds nothing, so that a state which patches Salt harms no minion.
func (h *Host) saltPath() string {
	for _, folder := range h.Job.Python.LocalPath {
		if _, err := os.Stat(filepath.Join(folder, "salt", "version.py")); err == nil {
			return filepath.Join(folder, "salt")
		}
	}
	return filepath.Join(h.WorkDir, "salt")
}

// addGivenGrains adds those that win over any that are collected.
func (h *Host) addGivenGrains(collected *value.Dict) {
	static, err := h.StaticGrains()
	if err != nil {
		h.Logf(slog.LevelError, "the static grains are left out: %v", err)
	}
	collected.Update(static)
	collected.Update(h.Job.Grains)
	collected.Set("id", h.ID)
}

// CollectedGrains returns the grains if the job has collected them all, or else nil.
func (h *Host) CollectedGrains() *value.Dict {
	if h.grains == nil && !h.hasCustomGrains() {
		return h.systemGrains
	}
	return h.grains
}

// SetGrains replaces the grains. After nil they are collected again.
func (h *Host) SetGrains(d *value.Dict) { h.grains, h.systemGrains = d, nil }

// StaticGrainsFile is where grains.setval keeps grains: beside the minion's
// config under `pinch call`, and in the work folder over SSH.
func (h *Host) StaticGrainsFile() string {
	type options struct {
		ConfigDir string `setting:"config_dir"`
	}
	if dir := bind.Settings[options](h.Opts).ConfigDir; dir != "" && h.Role == role.Local {
		return filepath.Join(dir, "grains")
	}
	return filepath.Join(h.WorkDir, "grains")
}

// StaticGrains reads StaticGrainsFile.
func (h *Host) StaticGrains() (*value.Dict, error) {
	text, err := os.ReadFile(h.StaticGrainsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(), nil
	} else if err != nil {
		return nil, err
	}
	data, err := yaml.Load(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.StaticGrainsFile(), err)
	}
	if d, ok := data.(*value.Dict); ok || data == nil {
		return d.Copy(), nil
	}
	return nil, fmt.Errorf("%s is not a mapping", h.StaticGrainsFile())
}
