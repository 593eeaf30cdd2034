package check

import (
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/session"
	"pinch/internal/salt/render"
)

// Confine changes a renderer from executor.Embedding so that only pure functions run, and nothing is cached.
//
// Deprecated: Give Tree a Session that has the role executor.RoleCheck.
func Confine(r *render.Renderer) {
	h := hostOf(r)
	session.Confine(h)
	r.Files = h.Files
}

// hostOf serves the deprecated Confine and Tree.Renderer.
func hostOf(r *render.Renderer) *host.Host { return r.Functions.(*host.Host) }
