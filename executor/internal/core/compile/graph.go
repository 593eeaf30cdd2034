package compile

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

// Node is a state with its requisites found.
type Node struct {
	Chunk
	// Needs maps each of Requisites to the states that it names.
	Needs map[string][]*Node
	// Fault keeps the state from running: a requisite is malformed, names nothing, or closes a cycle.
	Fault error
	// Lost are the requisites that name nothing, and are in Fault.
	Lost []Unmatched
	// Unheard are the items of listen and listen_in that name nothing. The state itself runs.
	Unheard []Unmatched

	// placedAfter are the states that run first, if this one has prereqs.
	placedAfter []*Node
	// bringsAll says that all which its prereqs need, and theirs, has run by then.
	placed, bringsAll bool
}

// Unmatched is an item of a requisite argument that names nothing.
type Unmatched struct {
	Requisite
	Argument string
	Err      error
}

// Includes maps each SLS that was loaded to those that it includes.
type Includes map[string][]string

// Link finds the states that requisites name. Each requisite that names nothing,
// and each cycle, is marked on its state and also returned in a fault of the kind Compile.
// The nodes can be run in spite of that.
func Link(chunks []Chunk, includes Includes) ([]*Node, error) {
	g := graph{
		includes: includes, byName: map[string][]*Node{}, bySLS: map[string][]*Node{},
		visited: map[*Node]bool{}, inCycle: map[*Node]bool{},
	}
	for _, c := range chunks {
		n := &Node{Chunk: c}
		g.nodes = append(g.nodes, n)
		for _, sls := range append(value.Strings(value.OneOrMany(n.Low.At(includedFrom))), n.SLS) {
			sls = plainSLS(sls)
			g.bySLS[sls] = append(g.bySLS[sls], n)
		}
		g.byName[n.ID] = append(g.byName[n.ID], n)
		if n.Name != n.ID {
			g.byName[n.Name] = append(g.byName[n.Name], n)
		}
	}
	for _, n := range g.nodes {
		for _, kind := range Requisites {
			for _, other := range g.resolve(n, kind) {
				n.need(kind, other)
				if kind == "prereq" {
					other.need("prerequired", n)
				}
			}
		}
		for _, other := range g.resolve(n, "listen_in") {
			other.need("listen", n)
		}
	}
	for _, n := range g.nodes {
		n.placePrereqs()
	}
	for _, n := range g.nodes {
		g.findCycles(n)
	}
	return g.nodes, fault.Compile.Group("", g.problems...)
}

func (n *Node) need(kind string, other *Node) {
	if n.Needs == nil {
		n.Needs = map[string][]*Node{}
	}
	n.Needs[kind] = append(n.Needs[kind], other)
}

type graph struct {
	nodes         []*Node
	includes      Includes
	byName, bySLS map[string][]*Node
	visited       map[*Node]bool // True once all that a state needs has been visited too.
	inCycle       map[*Node]bool
	path          []*Node
	problems      []error
}

func (g *graph) fail(at fault.Place, format string, args ...any) *fault.Fault {
	f := at.Errorf(format, args...)
	g.problems = append(g.problems, f)
	return f
}

func (g *graph) resolve(n *Node, kind string) []*Node {
	var all []*Node
	for _, item := range RequisiteItems(n.Low.At(kind)) {
		r, err := ParseRequisite(item)
		if err != nil {
			n.Fault = errors.Join(n.Fault, g.fail(n.At(kind), "%s in state '%s': %v", kind, n.Shown().ID, err))
			continue
		}
		found := g.find(r)
		all = append(all, found...)
		if len(found) > 0 || r.Name == "" || g.includes.has(r) {
			continue
		}
		f := g.fail(n.At(kind), "state '%s': The following requisites were not found: %s: [%s]", n.Shown().ID, kind, r)
		err = noSuchState(f.WithHint(g.hint(r)), r.Kind, r.Name)
		if kind == "listen" || kind == "listen_in" {
			n.Unheard = append(n.Unheard, Unmatched{r, kind, err})
		} else {
			n.Lost = append(n.Lost, Unmatched{r, kind, err})
			n.Fault = errors.Join(n.Fault, err)
		}
	}
	return all
}

// has reports whether r names an SLS that was loaded, though it may hold no state.
func (i Includes) has(r Requisite) bool {
	if r.Kind != "sls" {
		return false
	}
	for sls := range i {
		if sls == plainSLS(r.Name) || fnmatch.Match(r.Name, sls) {
			return true
		}
	}
	return false
}

// statesOf returns the states of an SLS, with those that it includes. One that has none
// of its own stands for what it includes even when another SLS included that first.
func (g *graph) statesOf(sls string, seen map[string]bool) []*Node {
	if own := g.bySLS[sls]; len(own) > 0 {
		return own
	}
	seen[sls] = true
	var found []*Node
	for _, included := range g.includes[sls] {
		if !seen[included] {
			found = append(found, g.statesOf(included, seen)...)
		}
	}
	return found
}

func (g *graph) find(r Requisite) []*Node {
	candidates := g.byName[r.Name]
	if strings.ContainsAny(r.Name, "*?[") {
		candidates = g.nodes
	} else if r.Kind == "sls" {
		return g.statesOf(plainSLS(r.Name), map[string]bool{})
	}
	fits := func(text string) bool { return text == r.Name || fnmatch.Match(r.Name, text) }
	var found []*Node
	for _, n := range candidates {
		bySLS := r.Kind == "sls" && fits(plainSLS(n.SLS))
		inModule := r.Kind == "id" || r.Kind == n.Module
		byName := inModule && (fits(n.ID) || fits(n.Name))
		if bySLS || byName {
			found = append(found, n)
		}
	}
	return found
}

const includeHint = "a requisite sees only this run, so an include may be missing"

func (g *graph) hint(r Requisite) string {
	if r.Kind == "sls" {
		return cmp.Or(suggest.SLS(r.Name, slices.Collect(maps.Keys(g.bySLS))), includeHint)
	}
	if others := g.byName[r.Name]; len(others) > 0 {
		return "did you mean " + Requisite{others[0].Module, r.Name}.String() + "?"
	}
	shown := maps.Clone(g.byName)
	maps.DeleteFunc(shown, func(_ string, nodes []*Node) bool { return nodes[0].NoLog() })
	return cmp.Or(suggest.Question(r.Name, maps.Keys(shown)), includeHint)
}
