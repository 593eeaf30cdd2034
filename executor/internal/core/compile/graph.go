package compile

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/base/sorting"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

// Node is a state with its requisites found.
type Node struct {
	Chunk
	// Needs maps each of Requisites to the states that it names. States that name the same ones may share a slice.
	Needs map[string][]*Node
	// Fault keeps the state from running: a requisite is malformed, names nothing, or closes a cycle.
	Fault error
	// Lost are the requisites that name nothing, and are in Fault.
	Lost []Unmatched
	// Unheard are the items of listen and listen_in that name nothing. The state itself runs.
	Unheard []Unmatched

	// Alike is the first state that has the very same Needs, as the `names` of one declaration have. So what
	// follows from them need be worked out only once. It is the state itself if it has a prereq, or is one.
	Alike *Node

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
		visited: map[*Node]bool{}, inCycle: map[*Node]bool{}, cleared: map[*Node]bool{},
		found: map[Requisite][]*Node{}, resolved: map[*value.List][]*Node{},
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
			others := g.resolve(n, kind)
			n.need(kind, others...)
			if kind == "prereq" {
				for _, other := range others {
					other.need("prerequired", n)
				}
			}
		}
		for _, other := range g.resolve(n, "listen_in") {
			other.need("listen", n)
		}
	}
	g.findAlike()
	for _, n := range g.nodes {
		n.placePrereqs()
	}
	for _, n := range g.nodes {
		g.findCycles(n)
	}
	return g.nodes, fault.Compile.Group("", g.problems...)
}

func (n *Node) need(kind string, others ...*Node) {
	if len(others) == 0 {
		return
	}
	if n.Needs == nil {
		n.Needs = map[string][]*Node{}
	}
	n.Needs[kind] = joined(n.Needs[kind], others)
}

// joined is append, but shares more if that is all. It is clipped, so that nothing is written behind it.
func joined(nodes, more []*Node) []*Node {
	if len(nodes) == 0 {
		return slices.Clip(more)
	}
	return append(nodes, more...)
}

func (g *graph) findAlike() {
	const kinds = 12 // Of Requisites.
	first := map[[kinds]**Node]*Node{}
	for _, n := range g.nodes {
		n.Alike = n
		if len(n.Needs) == 0 || n.Fault != nil || len(n.Needs["prereq"])+len(n.Needs["prerequired"]) > 0 {
			continue
		}
		// Slices that end in the same place are the same: none is ever cut at its start.
		var ends [kinds]**Node
		for i, kind := range Requisites {
			if needs := n.Needs[kind]; len(needs) > 0 {
				ends[i] = &needs[len(needs)-1]
			}
		}
		n.Alike = cmp.Or(first[ends], n)
		first[ends] = n.Alike
	}
}

type graph struct {
	nodes         []*Node
	includes      Includes
	byName, bySLS map[string][]*Node
	visited       map[*Node]bool // True once all that a state needs has been visited too.
	inCycle       map[*Node]bool
	cleared       map[*Node]bool // By Alike: all that such a state needs has been visited.
	// found and resolved keep what was looked up, for the next state that asks the same.
	found    map[Requisite][]*Node
	resolved map[*value.List][]*Node
	// These are made when a glob or a hint first needs them.
	globs, loadedGlobs  *fnmatch.Index
	nameHints, slsHints *suggest.Index
	path                []*Node
	problems            []error
}

func (g *graph) fail(at fault.Place, format string, args ...any) *fault.Fault {
	f := at.Errorf(format, args...)
	g.problems = append(g.problems, f)
	return f
}

