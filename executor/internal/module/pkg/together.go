package pkg

import (
	"context"
	"reflect"
	"slices"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/packager"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// An installer is a state that installs.
type installer interface {
	// prepare reads its arguments. It asks the repositories nothing.
	prepare(ctx context.Context, h *host.Host, saltenv string) (*installation, error)
}

// A neighbour is a later state that may share a transaction with the current one.
type neighbour struct {
	*installation
	low *value.Dict
}

// joins reports whether the transaction is all that the installation does, and is one that others can share.
func (in *installation) joins() bool {
	isSpecial := in.doesMore || in.Reinstall || in.OnlyUpgrade || in.ResolveCapabilities || in.Debconf != ""
	return !isSpecial && (in.peers.Aggregated || in.manager.Divides() && !in.hasSources())
}

func (in *installation) hasSources() bool { return len(in.all) > 0 && in.all[0].source != "" }

// agrees reports whether a later installation could run in's command, on the index as it is now.
func (in *installation) agrees(later *installation, isRefreshed bool) bool {
	later.peers.Aggregated = in.peers.Aggregated
	wouldRefresh := later.refreshes.Or(true) && !isRefreshed && !in.manager.RefreshedWithin(later.CacheValidTime)
	return later.joins() && !wouldRefresh && later.hasSources() == in.hasSources() && reflect.DeepEqual(later.options(), in.options())
}

// neighbours returns the peers whose options agree.
func (in *installation) neighbours(ctx context.Context) []neighbour {
	if in.peers.All == nil || !in.joins() {
		return nil
	}
	var found []neighbour
	l, isRefreshed := ledgerOf(in.host), in.manager.IsRefreshed(in.options())
	for peer := range in.peers.All {
		// As in Salt, only states of one function are aggregated.
		isAlike := !in.peers.Aggregated || peer.Low.At("fun") == state.Current(ctx).Low.At("fun")
		if s, installs := peer.State.(installer); installs && isAlike && l.mayJoin(peer.Low) {
			if later, err := s.prepare(ctx, in.host, peer.Saltenv); err == nil && in.agrees(later, isRefreshed) {
				found = append(found, neighbour{later, peer.Low})
				continue
			}
		}
		if !in.peers.Aggregated {
			break
		}
	}
	return found
}

// offersFor asks the repositories, unless that was done for a transaction that the state has shared.
func (in *installation) offersFor(ctx context.Context, open []request) (map[string]packager.Offer, error) {
	names := namesOf(open)
	own := ledgerOf(in.host).shares[state.Current(ctx).Low]
	isUnknown := func(name string) bool { return own.offers[name].Candidate == "" }
	if !slices.ContainsFunc(names, isUnknown) && own.configuration == in.manager.Configuration() {
		return own.offers, nil
	}
	if !in.manager.Knows(names, in.options()) {
		in.learn(ctx, names, in.neighbours(ctx))
	}
	return in.manager.Offers(ctx, names, in.options())
}

// learn asks in one call about these names and all that the neighbours will want to know.
func (in *installation) learn(ctx context.Context, names []string, neighbours []neighbour) {
	var more []string
	for _, later := range neighbours {
		for _, w := range later.all {
			if w.source == "" && !later.isSettled(w) {
				more = append(more, w.name)
			}
		}
	}
	if len(more) > 0 {
		_ = in.manager.Learn(ctx, append(more, names...), in.options()) // Each state then asks by itself, and the right one fails.
	}
}

// member returns the installation as a part of a batch. It fails if a target is held, has a change that is
// unreported, or is named at another version than in versions, to which it otherwise adds them.
func (in *installation) member(ctx context.Context, low *value.Dict, holds []string, versions map[string]string) (member, bool) {
	m := member{low: low, offers: in.offers, changes: packager.Transaction.Changes}
	if in.peers.Aggregated && slices.ContainsFunc(in.all, func(w request) bool { return w.version == latest }) {
		m.offers = nil // A state in between may refresh the index.
	}
	for i := range in.targets {
		t := &in.targets[i]
		if in.fetch(ctx, t) != nil || slices.Contains(holds, t.item.Name) || ledgerOf(in.host).owes(t.item.Name) {
			return m, false
		}
		version, named := versions[t.item.Name]
		// An earlier state may bring another provider of a virtual package.
		if named && version != t.expects || in.isNeighbour && t.item.Name != t.name {
			return m, false
		}
		if !named {
			m.order.Items = append(m.order.Items, t.item)
		}
	}
	for _, t := range in.targets {
		versions[t.item.Name] = t.expects
	}
	for _, w := range in.present {
		if w.version != "" {
			m.order.Pinned = append(m.order.Pinned, w.name)
		}
	}
	return m, true
}

// members returns the current state and those that can join it, or nil if none of them adds a package.
func (in *installation) members(ctx context.Context) []member {
	neighbours := in.neighbours(ctx)
	if len(neighbours) == 0 {
		return nil
	}
	// A package that is half installed may fail whichever transaction comes next.
	if have, err := in.manager.Inventory(ctx); err != nil || len(have.Broken()) > 0 {
		return nil
	}
	holds, _ := in.manager.Holds(ctx) // Where holds cannot be listed, none can have been set.
	versions := map[string]string{}
	first, joins := in.member(ctx, state.Current(ctx).Low, holds, versions)
	if !joins {
		return nil
	}
	members := []member{first}
	in.learn(ctx, nil, neighbours)
	for _, later := range neighbours {
		later.isNeighbour = true
		if later.resolve(ctx, later.all, bind.Some(false)) == nil {
			if m, joins := later.member(ctx, later.low, holds, versions); joins {
				members = append(members, m)
				continue
			}
		}
		if !in.peers.Aggregated {
			break
		}
	}
	if len(versions) == len(first.order.Items) {
		return nil
	}
	return members
}

// install runs the transaction, with the packages of as many later states as can join it.
func (in *installation) install(ctx context.Context, items []packager.Item, o packager.Options) (packager.Transaction, error) {
	l, names := ledgerOf(in.host), packager.Names(items)
	// After a refusal the ledger has some states apart, so each round has fewer members.
	for len(l.shares[state.Current(ctx).Low].names) == 0 {
		members := in.members(ctx)
		if members == nil {
			break
		}
		configuration := in.manager.Configuration()
		b := in.manager.InstallTogether(ctx, ordersOf(members), in.peers.Aggregated, o)
		l.record(in.host, members, b, configuration, in.peers.Aggregated)
		if b.Owner != nil {
			break
		} else if err := in.host.Halted(ctx); err != nil {
			return packager.Transaction{}, err
		}
	}
	return l.settle(ctx, in.host, in.manager, job{
		items: items, claims: l.unreported(names),
		isDone: func(now packager.Inventory) bool {
			return !slices.ContainsFunc(in.targets, func(t target) bool { return !in.isAsExpected(t, now) })
		},
		run: func() (packager.Transaction, error) { return in.manager.Install(ctx, items, in.movesHeld(), o) },
	})
}

func (in *installation) isAsExpected(t target, now packager.Inventory) bool {
	return !in.Reinstall && slices.ContainsFunc(now.Versions(t.item.Name), func(v string) bool { return t.expects == "" || in.compare(v, t.expects) == 0 })
}

// joins reports whether the removal has work, and none of its packages a change that is unreported.
func (r *removal) joins(l *ledger) bool {
	return len(r.items) > 0 && !slices.ContainsFunc(r.names, l.owes)
}

// remove runs the transaction. If the states are aggregated, the later ones of the same function join it.
func (r *removal) remove(ctx context.Context) (packager.Transaction, error) {
	l, low := ledgerOf(r.host), state.Current(ctx).Low
	if r.peers.Aggregated && r.peers.All != nil && l.mayJoin(low) && r.joins(l) {
		members := []member{{low: low, order: packager.Order{Items: r.items}, changes: r.changes}}
		for peer := range r.peers.All {
			if peer.Low.At("fun") != low.At("fun") || !l.mayJoin(peer.Low) {
				continue
			}
			var args removeArgs
			switch s := peer.State.(type) {
			case removedState:
				args = s.removeArgs
			case purgedState:
				args = s.removeArgs
			}
			later, err := args.resolve(ctx, r.host, r.options.Purge)
			if err == nil && later.joins(l) && reflect.DeepEqual(later.options, r.options) {
				members = append(members, member{low: peer.Low, order: packager.Order{Items: later.items}, changes: r.changes})
			}
		}
		if len(members) > 1 {
			l.record(r.host, members, r.manager.RemoveTogether(ctx, ordersOf(members), r.options), "", true)
		}
	}
	return l.settle(ctx, r.host, r.manager, job{
		items:  r.items,
		isDone: func(now packager.Inventory) bool { return len(r.left(now)) == 0 },
		run:    func() (packager.Transaction, error) { return r.manager.Remove(ctx, r.items, r.options) },
	})
}
