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
	inGit []string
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
// inGit are the saltenvs that the settings name beside those of file_roots.
func New(cfg *config.Config, files *fileserver.Server, log *slog.Logger, inGit ...string) *Library {
	l := &Library{options: config.Read[options](cfg), inGit: inGit, local: cfg.Kind == config.Minion, log: log, scans: map[string]*scan{}}
	l.path = &pythonPath{named: l.Path}
	if files != nil {
		l.files = files.Only(treeFolders()...)
	}
	return l
}

// Expect takes the environments that the operator's command names. It must not be given what a target has asked for.
func (l *Library) Expect(command value.Args) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.command.saltenv, l.command.pillarenv = command.Keywords.StringAt("saltenv"), command.Keywords.StringAt("pillarenv")
}

// ReadAhead reads the tree, so that the first host need not wait for that.
func (l *Library) ReadAhead() { l.scan().units() }

// Has reports whether the tree has Python of a kind.
func (l *Library) Has(kind string) bool {
	return slices.ContainsFunc(l.scan().units(), func(u *unit) bool { return u.kind == kind })
}

// Saltenvs returns those whose Python is loaded, the one that wins first.
func (l *Library) Saltenvs() []string {
	named, _ := l.environments()
	return l.saltenvs(named)
}

func (l *Library) saltenvs(named string) (saltenvs []string) {
	for _, saltenv := range slices.Concat([]string{cmp.Or(named, "base"), "base"}, l.files.Saltenvs(), l.inGit) {
		if saltenv != anySaltenv && !slices.Contains(saltenvs, saltenv) {
			saltenvs = append(saltenvs, saltenv)
		}
	}
	return saltenvs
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

// Trusts reports whether the operator's command or configuration names an environment. Roots under __env__ name none, nor does a branch.
func (l *Library) Trusts(name string) bool {
	saltenv, pillarenv := l.environments()
	named := slices.Contains(append([]string{"base", saltenv, pillarenv}, l.inGit...), name) || l.FileRoots.Has(name) || l.PillarRoots.Has(name)
	return named && name != "" && name != anySaltenv
}
