package compile

import (
	"errors"
	"slices"
	"strings"
)

// Before returns the states that must have run before n can.
func (n *Node) Before() []*Node {
	if n.Fault != nil {
		return nil
	}
	return n.waitsFor()
}

// placePrereqs decides what runs before a state that has prereqs.
//
// A prereq is planned and not run, so it brings what it needs itself. But what
// has to wait for n cannot run first: that is planned too. What is decided here
// binds the states that are placed later, so no two come to wait for each other.
func (n *Node) placePrereqs() {
	if len(n.Needs["prereq"]) == 0 || n.placed {
		return
	}
	n.placed = true
	for _, holder := range n.Needs["prerequired"] {
		holder.placePrereqs()
	}
	// What n's prereqs need has come before the state that has n as its own, so layers are walked once.
	if slices.ContainsFunc(n.Needs["prerequired"], func(holder *Node) bool { return holder.bringsAll }) {
		n.bringsAll = true
		return
	}
	p := planning{holder: n, planned: map[*Node]bool{n: true}, later: map[*Node]bool{n: true}}
	p.addNeedsOf(n)
	n.placedAfter, n.bringsAll = p.before, !p.leavesSome
}

// waitsFor returns the states that n needs to have run. Until its prereqs are placed, they add none.
func (n *Node) waitsFor() []*Node {
	if n.placedAfter != nil {
		return n.placedAfter
	}
	var all []*Node
	for _, kind := range Requisites {
		if kind != "listen" && kind != "prereq" {
			all = append(all, n.Needs[kind]...)
		}
	}
	return all
}

// A planning sorts what the prereqs of one state need into states to run first and states to plan.
type planning struct {
	holder  *Node
	before  []*Node
	planned map[*Node]bool
	later   map[*Node]bool // Whether a state waits for the holder.
	// leavesSome says that a state which is needed could only be planned.
	leavesSome bool
}

func (p *planning) addNeedsOf(n *Node) {
	for _, kind := range Requisites {
		if kind == "listen" || kind == "prerequired" && n != p.holder {
			continue
		}
		for _, other := range n.Needs[kind] {
			onlyPlanned := kind == "prereq" || n != p.holder && p.comesLater(other)
			p.leavesSome = p.leavesSome || onlyPlanned && kind != "prereq" && other != p.holder
			if !onlyPlanned {
				p.before = append(p.before, other)
			} else if !p.planned[other] {
				p.planned[other] = true
				p.addNeedsOf(other)
			}
		}
	}
}

func (p *planning) comesLater(n *Node) bool {
	if later, known := p.later[n]; known {
		return later
	}
	p.later[n] = false // Ends the walk in a cycle.
	p.later[n] = slices.ContainsFunc(n.waitsFor(), p.comesLater)
	return p.later[n]
}

// findCycles gives a Fault to each state that closes a cycle, which breaks it.
func (g *graph) findCycles(n *Node) {
	if _, seen := g.visited[n]; seen {
		return
	}
	g.visited[n], g.path = false, append(g.path, n)
	for _, other := range n.Before() {
		if done, seen := g.visited[other]; seen && !done {
			n.Fault = g.reportCycle(g.path[slices.Index(g.path, other):])
			break
		}
		g.findCycles(other)
	}
	g.visited[n], g.path = true, g.path[:len(g.path)-1]
}

// reportCycle does not spell out a cycle that touches one already named, since one wrong requisite can close hundreds.
func (g *graph) reportCycle(members []*Node) error {
	if slices.ContainsFunc(members, func(n *Node) bool { return g.inCycle[n] }) {
		return members[len(members)-1].Place.Errorf("Recursive requisite found")
	}
	var names []string
	for _, member := range members {
		g.inCycle[member] = true
		names = append(names, Requisite{member.Module, member.Shown().ID}.String())
	}
	err := g.fail(members[0].Place, "Recursive requisite found: [%s] needs [%s]", strings.Join(names, "] needs ["), names[0])
	first, last := members[0], members[len(members)-1]
	if len(members) <= 2 && first.requiresByID(last) && last.requiresByID(first) {
		return fatalError{err}
	}
	return err
}

// requiresByID reports whether n needs other by its module and ID, in a requisite that Salt checks before a run.
func (n *Node) requiresByID(other *Node) bool {
	for _, kind := range []string{"require", "watch", "prereq", "onchanges"} {
		for _, item := range RequisiteItems(n.Low.At(kind)) {
			r, _ := ParseRequisite(item) // A malformed one names nothing.
			if r == (Requisite{other.Module, other.ID}) {
				return true
			}
		}
	}
	return false
}

// A fatalError is two states that name each other. Salt finds those before it runs anything.
type fatalError struct{ error }

// StopsTheRun reports whether the state has a Fault for which no state at all may run.
func (n *Node) StopsTheRun() bool { return errors.As(n.Fault, new(fatalError)) }
