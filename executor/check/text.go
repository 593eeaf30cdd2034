package check

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"strings"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/engine"
	"pinch/executor/internal/core/fileclient"
	"pinch/internal/base/fault"
	"pinch/internal/base/suggest"
	"pinch/internal/salt/render"
)

var (
	stateLine  = regexp.MustCompile(`(?m)^[^\s#].*:[ \t]*\n +([a-z][a-z0-9_]*)\.([a-z][a-z0-9_]*):?[ \t]*$`)
	sourceLine = regexp.MustCompile(`(?m)^ +- source: +['"]?(salt://[^\s{'"]+)['"]?[ \t]*$`)
)

// slsFiles returns every SLS of the tree.
func (r *Report) slsFiles(ctx context.Context, t Tree) (all []fileclient.Ref) {
	for _, saltenv := range t.host().Saltenvs {
		listing, err := t.host().Files.Listing(ctx, saltenv)
		if err != nil {
			r.Add(Error, err)
			continue
		}
		for _, e := range listing.Entries {
			if stem, ok := strings.CutSuffix(e.Path, ".sls"); ok && !strings.Contains(stem, ".") {
				all = append(all, fileclient.Ref{Saltenv: saltenv, Path: e.Path})
			}
		}
	}
	return all
}

func slsName(file string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(file, ".sls"), "/init"), "/", ".")
}

// inspect reads a template and those that it imports, in all their branches. sls is
// empty for a file template. reached says that something is certain to render it.
func (r *Report) inspect(ctx context.Context, t Tree, ref fileclient.Ref, sls string, reached bool) {
	h, local := t.host(), t.Locate(ref.Saltenv, ref.Path)
	if certain, seen := r.inspected[local]; seen && (certain || !reached) {
		return
	}
	put(&r.inspected, local, reached)
	text := t.text(ctx, ref)
	if sls == "" && strings.ContainsRune(text, 0) {
		return
	}
	found, err := t.renderer(ctx).Check(ctx, render.Source{Text: text, Path: ref.Path, Saltenv: ref.Saltenv, SLS: sls})
	if err != nil {
		f := findingOf(errorIf(reached), err)
		f.File, f.fromText = local, true
		r.add(f)
		return
	}
	file := r.factsOf(text)
	always := func(line int) bool { return reached && !file.branchesBy(line) }
	tell := func(line int, message string) {
		r.add(Finding{Severity: errorIf(always(line)), File: local, Line: line, Message: message, fromText: true, absent: true})
	}
	for _, call := range found.Functions {
		if _, err := h.FindFunction(ctx, call.Name); err != nil && !suitsOrchestration(err, file) {
			tell(call.Line, err.Error())
		}
	}
	for _, imported := range found.Imports {
		other := fileclient.Ref{Saltenv: ref.Saltenv, Path: imported.Name}
		if _, err := h.Files.Stat(ctx, other); err == nil {
			r.inspect(ctx, t, other, sls, always(imported.Line))
		} else if errors.Is(err, fs.ErrNotExist) && !imported.Optional {
			tell(imported.Line, "template '"+imported.Name+"' not found")
		}
	}
}

// misspeltStates looks for slips in the names of states, also in branches that were not taken.
// A state that is like none of ours is left alone there: it may be meant for another system.
func (r *Report) misspeltStates(ctx context.Context, t Tree, ref fileclient.Ref) {
	text, table := t.text(ctx, ref), t.host().States
	for _, m := range stateLine.FindAllStringSubmatchIndex(text, -1) {
		c := compile.Chunk{Module: text[m[2]:m[3]], Function: text[m[4]:m[5]], SLS: slsName(ref.Path)}
		if table[c.FullName()] == nil && suggest.Closest(c.FullName(), maps.Keys(table)) != "" {
			if _, err := engine.Lookup(ctx, t.host(), c); err != nil {
				r.add(Finding{Severity: Warning, File: t.Locate(ref.Saltenv, ref.Path), Line: r.factsOf(text).lineAt(m[2]), Message: err.Error()})
			}
		}
	}
}

// skim looks for states and sources in an SLS that could not be rendered.
func (r *Report) skim(ctx context.Context, t Tree, ref fileclient.Ref) {
	text, local := t.text(ctx, ref), t.Locate(ref.Saltenv, ref.Path)
	tell := func(offset int, message string) {
		file := r.factsOf(text)
		certain := min(file.firstBranch(), file.firstComment()) > offset
		r.add(Finding{Severity: errorIf(certain), File: local, Line: file.lineAt(offset), Message: message, absent: true})
	}
	for _, m := range stateLine.FindAllStringSubmatchIndex(text, -1) {
		c := compile.Chunk{Module: text[m[2]:m[3]], Function: text[m[4]:m[5]], SLS: slsName(ref.Path)}
		if _, err := engine.Lookup(ctx, t.host(), c); err != nil {
			tell(m[2], err.Error())
		}
	}
	for _, m := range sourceLine.FindAllStringSubmatchIndex(text, -1) {
		if _, problem := r.source(ctx, t, text[m[2]:m[3]], ref.Saltenv); problem != "" {
			tell(m[2], problem)
		}
	}
}

// PillarTree reads every SLS of a pillar tree, and reports whether any of them depends on grains.
func (r *Report) PillarTree(ctx context.Context, t Tree) (readsGrains bool) {
	byGrains := regexp.MustCompile(`grain|ipcidr|nodegroup|\b[GPSN]@`)
	for _, ref := range r.slsFiles(ctx, t) {
		r.inspect(ctx, t, ref, slsName(ref.Path), true)
		text := t.text(ctx, ref)
		readsGrains = readsGrains || byGrains.MatchString(text)
		// An include can give variables to a pillar file, so only one without Jinja is sure to stand alone.
		if !strings.Contains(text, "{{") && !strings.Contains(text, "{%") && !strings.HasPrefix(text, "#!") {
			if _, err := t.compiler(ctx).Render(ctx, ref, slsName(ref.Path)); errors.Is(err, fault.Data) {
				f := findingOf(Error, err)
				f.File = t.Locate(ref.Saltenv, f.File)
				r.add(f)
			}
		}
	}
	return readsGrains
}
