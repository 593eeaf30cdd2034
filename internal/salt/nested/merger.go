package nested

import (
	"slices"

	"pinch/internal/lang/value"
)

// Merger gives what Merge would for one dict after another, in time that grows with what is added. It copies a dict only
// to write into it, so the result shares all else with what was added, and other goroutines may read that meanwhile.
// As with Merge, the strategy "overwrite" changes the first dict's own keys.
type Merger struct {
	Strategy   string
	MergeLists bool

	all *value.Dict
	// copies has the copy that stands for each dict that was written to. A YAML alias of that dict must come to see it too.
	copies map[*value.Dict]*value.Dict
	// own are the dicts and unions the lists that were made here.
	own    map[*value.Dict]bool
	unions map[*value.List]*growingList
}

// Add merges data over what was added before. The first may be nil.
func (m *Merger) Add(data *value.Dict) error {
	if m.all == nil {
		m.all = data
		return nil
	}
	if m.holdsCopied(data, 0) {
		m.Result() // What comes again is as it was written, and no alias of what has been changed since.
	}
	switch m.Strategy {
	case "", "smart", "recurse", "none":
		m.all = m.writable(m.all)
		m.update(m.all, data, 0)
	case "overwrite":
		for key, v := range data.All() {
			if m.all.Has(key) {
				m.all.Set(key, v)
			}
		}
		m.all = m.writable(m.all)
		m.all.Update(data)
	case "aggregate":
		m.all = m.writable(m.all)
		aggregateDicts(m.all, m.all, data, 0).Ordered = true
	default:
		merged, err := Merge(m.all, data, m.Strategy, m.MergeLists)
		if err != nil {
			return err
		}
		m.all = merged
	}
	return nil
}

// Writable returns the dict at a path of the result, for the caller to set its keys. It is nil if there is none.
func (m *Merger) Writable(path []string) *value.Dict {
	m.all = m.writable(m.all)
	at := m.all
	for _, key := range path {
		next := at.DictAt(key)
		if next == nil {
			return nil
		}
		next = m.writable(next)
		at.Set(key, next)
		at = next
	}
	return at
}

// Result returns all that was added, or nil.
func (m *Merger) Result() *value.Dict {
	if len(m.copies) > 0 {
		m.redirect(m.all, 0)
		clear(m.copies)
	}
	return m.all
}

func (m *Merger) writable(d *value.Dict) *value.Dict {
	if m.own[d] {
		return d
	}
	if m.own == nil {
		m.own, m.copies, m.unions = map[*value.Dict]bool{}, map[*value.Dict]*value.Dict{}, map[*value.List]*growingList{}
	}
	if m.copies[d] == nil {
		m.copies[d] = d.Copy()
		m.own[m.copies[d]] = true
	}
	return m.copies[d]
}

func (m *Merger) update(dest, upd *value.Dict, depth int) {
	for key, v := range upd.All() {
		switch old := dest.At(key).(type) {
		case *value.Dict:
			d, isDict := v.(*value.Dict)
			if isDict && d == old && m.copies[old] == nil {
				continue
			}
			if isDict && depth < value.MaxDepth {
				old = m.writable(old)
				dest.Set(key, old)
				m.update(old, d, depth+1)
				continue
			}
		case *value.List:
			if list, isList := v.(*value.List); isList && m.MergeLists && m.Strategy != "none" {
				v = m.union(old, list)
			}
		}
		dest.SetAtLine(key, v, upd.Line(key))
	}
}

// A growingList knows what its first items are, which are copies.
type growingList struct {
	known   members
	settled int
}

func (m *Merger) union(list, added *value.List) *value.List {
	g := m.unions[list]
	if g == nil {
		list, g = &value.List{Items: slices.Clone(list.Items), Aggregate: list.Aggregate}, &growingList{known: members{}}
		m.unions[list] = g
	}
	for ; g.settled < len(list.Items); g.settled++ {
		item, _ := m.redirect(list.Items[g.settled], 0)
		list.Items[g.settled] = value.DeepCopy(item)
		g.known.add(list.Items[g.settled])
	}
	for _, item := range added.Items {
		if !g.known.has(item) {
			list.Append(item)
		}
	}
	return list
}

func (m *Merger) holdsCopied(v value.Value, depth int) bool {
	if len(m.copies) == 0 || depth > value.MaxDepth {
		return false
	}
	d, _ := v.(*value.Dict)
	for _, item := range d.All() {
		if m.holdsCopied(item, depth+1) {
			return true
		}
	}
	items, _ := value.Items(v)
	return m.copies[d] != nil || slices.ContainsFunc(items, func(item value.Value) bool { return m.holdsCopied(item, depth+1) })
}

// redirect returns v with its copy in the place of each dict that has one, and reports whether that is another value than v.
func (m *Merger) redirect(v value.Value, depth int) (value.Value, bool) {
	if depth > value.MaxDepth {
		return v, false
	}
	switch v := v.(type) {
	case *value.Dict:
		d := v
		if copied := m.copies[v]; copied != nil {
			d = copied
		}
		for key, item := range d.All() {
			if item, changed := m.redirect(item, depth+1); changed {
				d = m.writable(d)
				d.Set(key, item)
			}
		}
		return d, d != v
	case *value.List:
		list := v
		for i, item := range v.Items {
			item, changed := m.redirect(item, depth+1)
			if !changed {
				continue
			}
			if list == v && m.unions[v] == nil {
				list = &value.List{Items: slices.Clone(v.Items), Aggregate: v.Aggregate}
			}
			list.Items[i] = item
		}
		return list, list != v
	}
	return v, false
}
