// Package rendered works out what a highstate would ask of a host, without that host: its states in the order in
// which they run, and the files that they write. It reads the tree and writes nothing. Only the controller links it.
package rendered

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/session"
	"pinch/internal/base/fault"
	"pinch/internal/salt/bind"
)

// Ref names a file of a tree.
type Ref = fileclient.Ref

// Tree is a state tree as one host sees it.
type Tree struct {
	// Session stands for the host, has the role executor.RoleCheck, and has rendered nothing yet.
	Session   *session.Session
	Index     *Index
	Documents *Documents
	// MayLackData reports whether the host's real grains or pillar could cure a fault.
	MayLackData func(*fault.Fault) bool
}

// Highstate is what a tree gives one host. It is not safe for concurrent use.
type Highstate struct {
	// States are in the order in which they run.
	States []*State
	// Gaps are what is missing from them.
	Gaps []Gap
	// NoTop says that the top file did not render, so that States says nothing.
	NoTop bool

	files    *Files
	tree     Tree
	host     *host.Host
	compiler *compile.Tree
}

// Render compiles a host's highstate, as if the SLS files in skipped were empty.
func Render(ctx context.Context, t Tree, skipped []Ref) (*Highstate, error) {
	type options struct {
		Strict bool `setting:"strict"`
	}
	h := session.Host(t.Session)
	h.Strict = bind.Settings[options](h.Opts).Strict // As in a job, and unlike in a check.
	renderer, err := t.Session.Renderer(ctx)
	if err != nil {
		return nil, err
	}
	renderer.Remember = t.Documents.parse
	hs := &Highstate{tree: t, host: h, files: &Files{client: h.Files, saltenvs: h.Saltenvs, index: t.Index}}
	hs.compiler = &compile.Tree{Files: h.Files, Renderer: renderer, Saltenvs: h.Saltenvs}
	if len(skipped) > 0 {
		// Templates still import the real files.
		hs.compiler.Files = fileclient.New(emptying{h.Controller, skipped}, "", h.Opts)
	}
	selections, err := hs.compiler.Top(ctx)
	if err != nil {
		hs.NoTop = true
		hs.addTopGaps(ctx, err)
		return hs, context.Cause(ctx)
	}
	high := hs.compiler.Load(ctx, selections)
	faults := high.ResolvePartly()
	nodes, linking := compile.Link(high.Chunks(), high.Includes)
	isPartial := len(skipped) > 0 || slices.ContainsFunc(faults, func(err error) bool { return fault.Of(err).SLS != "" })
	for _, n := range inRunOrder(nodes) {
		hs.States = append(hs.States, hs.state(ctx, n))
	}
	hs.linkReactions()
	for _, err := range faults {
		hs.addCompileGap(ctx, fault.Of(err), Broken, isPartial)
	}
	// As in a job, a faulty requisite fails only its own state.
	ofRequisites := Fails
	if h.Strict || slices.ContainsFunc(nodes, (*compile.Node).StopsTheRun) {
		ofRequisites = Broken
	}
	for _, err := range fault.List(linking) {
		hs.addCompileGap(ctx, fault.Of(err), ofRequisites, isPartial)
	}
	return hs, context.Cause(ctx)
}

func inRunOrder(nodes []*compile.Node) (ordered []*compile.Node) {
	placed := make(map[*compile.Node]bool, len(nodes))
	cleared := map[*compile.Node]bool{} // By Alike: all that such a state needs is placed.
	var place func(n *compile.Node)
	place = func(n *compile.Node) {
		if placed[n] {
			return
		}
		placed[n] = true
		if !cleared[n.Alike] {
			for _, earlier := range n.Before() {
				place(earlier)
			}
			cleared[n.Alike] = n.Fault == nil
		}
		ordered = append(ordered, n)
	}
	for _, n := range nodes {
		place(n)
	}
	return ordered
}

func (hs *Highstate) addTopGaps(ctx context.Context, err error) {
	for _, single := range fault.List(err) {
		gap := hs.gapOf(ctx, fault.Of(single), Broken)
		gap.Subject, gap.Reads = "the top file", hs.files.All(ctx)
		hs.Gaps = append(hs.Gaps, gap)
	}
}

// addCompileGap takes isPartial to say that some SLS has given no states, so that those which seem missing may be there.
func (hs *Highstate) addCompileGap(ctx context.Context, f *fault.Fault, kind Kind, isPartial bool) {
	gap := hs.gapOf(ctx, f, kind)
	switch {
	case f.SLS != "":
		gap.SLS, gap.SLSName = hs.files.SLS(ctx, f.Saltenv, f.SLS), f.SLS
		gap.Subject = fmt.Sprintf("SLS %s:%s", f.Saltenv, f.SLS)
		reads := hs.readsOf(func() { _, _ = hs.compiler.Render(ctx, gap.SLS, f.SLS) }) // It fails again.
		gap.Reads = hs.mayRead(ctx, append(reads, gap.SLS))
	case errors.Is(f, fault.NoState) && isPartial:
		gap.Kind, gap.Subject = NotJudged, "what names "+f.Subject
		gap.Message = "it may be a state of an SLS that was not rendered"
		gap.Reads = hs.files.named(ctx, f.File)
	case gap.Kind == NotJudged:
		gap.Reads = hs.files.named(ctx, f.File)
	}
	isKnown := func(other Gap) bool { return other.Place == gap.Place && other.Message == gap.Message }
	if !slices.ContainsFunc(hs.Gaps, isKnown) {
		hs.Gaps = append(hs.Gaps, gap)
	}
}
