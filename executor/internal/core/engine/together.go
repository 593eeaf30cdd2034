package engine

import (
	"context"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// maxNeighbours bounds how far a state looks ahead, so that batches which end early cannot make a run's cost quadratic.
const maxNeighbours = 500

// joiner is a state that embeds host.Joiner.
type joiner interface{ Joins() }

// joinSettings say which states may do their work together.
type joinSettings struct {
	Batch     bool        `setting:"pkg_batch" default:"true"`
	Aggregate value.Value `setting:"state_aggregate"`
}

// A schedule is the order of a run's turns. It is worked out when a state first looks ahead.
type schedule struct {
	wanted []*compile.Node
	order  []*compile.Node
	place  map[*value.Dict]int
}

// from returns the state with this low data, and all whose turns follow.
func (s *schedule) from(low *value.Dict) []*compile.Node {
	if s.place == nil {
		s.place = map[*value.Dict]int{}
		s.add(s.wanted)
	}
	if i, found := s.place[low]; found {
		return s.order[i:]
	}
	return nil
}

// add walks as visit does.
func (s *schedule) add(nodes []*compile.Node) {
	for _, n := range nodes {
		if _, seen := s.place[n.Low]; !seen {
			s.place[n.Low] = 0
			s.add(n.Before())
			s.place[n.Low] = len(s.order)
			s.order = append(s.order, n)
		}
	}
}

// withPeers tells a joiner of the later states whose work it may do.
func (t turn) withPeers(ctx context.Context, s host.State) context.Context {
	if _, joins := s.(joiner); !joins {
		return ctx
	}
	settings := bind.Settings[joinSettings](t.host.Opts)
	asked, written := t.chunk.Low.Get("aggregate")
	if !written {
		asked = settings.Aggregate
	}
	modules, _ := value.Items(asked)
	peers := host.Peers{Aggregated: asked == true || slices.Contains(value.Strings(modules), t.chunk.Module)}
	if (settings.Batch || peers.Aggregated) && !t.preview && !t.Failhard {
		peers.All = func(yield func(host.Peer) bool) { t.findPeers(ctx, peers.Aggregated, yield) }
	}
	return host.WithPeers(ctx, peers)
}

func (t turn) findPeers(ctx context.Context, aggregated bool, yield func(host.Peer) bool) {
	turns := t.schedule.from(t.chunk.Low)
	if _, joins := t.joinable(t.chunk); !joins || len(turns) == 0 || t.failsHard(turns[0]) {
		return
	}
	if !aggregated {
		turns = turns[:min(len(turns), maxNeighbours)]
	}
	for _, n := range turns[1:] {
		if t.results[n] != nil {
			continue
		}
		// The run may end there, or go on in another process.
		if t.failsHard(n) || n.FullName() == "system.rebooted" {
			return
		}
		if n.Module == t.chunk.Module && t.requisitesHaveRun(n) {
			if t.checkRequisites(ctx, n, false) != nil {
				continue // It will not run.
			}
			if peer, ok := t.peer(ctx, n); ok {
				if !yield(peer) {
					return
				}
				continue
			}
		}
		if !aggregated {
			return
		}
	}
}

// requisitesHaveRun reports whether it is known by now if n will run.
func (r *run) requisitesHaveRun(n *compile.Node) bool {
	for kind, others := range n.Needs {
		if kind != "listen" && slices.ContainsFunc(others, func(other *compile.Node) bool { return r.results[other] == nil }) {
			return false
		}
	}
	return true
}

// joinable reports whether a state's turn ends with its steps, and runs them as any other state's would be run.
func (r *run) joinable(c compile.Chunk) (globals, bool) {
	g, slips, err := globalsOf(c)
	doesMore := g.Retry.given || len(g.CheckCmd) > 0 || g.ReloadGrains || g.ReloadPillar || g.ReloadModules
	runsApart := g.RunAs != "" || g.Umask.Set || c.NoLog() || c.Low.At("aggregate") == false
	return g, err == nil && len(slips) == 0 && !doesMore && !runsApart
}

// peer binds a later state, unless something that only its own turn may find out could change what it does.
func (r *run) peer(ctx context.Context, n *compile.Node) (host.Peer, bool) {
	t := turn{run: r, chunk: n.Chunk}
	g, joins := r.joinable(n.Chunk)
	hasConditions := len(g.OnlyIf)+len(g.Unless) > 0 || g.Creates != nil
	if !joins || hasConditions || t.isUnapproved() || strings.Contains(value.Repr(n.Low), slotPrefix) {
		return host.Peer{}, false
	}
	declaration, err := t.declaration(ctx)
	if _, joins := declaration.(joiner); err != nil || !joins {
		return host.Peer{}, false
	}
	bound, err := Bind(declaration, n.Chunk, nil)
	isRefused := r.host.Strict && len(bound.Unknown)+len(bound.Empty) > 0
	return host.Peer{State: bound.State, Low: n.Low, Saltenv: r.saltenvOf(n.Chunk)}, err == nil && !isRefused
}

// addDoneAhead adds what an earlier state did for n, if n's own turn has not reported it.
func (r *run) addDoneAhead(n *compile.Node, res *result) {
	ahead := host.Shared[host.DoneAhead](r.host)
	if note := ahead.Notes[n.Low]; note != "" {
		res.add(state.Outcome{Comment: note})
	}
	report := ahead.Reports[n.Low]
	if report == nil {
		return
	}
	outcome, err := report()
	res.add(outcome)
	if err != nil {
		res.status = failed
		res.add(state.Outcome{Comment: err.Error()})
	}
}

// concludeDoneAhead gives a result to each state whose work was done, and whose turn never came.
func (r *run) concludeDoneAhead(ctx context.Context) {
	ahead := host.Shared[host.DoneAhead](r.host)
	if len(ahead.Reports) == 0 {
		return
	}
	for _, n := range r.schedule.order {
		if ahead.Reports[n.Low] != nil {
			r.conclude(ctx, n, &result{}, time.Now())
		}
	}
}
