package packager

import (
	"slices"
	"strings"
)

// A division works out which part of a proposal each order would have brought, had the orders been carried
// out in turn. Where it cannot tell that they would have brought the same, it notes a cut.
type division struct {
	proposal
	have Inventory
	// offer asks the repositories. It is needed only where apt has not taken an entry's first alternative.
	offer func(name string) (Offer, error)

	providers map[string][]string // Of each virtual name, among the installed packages and the arrivals.
	upgrades  map[string][]string // The arrivals that replace an installed version, by their source package.
	shippedIn map[string]int      // The order that brings each path.
	turn      int
	// open are the entries of the current order's packages that have not been looked at: first those that leave no choice.
	open [2][][]relation

	// owner has the order that brings each package, and cuts those that must not share a transaction with the order before.
	owner map[string]int
	cuts  map[int]bool
	// pulled are the packages that an order names, and that an earlier one brings as a dependency.
	pulled []string
}

func divide(p proposal, have Inventory, orders []Order, offer func(name string) (Offer, error)) *division {
	d := &division{
		proposal: p, have: have, offer: offer,
		providers: map[string][]string{}, upgrades: map[string][]string{}, shippedIn: map[string]int{}, owner: map[string]int{}, cuts: map[int]bool{},
	}
	d.index()
	for i, order := range orders {
		d.turn = i
		for _, item := range order.Items {
			d.takeNamed(item)
		}
		d.follow()
	}
	for i, order := range orders {
		for _, name := range order.Pinned {
			if other, changes := d.owner[name]; changes && other != i {
				d.cuts[max(i, other)] = true
			}
		}
	}
	delete(d.cuts, 0)
	delete(d.cuts, len(orders))
	if len(d.cuts) == 0 && !d.isExplained() {
		d.cuts = allCuts(orders)
	}
	return d
}

func allCuts(orders []Order) map[int]bool {
	cuts := map[int]bool{}
	for i := 1; i < len(orders); i++ {
		cuts[i] = true
	}
	return cuts
}

func (d *division) index() {
	for name, packages := range d.have {
		for _, virtual := range packages[0].Provides {
			d.providers[virtual] = append(d.providers[virtual], name)
		}
	}
	for _, name := range sortedKeys(d.arrivals) {
		p := d.arrivals[name]
		for _, provided := range p.relations("Provides") {
			d.providers[provided[0].name] = append(d.providers[provided[0].name], name)
		}
		if d.have.Version(name) != "" {
			d.upgrades[p.source()] = append(d.upgrades[p.source()], name)
		}
	}
}

// isExplained reports whether nothing is removed, and each arrival has an order that needs it.
// Relations are not followed across architectures.
func (d *division) isExplained() bool {
	for name := range d.arrivals {
		if _, owned := d.owner[name]; !owned || strings.Contains(name, ":") {
			return false
		}
	}
	return len(d.removals) == 0
}

// takeNamed is take for a package that the current order names.
func (d *division) takeNamed(item Item) {
	if earlier, owned := d.owner[item.Name]; !owned || earlier == d.turn {
		d.take(item.Name)
		return
	}
	if d.have.Version(item.Name) == "" {
		d.pulled = append(d.pulled, item.Name)
	} else {
		d.cuts[d.turn] = true // Its mark as a dependency, if it has one, would be lost.
	}
	if item.Version != "" {
		// By itself the earlier order would have brought the candidate.
		if offer, err := d.offer(item.Name); err != nil || offer.Candidate != item.Version {
			d.cuts[d.turn] = true
		}
	}
}

// take gives an arrival to the current order, unless an earlier one has it.
func (d *division) take(name string) {
	p, arrives := d.arrivals[name]
	if _, owned := d.owner[name]; owned || !arrives {
		return
	}
	d.owner[name] = d.turn
	if p.steers {
		d.cuts[d.turn+1] = true
	}
	// Of two packages with one file, the one that apt unpacks later fails, or takes it over.
	for _, path := range p.paths {
		if earlier, shipped := d.shippedIn[path]; shipped && earlier != d.turn {
			d.cuts[d.turn] = true
		}
		d.shippedIn[path] = d.turn
	}
	for _, entry := range append(p.relations("Pre-Depends", "Depends"), d.newWishes(p.Package)...) {
		rank := min(len(entry)-1, 1)
		d.open[rank] = append(d.open[rank], entry)
	}
	for _, entry := range p.relations("Conflicts", "Breaks") {
		for _, other := range d.present(entry[0]) {
			if slices.Contains(d.removals, other) {
				d.cuts[d.turn], d.cuts[d.turn+1] = true, true
			}
			d.take(other)
		}
	}
	// apt keeps the packages of one source at one version.
	for _, sibling := range d.upgrades[p.source()] {
		d.take(sibling)
	}
}

// newWishes leaves out those that the installed version has too, which apt does not follow in an upgrade.
func (d *division) newWishes(p Package) [][]relation {
	wishes := p.relations(d.wishes...)
	if d.have.Version(p.Name) != "" {
		for _, old := range d.have[p.Name][0].relations(d.wishes...) {
			wishes = slices.DeleteFunc(wishes, func(wish []relation) bool { return wish[0].name == old[0].name })
		}
	}
	return wishes
}

// present returns the packages that meet r, as the host would be at this point.
func (d *division) present(r relation) []string {
	return slices.DeleteFunc(append([]string{r.name}, d.providers[r.name]...), func(name string) bool {
		if _, owned := d.owner[name]; owned {
			return !r.isMetBy(d.arrivals[name].Package)
		}
		return d.have.Version(name) == "" || !r.isMetBy(d.have[name][0])
	})
}

// follow takes all that the current order's packages need.
func (d *division) follow() {
	for len(d.open[0])+len(d.open[1]) > 0 {
		rank := 0
		if len(d.open[0]) == 0 {
			rank = 1
		}
		entry := d.open[rank][0]
		d.open[rank] = d.open[rank][1:]
		if slices.ContainsFunc(entry, func(r relation) bool { return len(d.present(r)) > 0 }) {
			continue
		}
		if d.isChoice(entry) {
			d.cuts[d.turn+1] = true // What the later orders name may have swayed apt.
		}
		d.take(d.arrivalFor(entry))
	}
}

// arrivalFor returns the arrival that meets the earliest of the alternatives, or "".
func (d *division) arrivalFor(entry []relation) string {
	for _, r := range entry {
		for _, name := range append([]string{r.name}, d.providers[r.name]...) {
			if p, arrives := d.arrivals[name]; arrives && r.isMetBy(p.Package) {
				return name
			}
		}
	}
	return ""
}

// isChoice reports whether apt has passed over the first alternative that there is, or has picked one of several providers.
func (d *division) isChoice(entry []relation) bool {
	for _, r := range entry {
		taken := d.arrivalFor([]relation{r})
		if taken == r.name {
			return false
		}
		offer, err := d.offer(r.name)
		if err != nil || offer.Candidate != "" || len(offer.Providers) > 1 {
			return true
		} else if len(offer.Providers) == 1 {
			return taken != offer.Providers[0]
		}
	}
	return false
}
