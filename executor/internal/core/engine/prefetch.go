package engine

import (
	"context"
	"strings"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

// expectFiles tells the fileclient what the run may read, so that the first
// file that has to be fetched brings the others with it.
func (r *run) expectFiles(ctx context.Context) {
	files := r.host.Files
	for _, n := range r.nodes {
		for _, ref := range r.sourcesOf(n) {
			files.StartListing(ctx, ref.Saltenv)
			files.Expect(ref)
		}
	}
	files.OnMiss(func() {
		for _, n := range r.nodes {
			if r.results[n] == nil {
				r.prefetch(ctx, n)
			}
		}
	})
}

func (r *run) prefetch(ctx context.Context, n *compile.Node) {
	declaration := r.host.States[n.FullName()]
	if _, knows := declaration.(host.Prefetcher); !knows {
		for _, ref := range r.sourcesOf(n) {
			r.host.Files.WantCached(ctx, ref)
		}
	} else if bound, err := Bind(declaration, n.Chunk, nil); err == nil {
		c := &state.Context{ID: n.ID, SLS: n.SLS, Saltenv: r.saltenvOf(n.Chunk), Low: n.Low, All: r.lows}
		bound.State.(host.Prefetcher).Prefetch(state.With(ctx, c), r.host)
	}
}

// sourcesOf returns the salt:// URLs among a state's arguments.
func (r *run) sourcesOf(n *compile.Node) []fileclient.Ref {
	var refs []fileclient.Ref
	for _, v := range n.Low.All() {
		for _, item := range value.OneOrMany(v) {
			if text, ok := item.(string); ok && strings.HasPrefix(text, "salt://") {
				ref, _ := fileclient.ParseRef(text, r.saltenvOf(n.Chunk))
				refs = append(refs, ref)
			}
		}
	}
	return refs
}