func (g *graph) resolve(n *Node, kind string) []*Node {
	written := n.Low.At(kind)
	list, _ := written.(*value.List)
	all, known := g.resolved[list]
	if known {
		return all
	}
	var faults []error
	problems := len(g.problems)
	for _, item := range RequisiteItems(written) {
		r, err := ParseRequisite(item)
		if err != nil {
			faults = append(faults, g.fail(n.At(kind), "%s in state '%s': %v", kind, n.Shown().ID, err))
			continue
		}
		found := g.find(r)
		all = joined(all, found)
		if len(found) > 0 || r.Name == "" || g.includes.has(r, &g.loadedGlobs) {
			continue
		}
		f := g.fail(n.At(kind), "state '%s': The following requisites were not found: %s: [%s]", n.Shown().ID, kind, r)
		err = noSuchState(f.WithHint(g.hint(r)), r.Kind, r.Name)
		if kind == "listen" || kind == "listen_in" {
			n.Unheard = append(n.Unheard, Unmatched{r, kind, err})
		} else {
			n.Lost = append(n.Lost, Unmatched{r, kind, err})
			faults = append(faults, err)
		}
	}
	if len(faults) > 0 {
		n.Fault = errors.Join(append([]error{n.Fault}, faults...)...)
	}
	if list != nil && len(g.problems) == problems {
		g.resolved[list] = all
	}
	return all
}

// has reports whether r names an SLS that was loaded, though it may hold no state. globs keeps the index that it makes.
func (i Includes) has(r Requisite, globs **fnmatch.Index) bool {
	if r.Kind != "sls" {
		return false
	}
	if _, loaded := i[plainSLS(r.Name)]; loaded {
		return true
	}
	if *globs == nil {
		*globs = fnmatch.NewIndex(slices.Collect(maps.Keys(i)))
	}
	return len((*globs).Positions(r.Name)) > 0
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
	found, known := g.found[r]
	if known {
		return found
	}
	candidates := g.byName[r.Name]
	if fnmatch.HasMagic(r.Name) {
		candidates = g.matching(r)
	} else if r.Kind == "sls" {
		found, candidates = g.statesOf(plainSLS(r.Name), map[string]bool{}), nil
	}
	fits := func(text string) bool { return text == r.Name || fnmatch.Match(r.Name, text) }
	for _, n := range candidates {
		bySLS := r.Kind == "sls" && fits(plainSLS(n.SLS))
		inModule := r.Kind == "id" || r.Kind == n.Module
		byName := inModule && (fits(n.ID) || fits(n.Name))
		if bySLS || byName {
			found = append(found, n)
		}
	}
	g.found[r] = found
	return found
}

// matching returns, in order, the states that a glob may name. With a bracket in it, it may also be meant as it is written.
func (g *graph) matching(r Requisite) (nodes []*Node) {
	const perNode = 3
	if g.globs == nil {
		var texts []string
		for _, n := range g.nodes {
			texts = append(texts, n.ID, n.Name, plainSLS(n.SLS))
		}
		g.globs = fnmatch.NewIndex(texts)
	}
	positions := g.globs.Positions(r.Name)
	if strings.Contains(r.Name, "[") {
		positions = append(positions, g.globs.Positions(strings.ReplaceAll(r.Name, "[", "?"))...)
		sorting.Stable(positions, func(a, b int) int { return a - b })
	}
	for _, i := range positions {
		if n := g.nodes[i/perNode]; len(nodes) == 0 || nodes[len(nodes)-1] != n {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

const includeHint = "a requisite sees only this run, so an include may be missing"

func (g *graph) hint(r Requisite) string {
	if g.nameHints == nil {
		var shown []string
		for name, nodes := range g.byName {
			if !nodes[0].NoLog() {
				shown = append(shown, name)
			}
		}
		g.nameHints, g.slsHints = suggest.NewIndex(shown), suggest.NewIndex(slices.Collect(maps.Keys(g.bySLS)))
	}
	if r.Kind == "sls" {
		return cmp.Or(g.slsHints.SLS(r.Name), includeHint)
	}
	if others := g.byName[r.Name]; len(others) > 0 {
		return "did you mean " + Requisite{others[0].Module, r.Name}.String() + "?"
	}
	return cmp.Or(g.nameHints.Question(r.Name), includeHint)
}
