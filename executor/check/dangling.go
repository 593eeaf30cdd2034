package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/fnmatch"
)

// A dangling requisite names a state that was not loaded with it, but may be in a real run.
type dangling struct {
	Finding
	module, name string // The module is empty for an extend.
}

var (
	// computedName finds an ID or a name that a template prints, whole or in part.
	computedName = regexp.MustCompile(`(?m)^['"]?((?:[^\s#{].*)?\{\{.*?)['"]?:[ \t]*$|^ +- name: +['"]?(.*\{\{.*?)['"]?[ \t]*$`)
	printed      = regexp.MustCompile(`\{\{.*?\}\}`)
)

// postpone keeps a fault of the kind NoState until the whole tree has been seen.
func (j run) postpone(ctx context.Context, f *fault.Fault) {
	finding := findingOf(errorIf(j.certain(ctx, f.File)), f)
	finding.File, finding.Hosts = j.Locate(j.saltenv, f.File), j.hosts()
	j.dangling = append(j.dangling, dangling{finding, f.Module, f.Subject})
}

func (r *Report) settleDangling() {
	for _, d := range r.dangling {
		written, computed := r.searchOthers(d)
		switch sls, declared := r.declared[d.name]; {
		case declared && !strings.HasSuffix(slsName(d.File), "."+sls):
			d.Severity, d.Message = NotJudged, fmt.Sprintf("it needs '%s', so it works only together with the SLS %s", d.name, sls)
		case written || strings.ContainsAny(d.name, "*?["):
			d.Severity, d.Message = NotJudged, fmt.Sprintf("it needs '%s', which another SLS may declare", d.name)
		case computed:
			d.Severity = min(d.Severity, Warning)
		}
		r.add(d.Finding)
	}
	r.dangling = nil
}

// searchOthers reports whether the text of another SLS has the missing name, and whether one could compute it.
func (r *Report) searchOthers(d dangling) (written, computed bool) {
	literal := regexp.MustCompile(`(?m)^(\s+- name: +)?['"]?` + regexp.QuoteMeta(strings.ToValidUTF8(d.name, "")) + `['"]?:?\s*$`)
	for file, text := range r.texts {
		if file != d.File {
			written = written || literal.MatchString(text) || strings.HasSuffix(slsName(file), "."+d.name)
			computed = computed || d.mayComeFrom(text)
		}
	}
	return written, computed
}

func (d dangling) mayComeFrom(text string) bool {
	if d.module == "sls" || d.module != "id" && !strings.Contains(text, " "+d.module) {
		return false
	}
	return slices.ContainsFunc(computedName.FindAllStringSubmatch(text, -1), func(m []string) bool {
		return fnmatch.Match(printed.ReplaceAllString(m[1]+m[2], "*"), d.name)
	})
}
