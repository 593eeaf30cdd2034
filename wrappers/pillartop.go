package wrappers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/match"
	"pinch/internal/salt/topfile"
)

// A pick is an SLS name, or a glob of them, that the top file gives the host.
type pick struct {
	env, name string
	where     fault.Place
	optional  bool
}

// A top is what the top files say. Hosts for which those come out the same share it.
type top struct {
	files []topFile
	// targets are in the order in which they count.
	targets []topfile.Target
	// byID has the positions of the targets that are one host's ID, and others those of the rest.
	byID   map[string][]int
	others []int
}

type topFile struct {
	path string
	data value.Value
}

func (f topFile) isSame(other topFile) bool {
	data, isDict := f.data.(*value.Dict)
	return f.path == other.path && (isDict && data == value.AsDict(other.data) || f.data == nil && other.data == nil)
}

func (r *pillarRun) top(ctx context.Context, pillarenv string) *top {
	envs := []string{pillarenv}
	if pillarenv == "" {
		envs = r.roots.names()
	}
	var files []topFile
	for _, env := range envs {
		files = append(files, r.readTop(ctx, env, strings.TrimPrefix(r.options.Top, "salt://"), map[string]bool{})...)
	}
	if last := r.lastTop.Load(); last != nil && slices.EqualFunc(last.files, files, topFile.isSame) {
		return last
	}
	t := &top{files: files, targets: r.targetsOf(files), byID: map[string][]int{}}
	for i, target := range t.targets {
		if target.IsID() {
			t.byID[target.Expression] = append(t.byID[target.Expression], i)
		} else {
			t.others = append(t.others, i)
		}
	}
	if r.faults == nil {
		r.lastTop.Store(t)
	}
	return t
}

// readTop returns a top file, and then those that it includes.
func (r *pillarRun) readTop(ctx context.Context, env, path string, seen map[string]bool) []topFile {
	seen[path] = true
	rendered, _ := r.file(ctx, env, path, "", nil)
	files := []topFile{{path, rendered}}
	for _, pattern := range topfile.Includes(rendered) {
		for _, sls := range r.roots.expand(ctx, env, pattern) {
			if path := r.roots.locate(env, sls); !seen[path] {
				files = append(files, r.readTop(ctx, env, path, seen)...)
			}
		}
	}
	return files
}

// targetsOf puts the targets of top files in order. One that an earlier file has is replaced.
func (r *pillarRun) targetsOf(files []topFile) []topfile.Target {
	var targets []topfile.Target
	positions, envOrder := map[[2]string]int{}, map[string]int{}
	for _, f := range files {
		file, err := topfile.Parse(f.data, f.path)
		r.fail("The pillar's top file is malformed.", err)
		for _, t := range file.Targets {
			key := [2]string{t.Saltenv, t.Expression}
			if i, known := positions[key]; known {
				targets[i] = t
				continue
			}
			if _, known := envOrder[t.Saltenv]; !known {
				envOrder[t.Saltenv] = len(targets)
			}
			positions[key], targets = len(targets), append(targets, t)
		}
	}
	// The last environment wins. Those that env_order names come after the others.
	for i, env := range slices.Backward(r.options.EnvOrder) {
		envOrder[env] = len(targets) + i
	}
	slices.SortStableFunc(targets, func(a, b topfile.Target) int {
		orderA, _ := a.Option("order").(int64)
		orderB, _ := b.Option("order").(int64)
		return cmp.Or(cmp.Compare(envOrder[a.Saltenv], envOrder[b.Saltenv]), cmp.Compare(orderA, orderB))
	})
	return targets
}

func (r *pillarRun) picks(top *top, pillarenv string) []pick {
	var picks []pick
	picked := map[[2]string]bool{}
	subject := match.Subject{ID: r.renderer.Grains.StringAt("id"), Grains: r.renderer.Grains, Pillar: r.renderer.Pillar}
	candidates := slices.Concat(top.byID[subject.ID], top.others)
	slices.Sort(candidates)
	for _, i := range candidates {
		t := top.targets[i]
		if pillarenv != "" && t.Saltenv != pillarenv {
			continue
		}
		fits, err := t.Fits(subject, r.options.Nodegroups)
		r.fail("The pillar's top file has a bad target.", r.renderer.Tolerate(err))
		if !fits {
			continue
		}
		optional := value.Truth(t.Option("ignore_missing"))
		for _, name := range t.Names() {
			if key := [2]string{t.Saltenv, name}; !picked[key] {
				picked[key], picks = true, append(picks, pick{t.Saltenv, name, t.Where, optional})
			}
		}
	}
	return picks
}
