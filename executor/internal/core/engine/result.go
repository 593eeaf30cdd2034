package engine

import (
	"strings"
	"time"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
)

type status int

const (
	succeeded status = iota
	failed
	pending // A preview found something to do.
)

// value is Salt's `result`.
func (s status) value() value.Value {
	if s == pending {
		return nil
	}
	return s == succeeded
}

type result struct {
	status   status
	changes  *value.Dict
	comments []string
	warnings []string

	notRun     bool // onchanges or onfail held it back.
	skipWatch  bool // onlyif, unless or creates held it back.
	stillWatch bool
	skipReq    bool // Its changes set off no watch, listen, onchanges or prereq.
	observes   bool // It is pending only because a preview does not look.
	undecided  bool // It has run, and gave None.
	untold     bool // It is pending for want of what an earlier state may provide.
	parallel   bool // It is a command that others need not wait for.
	overtook   overtaken
	// unshown is set in a review.
	unshown state.Unshown
	// own has the further keys of a state that gives its own result.
	own *value.Dict
}

func failure(err error) *result { return &result{status: failed, comments: []string{err.Error()}} }

// changed counts a pending state as changed even when it cannot say how, as a
// command cannot, so that a preview shows what that would set off.
func (r *result) changed() bool { return r.changes.Len() > 0 || r.willAct() }

func (r *result) willAct() bool { return r.status == pending && !r.observes && !r.undecided }

func (r *result) comment() string { return strings.Join(r.comments, "\n") }

func (r *result) add(o state.Outcome) {
	if o.Comment != "" {
		r.comments = append(r.comments, o.Comment)
	}
	if r.changes == nil {
		r.changes = value.NewDict()
	}
	if o.Changes != nil {
		nested.Update(r.changes, value.DeepCopy(o.Changes), false)
	}
}

// adopt takes the result that a step gives as its own.
func (r *result) adopt(o state.Outcome, preview bool) {
	r.own = o.Own.Copy()
	warnings, _ := r.own.Delete("warnings")
	r.warnings = append(r.warnings, value.Strings(value.OneOrMany(warnings))...)
	r.skipWatch, r.stillWatch = value.Truth(r.own.At("skip_watch")), value.Truth(r.own.At("force_mod_watch"))
	r.skipReq = value.Truth(r.own.At("skip_req"))
	if o.Pending && !preview {
		r.status, r.undecided = pending, true
	}
}

// A part is a state that another has run, and reports in its sub_state_run.
type part struct {
	chunk  compile.Chunk
	result *result
}

// takeParts takes them out of the result, to be shown as states of their own. As in Salt, state.single leaves them in.
func (r *result) takeParts(parent compile.Chunk) (parts []part) {
	if r.own == nil || parent.SLS == "" || parent.NoLog() {
		return nil
	}
	reported, _ := r.own.Delete("sub_state_run")
	for _, item := range value.OneOrMany(reported) {
		d, _ := item.(*value.Dict)
		low := value.DictOf("state", parent.Module, "fun", "sub_state_run", "__id__", parent.ID, "name", d.At("name"))
		low.Update(d.DictAt("low"))
		low.Set("__sls__", parent.SLS)
		res := &result{changes: d.DictAt("changes"), comments: value.Strings(value.OneOrMany(d.At("comment"))), undecided: true}
		if d.At("result") == nil {
			res.status = pending
		} else if !value.Truth(d.At("result")) {
			res.status = failed
		}
		parts = append(parts, part{compile.NewChunk(low, parent.Place), res})
	}
	return parts
}

// hidden is the result of a state with no_log: it says how the state went, and nothing else.
func (r *result) hidden() *result {
	const note = "hidden by no_log"
	h := *r
	h.comments, h.changes, h.warnings, h.own = []string{"The comment is " + note}, nil, nil, nil
	if r.changes.Len() > 0 {
		h.changes = value.DictOf("no_log", "The changes are "+note)
	}
	if len(r.warnings) > 0 {
		h.warnings = []string{"The warnings are " + note}
	}
	return &h
}

// prepend puts what happened earlier in the same state before r.
func (r *result) prepend(earlier *result) {
	later := state.Outcome{Changes: r.changes, Comment: r.comment()}
	r.changes, r.comments = earlier.changes, earlier.comments
	r.add(later)
	r.unshown.Files, r.unshown.Facts = append(earlier.unshown.Files, r.unshown.Files...), append(earlier.unshown.Facts, r.unshown.Facts...)
	r.untold = r.untold || earlier.untold
	if r.status == succeeded {
		r.status = earlier.status
	}
}

func (r *result) data(c compile.Chunk, number int, started time.Time) *value.Dict {
	d := value.DictOf(
		"name", c.Name, "changes", r.changes, "result", r.status.value(), "comment", r.comment(),
		"__sls__", c.Low.At("__sls__"), "__run_num__", number,
		"start_time", started.Format("15:04:05.000000"), "duration", float64((time.Since(started)-r.overtook.idle).Microseconds())/1000,
		"__id__", c.ID,
	)
	for key, v := range r.own.All() {
		if key == "name" || !d.Has(key) {
			d.Set(key, v)
		}
	}
	if len(r.warnings) > 0 {
		d.Set("warnings", r.warnings)
	}
	if r.notRun {
		d.Set("__state_ran__", false)
	}
	if r.status == pending && r.observes {
		d.Set("__observes__", true)
	}
	if r.parallel {
		d.Set("__parallel__", true)
	}
	if r.skipWatch {
		d.Set("skip_watch", true)
	}
	return d
}
