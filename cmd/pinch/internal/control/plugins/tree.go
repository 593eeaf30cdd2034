package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

const (
	anySaltenv = "__env__"
	// maxFileBytes bounds a file of Python, and maxTreeBytes all that a tree has.
	maxFileBytes = 8 << 20
	maxTreeBytes = 32 << 20
)

var kinds = []string{
	wire.PluginModules, wire.PluginStates, wire.PluginGrains, wire.PluginRenderers, wire.PluginUtils, wire.PluginPillar, wire.PluginRunners,
}

func treeFolders() (folders []string) {
	for _, kind := range kinds {
		folders = append(folders, "_"+kind)
	}
	return folders
}

// A file is one file of Python.
type file struct {
	kind string
	// path starts with the kind, as in modules/a.py.
	path, origin string
	// saltenv is empty for a file from a folder that a setting names.
	saltenv string
	read    func() (string, error)
}

// A unit is a file directly in the folder of its kind, or a folder there with all that is in it.
type unit struct {
	kind, name string
	files      []*file
	// plugin is nil for a unit that is only there to be imported.
	plugin *wire.Plugin
}

// find returns all units, those that win first: the folders of the settings, the job's saltenv, the other ones, and extension_modules.
func (l *Library) find(named string) []*unit {
	if l.files == nil {
		return nil
	}
	var sources [][]*file
	dirs := map[string][]string{
		wire.PluginModules: l.ModuleDirs, wire.PluginStates: l.StatesDirs, wire.PluginGrains: l.GrainsDirs, wire.PluginRenderers: l.RenderDirs,
		wire.PluginUtils: l.UtilsDirs, wire.PluginPillar: l.PillarDirs, wire.PluginRunners: l.RunnerDirs,
	}
	for _, kind := range kinds {
		// Each of module_dirs may also be laid out as a tree is, or as extension_modules is.
		for _, dir := range l.ModuleDirs {
			sources = append(sources, l.inFolder(kind, filepath.Join(dir, kind)), l.inFolder(kind, filepath.Join(dir, "_"+kind)))
		}
		for _, dir := range dirs[kind] {
			sources = append(sources, l.inFolder(kind, dir))
		}
	}
	for _, saltenv := range l.saltenvs(named) {
		sources = append(sources, l.inSaltenv(saltenv))
	}
	for _, kind := range kinds {
		if l.ExtensionModules != "" {
			sources = append(sources, l.inFolder(kind, filepath.Join(l.ExtensionModules, kind)))
		}
	}
	var units []*unit
	for _, files := range sources {
		units = append(units, unitsOf(files)...)
	}
	return slices.DeleteFunc(units, l.isRuledOut)
}

func (l *Library) isRuledOut(u *unit) bool {
	has := func(lists *value.Dict) bool {
		return slices.Contains(value.Strings(value.OneOrMany(lists.At(u.kind))), u.name)
	}
	return u.files[0].saltenv != "" && (has(l.Never) || l.Only.Has(u.kind) && !has(l.Only))
}

func isPython(name string) bool {
	return strings.HasSuffix(name, ".py") && !strings.Contains("/"+name, "/.")
}

func (l *Library) inSaltenv(saltenv string) (files []*file) {
	view := l.files.ForController()
	entries, _ := view.List(context.Background(), saltenv) // Any other use of the tree reports what keeps it from being listed.
	for _, e := range entries {
		kind, _, inFolder := strings.Cut(strings.TrimPrefix(e.Path, "_"), "/")
		origin := "salt://" + e.Path
		var refusal error
		switch e.Kind {
		case wire.Outside:
			refusal = errors.New("it is a symlink that leads out of file_roots; add its target to file_roots, or set fileserver_followsymlinks: True")
		case wire.Dangling:
			refusal = errors.New("it is a symlink that leads nowhere")
		case wire.Unreadable:
			refusal = errors.New("the controller may not read it")
		}
		switch {
		case e.Path == "" || e.Kind == wire.Dir:
		case inFolder && isPython(e.Path):
			files = append(files, &file{kind: kind, path: e.Path[1:], origin: origin, saltenv: saltenv, read: sync.OnceValues(func() (string, error) {
				if refusal != nil {
					return "", refusal
				}
				contents, err := view.Read(context.Background(), saltenv, []string{e.Path})
				if err != nil {
					return "", err
				}
				defer contents.Close()
				return readSource(contents.Next())
			})})
		case refusal != nil && path.Ext(e.Path) == "":
			l.log.Warn(fmt.Sprintf("no Python is loaded from %s: %v", origin, refusal))
		case slices.Contains([]string{".so", ".pyx", ".zip"}, path.Ext(e.Path)):
			l.log.Warn(origin + " is not loaded: pinch runs only .py files")
		}
	}
	return files
}

func (l *Library) inFolder(kind, dir string) (files []*file) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && isPython(name) {
			full := filepath.Join(dir, name)
			files = append(files, &file{kind: kind, path: kind + "/" + name, origin: full, read: sync.OnceValues(func() (string, error) { return readFile(full) })})
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		l.log.Warn(fmt.Sprintf("not all Python is loaded from %s: %v", dir, err))
	}
	return files
}

func readFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return readSource(f)
}

func readSource(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return "", fmt.Errorf("it is larger than the limit of %d MB on a file of Python", maxFileBytes>>20)
	}
	return string(text), err
}

func unitsOf(files []*file) (units []*unit) {
	byName := map[[2]string]*unit{}
	for _, f := range files {
		top, rest, _ := strings.Cut(strings.TrimPrefix(f.path, f.kind+"/"), "/")
		key := [2]string{f.kind, strings.TrimSuffix(top, ".py")}
		u := byName[key]
		if u == nil {
			u = &unit{kind: key[0], name: key[1]}
			units, byName[key] = append(units, u), u
		}
		u.files = append(u.files, f)
		// As in Python, a package wins over a file of its name.
		if isMain := rest == "__init__.py" || rest == "" && u.plugin == nil; isMain && !strings.HasPrefix(u.name, "_") {
			text, err := f.read()
			plugin := claimsOf(u.name, text)
			plugin.Kind, plugin.Path, plugin.Origin, plugin.Open = f.kind, f.path, f.origin, plugin.Open || rest != ""
			if err != nil {
				plugin.Unreadable = err.Error()
			}
			u.plugin = &plugin
		}
	}
	return units
}
