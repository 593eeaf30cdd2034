package plugins

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pinch/internal/proto/wire"
)

// A Selection is the Python that one executor may have.
type Selection struct {
	library *Library
	plugins []wire.Plugin
	tree    func() answer
}

// ForHost returns what a host may run: no _pillar and no _runners, and nothing that file_acl hides from it.
func (l *Library) ForHost(id string) *Selection {
	return l.selection(func(f *file) bool {
		switch {
		case f.kind == wire.PluginPillar || f.kind == wire.PluginRunners:
			return false
		case f.saltenv == "":
			return l.local // A master's folders are for the controller, as in Salt.
		}
		return l.files.For(id).Sees(f.saltenv, "_"+f.path)
	})
}

// ForController returns what the controller runs for pillars and runners. Those are given their grains.
func (l *Library) ForController() *Selection {
	return l.selection(func(f *file) bool { return f.kind != wire.PluginGrains && f.kind != wire.PluginStates })
}

// ForOrchestration is ForController with the tree's states.
func (l *Library) ForOrchestration() *Selection {
	return l.selection(func(f *file) bool { return f.kind != wire.PluginGrains })
}

// Manifest is what goes with a job. An executor on this machine imports from python_path itself.
func (s *Selection) Manifest(onThisMachine bool) wire.Python {
	manifest := wire.Python{Plugins: s.plugins, HasPath: len(s.library.Path) > 0}
	if onThisMachine {
		manifest.LocalPath = s.library.path.folders()
	}
	return manifest
}

// selection takes, of the units with one name, the first that has visible files.
func (l *Library) selection(visible func(*file) bool) *Selection {
	scan := l.scan()
	var key strings.Builder
	sees := map[*file]bool{}
	for _, u := range scan.units() {
		for _, f := range u.files {
			sees[f] = visible(f)
			fmt.Fprint(&key, sees[f])
		}
	}
	if known, ok := scan.selections.Load(key.String()); ok {
		return known.(*Selection)
	}
	s := &Selection{library: l}
	var files []*file
	chosen := map[[2]string]*unit{}
	for _, u := range scan.units() {
		own := slices.DeleteFunc(slices.Clone(u.files), func(f *file) bool { return !sees[f] })
		key := [2]string{u.kind, u.name}
		switch winner := chosen[key]; {
		case len(own) == 0:
		case winner != nil:
			if scan.named == "" {
				noteRival(s.plugins, winner, u)
			}
		default:
			files, chosen[key] = append(files, own...), u
			if u.plugin != nil && slices.ContainsFunc(own, func(f *file) bool { return f.path == u.plugin.Path }) {
				s.plugins = append(s.plugins, *u.plugin)
			}
		}
	}
	s.tree = sync.OnceValue(func() answer { return bundle(files) })
	known, _ := scan.selections.LoadOrStore(key.String(), s)
	return known.(*Selection)
}

// noteRival is for two saltenvs that differ about a plug-in, when nobody has said which is meant.
func noteRival(plugins []wire.Plugin, winner, loser *unit) {
	if winner.files[0].saltenv == "" || winner.plugin == nil {
		return
	}
	same := slices.EqualFunc(winner.files, loser.files, func(a, b *file) bool {
		textA, _ := a.read()
		textB, _ := b.read()
		return textA == textB
	})
	if i := slices.IndexFunc(plugins, func(p wire.Plugin) bool { return p.Path == winner.plugin.Path }); i >= 0 && !same {
		plugins[i].Rival = cmp.Or(plugins[i].Rival, loser.files[0].saltenv)
	}
}

// bundle leaves out a file that cannot be read. A plug-in says so itself, and any other fails the import that wants it.
func bundle(files []*file) answer {
	contents, size := map[string]string{}, 0
	for _, f := range files {
		if text, err := f.read(); err == nil {
			contents[f.path], size = text, size+len(text)
		}
		if size > maxTreeBytes {
			return answerTo(wire.AskTree, wire.PythonAnswer{}, fmt.Errorf("the tree has more than the limit of %d MB of Python", maxTreeBytes>>20))
		}
	}
	return inOwnFolder(wire.AskTree, contents, nil)
}
