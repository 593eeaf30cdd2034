package check

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"pinch/executor/internal/core/state"
	"pinch/internal/base/offline"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
	"pinch/internal/salt/render"
)

var (
	// branching is what can keep a later line of a template from running.
	branching = regexp.MustCompile(`(?s)\{[%{][^}]*\b(if|for|macro|and|or|defined)\b|\bsalt\.get\b`)
	// readsData is what can make a template give something else for another host.
	readsData = regexp.MustCompile(`(?s)\b(pillar|grains|opts)\s*[.\[|]|\bsalt\s*[.\[]|\{[%{][^}]*\b(pillar|grains|opts|import\w*|include|extends)\b`)
	noSuchSLS = regexp.MustCompile(`^No matching sls found for '(.*?)' in env`)
)

// nearbyLines is how far from its cause a fault in YAML is taken to show.
const nearbyLines = 3

// certain reports whether what a file rendered to here is what it would render to in a real run.
func (j run) certain(ctx context.Context, file string) bool {
	return !j.alone && !j.PillarUnknown || !readsData.MatchString(j.sourceText(ctx, file))
}

// fault records a fault of rendering or compiling, with the weight that what is known of the host allows.
func (j run) fault(ctx context.Context, err error) {
	if m := renderingFailed.FindStringSubmatch(err.Error()); m != nil {
		j.saltenv = cmp.Or(m[1], j.saltenv)
	}
	f := findingOf(Error, err)
	certain := j.certain(ctx, f.File)
	inTemplate, isInTemplate := errors.AsType[*jinja.Error](err)
	switch {
	case errors.Is(err, offline.ErrNeedsHost):
	case isInTemplate && (!certain || j.mayLackData(inTemplate)):
		f.Severity, f.Message = NotJudged, "it may need other pillar or grains: "+f.Message
	case certain:
	case errors.As(err, new(*render.DataError)):
		f.Severity = errorIf(!printsNear(j.sourceText(ctx, f.File), f.Line))
	case strings.HasPrefix(f.Message, "Specified SLS"):
		f.Severity = errorIf(alwaysIncludes(j.sourceText(ctx, f.File), strings.Fields(f.Message)[2]))
	default:
		f.Severity = Warning
	}
	j.placeInTop(ctx, &f)
	j.tell(f)
}

// mayLackData reports whether the host's real pillar or grains could cure a template's fault.
func (j run) mayLackData(fault *jinja.Error) bool {
	return len(fault.Callers) > 0 && (j.alone || j.PillarUnknown) ||
		j.GrainsAssumed && strings.Contains(fault.Source, "grains") ||
		j.PillarAssumed && readsData.MatchString(fault.Source)
}

// printsNear reports whether a template prints something close to a line, which may be what broke the YAML there.
func printsNear(text string, line int) bool {
	lines := strings.Split(text, "\n")
	from, to := min(max(line-1-nearbyLines, 0), len(lines)), min(line+nearbyLines, len(lines))
	return strings.Contains(strings.Join(lines[from:to], ""), "{{")
}

// alwaysIncludes reports whether an include is written out, with no branch before it.
func alwaysIncludes(text, sls string) bool {
	at := strings.Index(text, sls[strings.LastIndex(sls, ".")+1:]+"\n")
	return at >= 0 && !branching.MatchString(text[:at])
}

// placeInTop finds where a top file names an SLS that does not exist.
func (j run) placeInTop(ctx context.Context, f *Finding) {
	m := noSuchSLS.FindStringSubmatch(f.Message)
	if m == nil || f.File != "" {
		return
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\r[],'\"", r) }
	for _, top := range j.tops {
		for i, line := range strings.Split(j.text(ctx, top), "\n") {
			if slices.Contains(strings.FieldsFunc(line, isSeparator), m[1]) {
				f.File, f.Line = j.Locate(top.Saltenv, top.Path), i+1
				return
			}
		}
	}
}

var stateName = regexp.MustCompile(`^[a-z][a-z0-9_]*\.[a-z][a-z0-9_]*$`)

// holdsStates tells an SLS of states from pillar or other data that is kept in the state tree.
func (t Tree) holdsStates(rendered value.Value) bool {
	data, _ := rendered.(*value.Dict)
	table := *state.TableOf(t.host())
	if data.Has("extend") || data.Has("include") && data.Len() == 1 {
		return true
	}
	nearState := func(name string) bool {
		return table[name] != nil || stateName.MatchString(name) && suggest.Closest(name, maps.Keys(table)) != ""
	}
	for _, body := range data.All() {
		if text, ok := body.(string); ok && nearState(strings.SplitN(text, " ", 2)[0]) {
			return true
		}
		declarations, _ := body.(*value.Dict)
		for key, v := range declarations.All() {
			name := value.Str(key)
			args, isList := value.Items(v)
			if nearState(name) || isList && stateName.MatchString(name) ||
				slices.ContainsFunc(args, func(arg value.Value) bool { return nearState(name + "." + value.Str(arg)) }) {
				return true
			}
		}
	}
	return false
}
