package packager

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
)

// An Order is what one state wants of a transaction that several share.
type Order struct {
	Items []Item
	// Pinned are the packages that it has at a version that it asks for.
	Pinned []string
}

// A Batch is a transaction for several orders.
type Batch struct {
	Transaction
	// Owner has the index of the order that each package was meant for. It is nil if the
	// transaction was refused, or failed before it began.
	Owner map[string]int
	// Cuts has each order that must not share a transaction with the one before.
	Cuts map[int]bool
	// Unfinished has the orders that lack a package which was meant for them.
	Unfinished map[int]bool
	// Failure is the error of a transaction that left no order unfinished, and so has failed for all alike.
	Failure error
}

// Divides reports whether it can be told that a transaction for several orders does what one for each would.
func (m *Manager) Divides() bool { return m.Name == "apt" || m.Name == "dnf" }

// InstallTogether installs the orders in one transaction, if that does the same as one for each. With anyway it does not
// ask that, and works with every package manager. What has gone wrong shows when the orders are then tried one by one.
func (m *Manager) InstallTogether(ctx context.Context, orders []Order, anyway bool, o Options) Batch {
	items, named := merge(orders)
	m.host.Logf(slog.LevelInfo, "Trying one transaction for %d states: %s", len(orders), strings.Join(Names(items), ", "))
	a, isApt := m.backend.(*apt)
	if d, isDNF := m.backend.(*dnf); isDNF && !anyway {
		return m.installDivided(ctx, d, orders, items, o)
	} else if !isApt {
		done, err := m.Install(ctx, items, false, o)
		return m.conclude(Batch{Transaction: done, Owner: named}, orders, err)
	}
	var b Batch
	var d *division
	done, err := m.transact(ctx, func(have Inventory) error {
		return a.installGated(ctx, items, have, o, func(actions string) bool {
			p, err := a.readProposal(ctx, actions)
			if err != nil {
				m.host.Logf(slog.LevelDebug, "cannot read what apt is about to do: %v", err)
				return false
			}
			d = divide(p, have, orders, func(name string) (Offer, error) {
				offers, err := m.Offers(ctx, []string{name}, o)
				return offers[name], err
			})
			if len(d.cuts) > 0 && !anyway {
				b.Cuts = d.cuts
			} else if m.host.Halted(ctx) == nil {
				b.Owner = d.owner
			}
			return b.Owner != nil
		})
	})
	b.Transaction = done
	switch {
	case b.Cuts != nil:
		return b
	case d == nil && err == nil: // apt has found nothing for dpkg to do, or has not run the hook.
		b.Owner = named
	}
	b = m.conclude(b, orders, err)
	if d != nil && b.Owner != nil {
		m.tidy(ctx, a, &b, d, named, o)
	}
	return b
}

// installDivided is InstallTogether for dnf, which has no hook: it is first asked only to download.
func (m *Manager) installDivided(ctx context.Context, d *dnf, orders []Order, items []Item, o Options) Batch {
	have, err := m.Inventory(ctx)
	var arrivals map[string]rpmArrival
	if err == nil {
		arrivals, err = d.propose(ctx, items, have, o)
	}
	if err = cmp.Or(err, m.host.Halted(ctx)); err != nil {
		m.host.Logf(slog.LevelInfo, "The %d states go one by one: %v", len(orders), err)
		return Batch{Cuts: allCuts(orders)}
	}
	division := divideRPM(arrivals, have, orders)
	if len(division.cuts) > 0 {
		return Batch{Cuts: division.cuts}
	}
	done, err := m.Install(ctx, division.items, false, o)
	return m.conclude(Batch{Transaction: done, Owner: division.owner}, orders, err)
}

// RemoveTogether removes the orders in one transaction.
func (m *Manager) RemoveTogether(ctx context.Context, orders []Order, o Options) Batch {
	items, named := merge(orders)
	done, err := m.Remove(ctx, items, o)
	return m.conclude(Batch{Transaction: done, Owner: named}, orders, err)
}

// merge returns each item once, and the first order that names each package.
func merge(orders []Order) (items []Item, named map[string]int) {
	named, seen := map[string]int{}, map[Item]bool{}
	for i, order := range orders {
		for _, item := range order.Items {
			if _, known := named[item.Name]; !known {
				named[item.Name] = i
			}
			if !seen[item] {
				items, seen[item] = append(items, item), true
			}
		}
	}
	return items, named
}

// conclude has the orders of a transaction that failed go on one by one.
func (m *Manager) conclude(b Batch, orders []Order, err error) Batch {
	if err == nil {
		return b
	}
	m.host.Logf(slog.LevelInfo, "The transaction for %d states has failed, so they go one by one: %v", len(orders), err)
	b.Cuts = allCuts(orders)
	if b.Unfinished = b.unfinished(); len(b.Unfinished) == 0 && b.Owner != nil {
		b.Failure = err
	}
	return b
}

func (b Batch) unfinished() map[int]bool {
	orders := map[int]bool{}
	for name, i := range b.Owner {
		if b.After.Version(name) == b.Before.Version(name) || len(b.After.VersionsIn(name, Broken)) > 0 {
			orders[i] = true
		}
	}
	return orders
}

// tidy mends what a transaction for each order would not have left behind.
func (m *Manager) tidy(ctx context.Context, a *apt, b *Batch, d *division, named map[string]int, o Options) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	// If one package cannot be unpacked, apt configures none. It would then hold that against whichever order came next.
	if slices.ContainsFunc(sortedKeys(b.Owner), b.After.isUnpacked) {
		keep := []string{"--force-confold", "--force-confdef"}
		if o.NewConffiles {
			keep = []string{"--force-confnew"}
		}
		// What this fails for is left unfinished, and its own order reports that.
		configured, _ := m.transact(ctx, func(Inventory) error {
			return a.change(ctx, o, slices.Concat([]string{"dpkg"}, keep, []string{"--configure", "--pending"}))
		})
		b.After = configured.After
		b.Unfinished = b.unfinished()
	}
	// An order that finds its package installed leaves it marked as a dependency. If the one that brought it has failed, it installs it itself.
	var pulled []string
	for _, name := range d.pulled {
		if b.Unfinished[b.Owner[name]] {
			b.Owner[name] = named[name]
		} else if b.After.Version(name) != "" {
			pulled = append(pulled, name)
		}
	}
	if len(pulled) == 0 {
		return
	}
	if err := a.change(ctx, Options{}, append([]string{"apt-mark", "auto", "--"}, pulled...)); err != nil {
		m.host.Logf(slog.LevelWarn, "cannot mark %s as installed automatically: %v", strings.Join(pulled, ", "), err)
	}
}

func (inv Inventory) isUnpacked(name string) bool {
	return slices.ContainsFunc(inv[name], func(p Package) bool { return strings.HasSuffix(field(p.record, "Status"), " unpacked") })
}

// Broken returns the packages that are half installed.
func (inv Inventory) Broken() []string {
	var names []string
	for name, packages := range inv {
		if packages[0].Status == Broken {
			names = append(names, name)
		}
	}
	return names
}

// Configuration changes when the repositories or the package manager's settings do.
func (m *Manager) Configuration() string { return stamp(m.backend.configuration()) }

// IsRefreshed reports whether RefreshOnce would do nothing.
func (m *Manager) IsRefreshed(o Options) bool {
	last, done := m.refreshed[o.repositories()]
	return done && last.stamp == m.Configuration()
}
