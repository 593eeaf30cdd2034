package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/hashicorp/go-multierror"

	"pinch/executor/internal/core/fileclient"
	"pinch/internal/lang/value"
	"pinch/internal/salt/match"
	"pinch/internal/salt/topfile"
)

// Top returns the SLS names that the top files give this host.
func (t *Tree) Top(ctx context.Context) ([]Selection, error) {
	opts := t.Renderer.Opts
	saltenvs := t.topSaltenvs()
	tops := map[string][]topfile.Target{}
	var problems *multierror.Error
	for _, saltenv := range saltenvs {
		ref, ok := fileclient.ParseRef(opts.StringAt("state_top"), saltenv)
		if !ok {
			ref = fileclient.Ref{Saltenv: saltenv, Path: opts.StringAt("state_top")}
		}
		if _, err := t.Files.Stat(ctx, ref); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		targets, err := t.readTop(ctx, ref, map[fileclient.Ref]bool{})
		tops[saltenv], problems = targets, multierror.Append(problems, err)
	}
	m := matching{Tree: t, problems: problems}
	for _, target := range mergeTops(saltenvs, tops, opts) {
		if only := opts.StringAt("saltenv"); only == "" || only == target.Saltenv {
			m.consider(target)
		}
	}
	return m.selections, m.problems.ErrorOrNil()
}

// topSaltenvs returns the saltenvs whose top files count.
func (t *Tree) topSaltenvs() []string {
	opts := t.Renderer.Opts
	if only := cmp.Or(opts.StringAt("saltenv"), opts.StringAt("state_top_saltenv")); only != "" {
		return []string{only}
	}
	candidates := value.Strings(value.OneOrMany(opts.At("env_order")))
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
		return nil, fmt.Errorf("Unable to render top file: %w", err)
	}
	file, err := topfile.Parse(rendered, ref.Path)
	problems := multierror.Append(nil, err)
	for _, pattern := range file.Include {
		for _, sls := range t.expand(ctx, ref.Saltenv, pattern) {
			// As in Salt, an include that matches nothing is empty.
			if included, err := t.locate(ctx, ref.Saltenv, sls); !errors.Is(err, fs.ErrNotExist) && !seen[included] {
				targets, err := t.readTop(ctx, included, seen)
				file.Targets, problems = append(file.Targets, targets...), multierror.Append(problems, err)
			}
		}
	}
	return file.Targets, problems.ErrorOrNil()
}

// mergeTops applies top_file_merging_strategy to the top files of several saltenvs.
func mergeTops(saltenvs []string, tops map[string][]topfile.Target, opts *value.Dict) []topfile.Target {
	strategy := opts.StringAt("top_file_merging_strategy")
	var merged []topfile.Target
	add := func(targets []topfile.Target, only string) {
		for _, target := range targets {
			i := slices.IndexFunc(merged, func(t topfile.Target) bool { return t.Saltenv == target.Saltenv && t.Expression == target.Expression })
			switch {
			case only != "" && target.Saltenv != only:
			case i < 0:
				merged = append(merged, target)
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
			add(tops[opts.StringAt("default_top")], saltenv)
		case strategy == "same", !slices.ContainsFunc(merged, func(t topfile.Target) bool { return t.Saltenv == saltenv }):
			add(tops[saltenv], saltenv)
		}
	}
	return merged
}

type matching struct {
	*Tree
	selections []Selection
	problems   *multierror.Error
}

func (m *matching) consider(target topfile.Target) {
	r := m.Renderer
	fits, err := target.Fits(match.Subject{ID: r.Grains.StringAt("id"), Grains: r.Grains, Pillar: r.Pillar}, r.Opts.DictAt("nodegroups"))
	m.problems = multierror.Append(m.problems, r.Tolerate(err))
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
		case key != "match" && key != "order" && key != "ignore_missing" && key != "":
			m.add(key, pair.StringAt(key))
		}
	}
}

func (m *matching) add(saltenv, name string) {
	i := slices.IndexFunc(m.selections, func(s Selection) bool { return s.Saltenv == saltenv })
	if i < 0 {
		i, m.selections = len(m.selections), append(m.selections, Selection{Saltenv: saltenv})
	}
	if !slices.Contains(m.selections[i].Names, name) {
		m.selections[i].Names = append(m.selections[i].Names, name)
	}
}
