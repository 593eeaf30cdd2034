package compile

import (
	"errors"
	"slices"
	"strings"
)

// Before returns the states that must have run before n can.
//
// A prereq is planned and not run, so it brings what it needs itself. But what
// has to wait for n cannot run first: that is planned too.
func (n *Node) Before() []*Node {
	if n.Fault != nil {
		return nil
	}
	if len(n.Needs["prereq"]) == 0 {
		return n.waitsFor()
	}
	p := planning{holder: n, planned: map[*Node]bool{n: true}, later: map[*Node]bool{n: true}}
	p.addNeedsOf(n)
	return p.before
}

// waitsFor returns the states that n needs to have run, its prereqs aside.
func (n *Node) waitsFor() []*Node {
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
}

func (p *planning) addNeedsOf(n *Node) {
	for _, kind := range Requisites {
		if kind == "listen" || kind == "prerequired" && n != p.holder {
			continue
		}
		for _, other := range n.Needs[kind] {
			onlyPlanned := kind == "prereq" || n != p.holder && p.comesLater(other)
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
		return errors.New(members[len(members)-1].Place.String() + "Recursive requisite found")
	}
	var names []string
	for _, member := range members {
		g.inCycle[member] = true
		names = append(names, Requisite{member.Module, member.Shown().ID}.String())
	}
	err := g.fail(members[0].Place, "Recursive requisite found: [%s] needs [%s]", strings.Join(names, "] needs ["), names[0])
	if len(members) <= 2 {
		return fatalError{err}
	}
	return err
}

// A fatalError is two states that need each other. Salt finds those before it runs anything.
type fatalError struct{ error }

// StopsTheRun reports whether the state has a Fault for which no state at all may run.
func (n *Node) StopsTheRun() bool { return errors.As(n.Fault, new(fatalError)) }
