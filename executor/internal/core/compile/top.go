package compile

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/match"
	"pinch/internal/salt/topfile"
)

// Top returns the SLS names that the top files give this host.
func (t *Tree) Top(ctx context.Context) ([]Selection, error) {
	opts := t.options()
	saltenvs := t.topSaltenvs()
	tops := map[string][]topfile.Target{}
	candidates, err := t.mayHaveTop(ctx, saltenvs)
	problems := []error{err}
	for _, saltenv := range candidates {
		ref, ok := fileclient.ParseRef(opts.Top, saltenv)
		if !ok {
			ref = fileclient.Ref{Saltenv: saltenv, Path: opts.Top}
		}
		if _, err := t.Files.Stat(ctx, ref); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		targets, err := t.readTop(ctx, ref, map[fileclient.Ref]bool{})
		tops[saltenv], problems = targets, append(problems, err)
	}
	m := matching{Tree: t, nodegroups: opts.Nodegroups, problems: problems, selected: map[fileclient.Ref]bool{}}
	for _, target := range mergeTops(saltenvs, tops, opts) {
		if only := opts.Saltenv; only == "" || only == target.Saltenv {
			m.consider(target)
		}
	}
	return m.selections, fault.Compile.Group("", m.problems...)
}

func (t *Tree) mayHaveTop(ctx context.Context, saltenvs []string) ([]string, error) {
	top, _ := fileclient.ParseRef("salt://"+strings.TrimPrefix(t.options().Top, "salt://"), "")
	if top.Saltenv != "" {
		return saltenvs, nil // They all share one.
	}
	return t.Files.SaltenvsWith(ctx, saltenvs, top.Path)
}

// topSaltenvs returns the saltenvs whose top files count.
func (t *Tree) topSaltenvs() []string {
	opts := t.options()
	if only := cmp.Or(opts.Saltenv, opts.TopSaltenv); only != "" {
		return []string{only}
	}
	candidates := opts.EnvOrder
	if len(candidates) == 0 {
		candidates = append([]string{"base"}, t.Saltenvs...)
	}
	var saltenvs []string
	for _, saltenv := range candidates {
		if saltenv != "__env__" && t.hasSaltenv(saltenv) && !slices.Contains(saltenvs, saltenv) {
			saltenvs = append(saltenvs, saltenv)
		}
	}
	return saltenvs
}

func (t *Tree) readTop(ctx context.Context, ref fileclient.Ref, seen map[fileclient.Ref]bool) ([]topfile.Target, error) {
	seen[ref] = true
	rendered, err := t.Render(ctx, ref, "")
	if err != nil {
		f := fault.Of(err)
		f.Lead = "Unable to render top file: "
		return nil, f
	}
	file, err := topfile.Parse(rendered, ref.Path)
	problems := []error{err}
	for _, pattern := range file.Include {
		for _, sls := range t.expand(ctx, ref.Saltenv, pattern) {
			// As in Salt, an include that matches nothing is empty.
			if included, err := t.locate(ctx, ref.Saltenv, sls); !errors.Is(err, fs.ErrNotExist) && !seen[included] {
				targets, err := t.readTop(ctx, included, seen)
				file.Targets, problems = append(file.Targets, targets...), append(problems, err)
			}
		}
	}
	return file.Targets, errors.Join(problems...)
}

// mergeTops applies top_file_merging_strategy to the top files of several saltenvs.
func mergeTops(saltenvs []string, tops map[string][]topfile.Target, opts options) []topfile.Target {
	strategy := opts.TopMerging
	var merged []topfile.Target
	positions := map[string]int{}
	add := func(targets []topfile.Target, only string) {
		for _, target := range targets {
			key := target.Saltenv + "\x00" + target.Expression
			i, known := positions[key]
			switch {
			case only != "" && target.Saltenv != only:
			case !known:
				positions[key], merged = len(merged), append(merged, target)
			case strategy == "merge_all":
				merged[i].Items = slices.Concat(merged[i].Items, target.Items)
			default:
				merged[i] = target
			}
		}
	}
	if strategy != "same" && strategy != "merge_all" {
		add(tops["base"], "")
	}
	for _, saltenv := range saltenvs {
		switch {
		case strategy == "merge_all":
			add(tops[saltenv], "")
		case strategy == "same" && len(tops[saltenv]) == 0:
			add(tops[opts.DefaultTop], saltenv)
		case strategy == "same", !slices.ContainsFunc(merged, func(t topfile.Target) bool { return t.Saltenv == saltenv }):
			add(tops[saltenv], saltenv)
		}
	}
	return merged
}

// targetOptions are the keys under a target that name no saltenv.
var targetOptions = []string{"match", "order", "ignore_missing"}

type matching struct {
	*Tree
	nodegroups *value.Dict
	selections []Selection
	selected   map[fileclient.Ref]bool // With an SLS name for the path.
	problems   []error
}

func (m *matching) consider(target topfile.Target) {
	r := m.Renderer
	fits, err := target.Fits(match.Subject{ID: r.Grains.StringAt("id"), Grains: r.Grains, Pillar: r.Pillar}, m.nodegroups)
	m.problems = append(m.problems, r.Tolerate(err))
	if !fits {
		return
	}
	for _, item := range target.Items {
		pair, isPair := item.(*value.Dict)
		switch key := firstKey(pair); {
		case !isPair && item != nil:
			m.add(target.Saltenv, value.Str(item))
		case key == "subfilter":
			for expression, items := range pair.DictAt(key).All() {
				m.consider(topfile.Target{Saltenv: target.Saltenv, Expression: value.Str(expression), Items: value.OneOrMany(items), Where: target.Where})
			}
		case key != "" && !slices.Contains(targetOptions, key):
			m.add(key, pair.StringAt(key))
		}
	}
}

func (m *matching) add(saltenv, name string) {
	i := slices.IndexFunc(m.selections, func(s Selection) bool { return s.Saltenv == saltenv })
	if i < 0 {
		i, m.selections = len(m.selections), append(m.selections, Selection{Saltenv: saltenv})
	}
	if key := (fileclient.Ref{Saltenv: saltenv, Path: name}); !m.selected[key] {
		m.selected[key] = true
		m.selections[i].Names = append(m.selections[i].Names, name)
	}
}
