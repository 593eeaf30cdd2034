package filecopy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/plural"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// maxListed is how many paths of each kind of outcome a result names. The rest are counted.
const maxListed = 1000

// A tally is what became of one host's copy.
type tally struct {
	keepsAll bool
	// kinds are indexed by wire.CopyChange.
	kinds [wire.CopyFailed + 1]outcomes
	bytes int64
	// whole says that the copy has reached its end, and brokenOff why the controller has ended it before.
	whole     bool
	brokenOff error
}

type outcomes struct {
	files, folders int
	listed         []wire.CopyOutcome
}

func (t *tally) add(outcome wire.CopyOutcome) {
	outcome.Change = min(outcome.Change, wire.CopyFailed)
	kind := &t.kinds[outcome.Change]
	if outcome.Kind == wire.CopyFolder {
		kind.folders++
	} else {
		kind.files++
	}
	t.bytes += outcome.Size
	if t.keepsAll || outcome.Change != wire.CopySame && len(kind.listed) < maxListed {
		const maxText = 4096 // A host has written these.
		outcome.Path, outcome.Why = outcome.Path[:min(len(outcome.Path), maxText)], outcome.Why[:min(len(outcome.Why), maxText)]
		kind.listed = append(kind.listed, outcome)
	}
}

func (o outcomes) count() int { return o.files + o.folders }

// lines has one for each path, in order.
func (o outcomes) lines() []string {
	var lines []string
	for _, outcome := range o.listed {
		line := outcome.Path
		if outcome.Kind == wire.CopyFolder {
			line += "/"
		}
		if line != "" && outcome.Why != "" {
			line += ": "
		}
		lines = append(lines, line+outcome.Why)
	}
	slices.Sort(lines)
	if more := o.count() - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("... and %d more", more))
	}
	return lines
}

// ending says why a copy did not reach its end, or is empty.
func (t *tally) ending(r result.Result) string {
	switch {
	case t.brokenOff != nil:
		return t.brokenOff.Error()
	case r.Retcode != 0 && r.Return != nil:
		return value.Str(r.Return)
	case r.Retcode != 0 || !t.whole:
		return "the copy did not reach its end"
	}
	return ""
}

// resultOf gives a copy the result of one state, so that all which reports on states reports on it.
func (c *Copy) resultOf(r result.Result, t *tally) result.Result {
	ending := t.ending(r)
	failed := ending != "" || t.kinds[wire.CopyFailed].count() > 0 || c.Strict && t.kinds[wire.CopyLeftOut].count() > 0
	if failed {
		r.Retcode = cmp.Or(r.Retcode, 1)
	}
	if n := t.kinds[wire.CopyLeftOut].count(); n > 0 {
		c.controller.Log.Warn(fmt.Sprintf("%s: %s left out", r.ID, plural.Count(n, "name")))
	}
	if c.AsSalt {
		r.Return = t.asSalt(c.dest, ending, c.Preview)
		return r
	}
	changes := value.NewDict()
	for change, key := range []string{wire.CopyNew: "new", wire.CopyUpdated: "updated", wire.CopyAdjusted: "adjusted"} {
		if key != "" && t.kinds[change].count() > 0 {
			changes.Set(key, value.ListOf(t.kinds[change].lines()...))
		}
	}
	var verdict value.Value = !failed
	if c.Preview && !failed && changes.Len() > 0 {
		verdict = nil
	}
	name, function := c.dest, "sent"
	if c.function == wire.CopyFromHost {
		function = "fetched"
	}
	name = strings.ReplaceAll(cmp.Or(name, "~"), "_|-", "_-")
	r.Return = value.DictOf("cp_|-"+name+"_|-"+name+"_|-"+function, value.DictOf(
		"name", name, "changes", changes, "result", verdict, "comment", c.comment(t, ending), "__run_num__", 0,
		"start_time", r.Started.Format("15:04:05.000000"), "duration", float64(r.Duration.Microseconds())/1000, "__id__", name))
	r.Outputter, r.Previewed = "highstate", c.Preview
	return r
}

func (c *Copy) comment(t *tally, ending string) string {
	var lines []string
	copied, same := t.kinds[wire.CopyNew].files+t.kinds[wire.CopyUpdated].files, t.kinds[wire.CopySame].files+t.kinds[wire.CopyAdjusted].files
	failures := t.kinds[wire.CopyFailed]
	if copied+same > 0 || ending == "" && failures.count() == 0 {
		verb := "copied"
		if c.Preview {
			verb = "would be copied"
		}
		lines = append(lines, fmt.Sprintf("%s %s (%s), %d already there", plural.Count(copied, "file"), verb, size(t.bytes), same))
	}
	for _, line := range t.kinds[wire.CopyLeftOut].lines() {
		lines = append(lines, "Left out: "+line)
	}
	lines = append(lines, failures.lines()...)
	if ending != "" {
		lines = append(lines, ending)
	}
	text := strings.Join(lines, "\n")
	isRefused := strings.Contains(text, "permission denied") || strings.Contains(text, "operation not permitted")
	if isRefused && !strings.Contains(text, "\nhint: ") {
		text += "\nhint: if it is the host that refuses, --sudo copies as root"
	}
	return text
}

// asSalt maps each file to True, or to why it failed. A preview has None for one that it would change.
func (t *tally) asSalt(dest, ending string, preview bool) *value.Dict {
	var all []wire.CopyOutcome
	for _, kind := range t.kinds {
		all = append(all, kind.listed...)
	}
	slices.SortFunc(all, func(a, b wire.CopyOutcome) int { return cmp.Compare(a.Path, b.Path) })
	files := value.NewDict()
	for _, outcome := range all {
		switch {
		case outcome.Why != "":
			files.Set(cmp.Or(outcome.Path, dest), outcome.Why)
		case outcome.Kind == wire.CopyFolder:
		case preview && outcome.Change != wire.CopySame:
			files.Set(outcome.Path, nil)
		default:
			files.Set(outcome.Path, true)
		}
	}
	if ending != "" {
		files.Set(dest, ending)
	}
	return files
}
