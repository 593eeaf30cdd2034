package pkg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/packager"
	"pinch/internal/lang/value"
)

// A ledger has what one state's transaction did for others, until each reports its share in its own turn.
// It is host.Shared, and knows states by their low data.
type ledger struct {
	// owed has each package whose change is unreported, as it was before.
	owed   packager.Inventory
	shares map[*value.Dict]share
	// apart are the states that must not join an earlier one.
	apart map[*value.Dict]bool
}

// A share is one state's part of a transaction.
type share struct {
	names      []string
	unfinished bool
	failure    error
	// offers are what the repositories had, and hold while their configuration is the same.
	offers        map[string]packager.Offer
	configuration string
}

// A member is a state in a shared transaction.
type member struct {
	low    *value.Dict
	order  packager.Order
	offers map[string]packager.Offer
	// changes puts a transaction as the state reports it.
	changes func(packager.Transaction) *value.Dict
}

func ledgerOf(h *host.Host) *ledger {
	l := host.Shared[ledger](h)
	if l.owed == nil {
		*l = ledger{packager.Inventory{}, map[*value.Dict]share{}, map[*value.Dict]bool{}}
		ahead := host.Shared[host.DoneAhead](h)
		ahead.Reports, ahead.Notes = map[*value.Dict]func() (state.Outcome, error){}, map[*value.Dict]string{}
	}
	return l
}

func ordersOf(members []member) []packager.Order {
	var orders []packager.Order
	for _, m := range members {
		orders = append(orders, m.order)
	}
	return orders
}

// record shares a batch out. What changed and was meant for no member is the first one's.
func (l *ledger) record(h *host.Host, members []member, b packager.Batch, configuration string, aggregated bool) {
	for i := range b.Cuts {
		l.apart[members[i].low] = true
	}
	if b.Owner == nil {
		return
	}
	names := make([][]string, len(members))
	owners := maps.Clone(b.Owner)
	var ahead []string
	for _, name := range b.Altered() {
		owners[name] = b.Owner[name]
		if owners[name] > 0 {
			ahead = append(ahead, name)
		}
	}
	// Their turns may be long in coming, and the link may not last until then.
	if aggregated && len(ahead) > 0 {
		slices.Sort(ahead)
		host.Shared[host.DoneAhead](h).Notes[members[0].low] = "The following packages were changed for later states: " + strings.Join(ahead, ", ")
	}
	for name, i := range owners {
		if !l.owes(name) {
			l.owed[name], names[i] = b.Before[name], append(names[i], name)
		}
	}
	for i, m := range members {
		l.shares[m.low] = share{append(names[i], l.shares[m.low].names...), b.Unfinished[i], b.Failure, m.offers, configuration}
		if len(names[i]) == 0 {
			continue
		}
		host.Shared[host.DoneAhead](h).Reports[m.low] = func() (state.Outcome, error) {
			own, before := l.claim(h, m.low, nil)
			if len(before) == 0 {
				return state.Outcome{}, nil // States that wanted the same packages have reported them.
			}
			changes := m.changes(packager.Transaction{Before: before, After: b.After.Among(before)})
			if own.unfinished || own.failure != nil {
				return state.Outcome{Changes: changes}, errors.New("The transaction that this state shared with an earlier one failed.")
			}
			return outcome(changes, "This state's packages were changed in one transaction with an earlier state's.", nil)
		}
	}
}

// claim takes a state's share out, and with it the packages named in more. It returns them as they were before.
func (l *ledger) claim(h *host.Host, low *value.Dict, more []string) (share, packager.Inventory) {
	own := l.shares[low]
	delete(l.shares, low)
	delete(host.Shared[host.DoneAhead](h).Reports, low)
	before := packager.Inventory{}
	for _, name := range slices.Concat(own.names, more) {
		if l.owes(name) {
			before[name] = l.owed[name]
			delete(l.owed, name)
		}
	}
	return own, before
}

// mayJoin is false also for a state that has a share already.
func (l *ledger) mayJoin(low *value.Dict) bool { return !l.apart[low] && len(l.shares[low].names) == 0 }

func (l *ledger) owes(name string) bool {
	_, owed := l.owed[name]
	return owed
}

// unreported returns those of the names that were not installed before a shared transaction, and that no state has reported yet.
// A state that wants one reports it, as it would have installed it.
func (l *ledger) unreported(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !l.owes(name) || l.owed.Version(name) != "" })
}

// view returns what the current state needs of the installed packages. Its share, and those in more, are as they were before.
func (l *ledger) view(ctx context.Context, have packager.Inventory, all []request, more []string) packager.Inventory {
	earlier := slices.Concat(l.shares[state.Current(ctx).Low].names, more)
	if len(earlier) == 0 {
		return have
	}
	view := packager.Inventory{}
	for _, w := range all {
		names := have.Names(w.name)
		if have.Version(w.name) == "" {
			names = append(names, have.Providers(w.name)...)
		}
		for _, name := range names {
			view[name] = have[name]
		}
	}
	for _, name := range earlier {
		if l.owes(name) {
			view[name] = l.owed[name]
		}
	}
	return view
}

// A job is the transaction that a state would run by itself.
type job struct {
	items []packager.Item
	// claims are the packages of other states' shares that it reports.
	claims []string
	// isDone reports whether the items are as the state wants them.
	isDone func(now packager.Inventory) bool
	run    func() (packager.Transaction, error)
}

// settle runs the current state's job, unless a shared transaction has done it. The result has that state's part of both.
func (l *ledger) settle(ctx context.Context, h *host.Host, m *packager.Manager, j job) (packager.Transaction, error) {
	if len(l.owed) == 0 {
		return j.run()
	}
	now, err := m.Inventory(context.WithoutCancel(ctx))
	if err != nil {
		return packager.Transaction{}, err
	}
	own, before := l.claim(h, state.Current(ctx).Low, j.claims)
	done, err := packager.Transaction{Before: now, After: now}, own.failure
	names := packager.Names(j.items)
	if len(before) == 0 || own.unfinished || !j.isDone(now) {
		if err = h.Halted(ctx); err == nil {
			done, err = j.run()
		}
		if l.isOthersFault(done.After) && j.isDone(done.After) {
			err = nil
		}
		// After a failure, any transaction finishes what it can of the later states' shares.
		isLater := func(name string) bool { return l.owes(name) && now.Version(name) == "" }
		names = append(names, slices.DeleteFunc(done.Altered(), isLater)...)
	}
	for _, name := range names {
		if _, claimed := before[name]; !claimed {
			before[name] = now[name]
		}
	}
	return packager.Transaction{Before: before, After: done.After.Among(before)}, err
}

// isOthersFault reports whether packages are half installed, and only those of later states. Each transaction fails for them.
func (l *ledger) isOthersFault(now packager.Inventory) bool {
	broken := now.Broken()
	return len(broken) > 0 && !slices.ContainsFunc(broken, func(name string) bool { return !l.owes(name) })
}
