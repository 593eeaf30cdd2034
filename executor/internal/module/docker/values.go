package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

func dictsOf(v value.Value) []*value.Dict {
	items, _ := value.Items(v)
	dicts := make([]*value.Dict, len(items))
	for i, item := range items {
		dicts[i] = value.AsDict(item)
	}
	return dicts
}

func textsOf(v value.Value) []string {
	items, _ := value.Items(v)
	return value.Strings(items)
}

// textOf is Python's str, but None is empty.
func textOf(v value.Value) string {
	if v == nil {
		return ""
	}
	return value.Str(v)
}

// within returns the dict under a key, which it adds if there is none.
func within(d *value.Dict, key string) *value.Dict {
	if d.DictAt(key) == nil {
		d.Set(key, value.NewDict())
	}
	return d.DictAt(key)
}

// addTo adds an item to the list under a key, unless it is there.
func addTo(d *value.Dict, key string, item value.Value) {
	items, _ := value.Items(d.At(key))
	if !value.Contains(items, item) {
		d.Set(key, value.ListOf(append(slices.Clone(items), item)...))
	}
}

// fill gives a key a value, unless it has a true one.
func fill(d *value.Dict, key string, v value.Value) {
	if !value.Truth(d.At(key)) {
		d.Set(key, v)
	}
}

// under returns a new dict with the keys of both, in which strong wins.
func under(strong, weak *value.Dict) *value.Dict {
	both := value.NewDict()
	both.Update(weak)
	both.Update(strong)
	return both
}

func shortID(id string) string {
	id = strings.TrimPrefix(id, "sha256:")
	return id[:min(len(id), 12)]
}

// sentences joins comments as Salt's Docker states do.
func sentences(comments []string) string {
	if len(comments) > 1 {
		return strings.Join(comments, ". ") + "."
	}
	return strings.Join(comments, "")
}

// planOf is a plan of one step. What act notes in its report is kept if it fails.
func planOf(predicted *value.Dict, would string, act func(context.Context, *report) error) state.Plan {
	run := func(ctx context.Context) (state.Outcome, error) {
		r := report{changes: value.NewDict()}
		err := act(ctx, &r)
		return state.Outcome{Changes: r.changes, Comment: sentences(r.comments)}, err
	}
	return state.Plan{Steps: []state.Step{{Predicted: state.Outcome{Changes: predicted, Comment: would}, Run: run}}}
}

// A report is what a step has done so far.
type report struct {
	changes  *value.Dict
	comments []string
}

func (r *report) say(format string, args ...any) {
	r.comments = append(r.comments, fmt.Sprintf(format, args...))
}
