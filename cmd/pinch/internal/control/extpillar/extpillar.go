// Package extpillar holds the kinds of ext_pillar that are built in. Each reads the files, or runs
// the program, that its settings name; in a check it runs nothing and contacts nothing.
package extpillar

import (
	"context"
	"log/slog"
	"time"

	"pinch/internal/base/memo"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/render"
)

// A Source is a declaration: a struct whose tagged fields are what stands under its name in ext_pillar.
type Source interface {
	// Read returns what is merged over the pillar so far. Nil adds nothing.
	Read(ctx context.Context, request Request) (*value.Dict, error)
}

// Sources maps names such as "cmd_json" to their declarations.
type Sources map[string]Source

// BuiltIn returns the sources that need nothing but a Request.
func BuiltIn() Sources {
	return Sources{"cmd_json": cmdJSON{}, "cmd_yaml": cmdYAML{}, "file_tree": fileTree{}, "nodegroups": nodegroups{}, "stack": stack{}}
}

// Job is what the hosts of one job share. It is safe for concurrent use.
type Job struct {
	Role role.Role
	Log  *slog.Logger
	// ConfigDir is where a relative path is looked for, if it is not in the current folder.
	ConfigDir string
	// Timeout is the setting ext_pillar_timeout, which bounds each program.
	Timeout time.Duration
	// Decrypt returns the data of a file that sops has encrypted, and false for any other file.
	// One that was encrypted as a whole is read as YAML or, with keepText, gives its text.
	Decrypt func(ctx context.Context, path, text string, keepText bool) (data value.Value, encrypted bool, err error)

	disk     disk
	commands memo.Map[commandKey, *value.Dict]
	// documents has the YAML that is the same for all hosts, by its text.
	documents memo.Map[string, value.Value]
}

// Request says whose pillar a source is read for.
type Request struct {
	*Job
	ID string
	// Renderer has the host's grains, the controller's opts, and the functions for templates. Its imports come from pillar_roots.
	Renderer *render.Renderer
	// StateFiles reads the state tree, for templates that import from there.
	StateFiles render.Files
	// SoFar is the pillar as the roots and the sources before this one left it. As in Salt, a template of stack may change it; no other source does.
	SoFar *value.Dict
}

// Read fills a declaration with its settings, and reads it.
func Read(ctx context.Context, declaration Source, args value.Args, request Request) (*value.Dict, error) {
	source, err := bind.Strict(declaration, args)
	if err != nil {
		return nil, err
	}
	return source.Read(ctx, request)
}

// settings are the controller's settings that sources read.
type settings struct {
	Saltenv     string      `setting:"saltenv"`
	Pillarenv   string      `setting:"pillarenv"`
	PillarRoots *value.Dict `setting:"pillar_roots"`
	Nodegroups  *value.Dict `setting:"nodegroups"`
	// CmdSafe is not validated when it comes from a roster.
	CmdSafe value.Value `setting:"cmd_safe"`
}

func (r Request) settings() settings { return bind.Settings[settings](r.Renderer.Opts) }
