// Package plugins is the controller's side of a tree's own Python. It finds the files, reads what they claim
// without running them, and serves them to executors, with pinch's own Python and that of python_path.
// It reads the roots and the folders that the settings name, and writes nothing.
package plugins

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/fileserver"
	"pinch/internal/lang/value"
)

type options struct {
	Saltenv     string      `setting:"saltenv"`
	Pillarenv   string      `setting:"pillarenv"`
	FileRoots   *value.Dict `setting:"file_roots"`
	PillarRoots *value.Dict `setting:"pillar_roots"`
	Path        []string    `setting:"python_path"`
	Only        *value.Dict `setting:"extmod_whitelist"`
	Never       *value.Dict `setting:"extmod_blacklist"`

	ExtensionModules string   `setting:"extension_modules"`
	ModuleDirs       []string `setting:"module_dirs"`
	StatesDirs       []string `setting:"states_dirs"`
	GrainsDirs       []string `setting:"grains_dirs"`
	RenderDirs       []string `setting:"render_dirs"`
	UtilsDirs        []string `setting:"utils_dirs"`
	PillarDirs       []string `setting:"pillar_dirs"`
	RunnerDirs       []string `setting:"runner_dirs"`
}

// A Library is the Python of one job, as that was when it was first asked for. It is safe for concurrent use.
type Library struct {
	options
	// local says that the configuration is a minion's, whose folders are the host's too.
	local bool
	files *fileserver.Server
	log   *slog.Logger
	path  *pythonPath

	mu sync.Mutex
	// command has the saltenv and the pillarenv that the operator's command names.
	command struct{ saltenv, pillarenv string }
	// scans has the tree's files, by the saltenv that was named when they were looked for.
	scans map[string]*scan
}

// A scan is the tree's Python, in the order that one saltenv gives it.
type scan struct {
	named      string
	units      func() []*unit
	selections sync.Map // Of *Selection, by which files are in it.
}

// New returns the library of the tree that files serves or, with nil, of no tree. It reads nothing yet.
func New(cfg *config.Config, files *fileserver.Server, log *slog.Logger) *Library {
	l := &Library{options: config.Read[options](cfg), local: cfg.Kind == config.Minion, log: log, scans: map[string]*scan{}}
	l.path = &pythonPath{named: l.Path}
	if files != nil {
		l.files = files.Only(treeFolders()...)
	}
	return l
}

// Expect takes the environments that the operator's command names, and starts to read the tree.
// It must not be given what a target has asked for.
func (l *Library) Expect(command value.Args) {
	l.mu.Lock()
	l.command.saltenv, l.command.pillarenv = command.Keywords.StringAt("saltenv"), command.Keywords.StringAt("pillarenv")
	l.mu.Unlock()
	go l.scan().units()
}

func (l *Library) environments() (saltenv, pillarenv string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.command.saltenv, l.Saltenv), cmp.Or(l.command.pillarenv, l.Pillarenv)
}

func (l *Library) scan() *scan {
	named, _ := l.environments()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.scans[named] == nil {
		l.scans[named] = &scan{named: named, units: sync.OnceValue(func() []*unit { return l.find(named) })}
	}
	return l.scans[named]
}

// Trusts reports whether the operator's command or configuration names an environment. Roots under __env__ name none.
func (l *Library) Trusts(name string) bool {
	saltenv, pillarenv := l.environments()
	named := slices.Contains([]string{"base", saltenv, pillarenv}, name) || l.FileRoots.Has(name) || l.PillarRoots.Has(name)
	return named && name != "" && name != anySaltenv
}
