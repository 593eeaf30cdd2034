package wrappers

import (
	"context"
	"fmt"

	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/match"
)

// A mine is what the hosts of one target have under one name, whoever asks.
type mine struct {
	ids []string
	// entries and failures are in the order of ids. failed says that there is a failure.
	entries  []*value.Dict
	failures []error
	failed   bool
	// readers are the different allow_tgt of the entries, and readersOf says which each host has.
	readers   []target
	readersOf map[string]int
	// values is the answer for a host that may read them all.
	values *value.Dict
}

// Mine is mine.get for one name, asked by the host caller: a dict by host. A
// host that has no such entry in its mine_functions is left out. One that cannot
// be reached is an error, so that a list of peers never shrinks unnoticed.
func (p *Peers) Mine(ctx context.Context, caller string, args value.Args) (value.Value, error) {
	values, err := p.SharedMine(ctx, caller, args)
	return value.DeepCopy(values), err
}

// SharedMine is Mine for a caller that does not change the result, which other hosts are given too.
func (p *Peers) SharedMine(ctx context.Context, caller string, args value.Args) (value.Value, error) {
	t, err := bind.Strict(target{}, args)
	if err != nil || PeersWithheld(ctx) {
		return value.NewDict(), err
	}
	var m *mine
	key := [3]string{keyOf(t.Kind), keyOf(match.Joined(t.Expression, t.Kind)), keyOf(t.Function)}
	if p.mines.Len() < maxSelections || p.mines.Has(key) {
		m, err = p.mines.Get(ctx, key, func() (*mine, error) { return p.gather(ctx, t) })
	} else {
		m, err = p.gather(ctx, t)
	}
	if err != nil {
		return nil, err
	}
	values, err := p.readable(ctx, m, caller)
	if err != nil {
		return nil, fmt.Errorf("mine.get %s: %w", t.Function, err)
	}
	return values, nil
}

func (p *Peers) gather(ctx context.Context, t target) (*mine, error) {
	ids, err := p.Select(ctx, t.Expression, t.Kind)
	if err != nil {
		return nil, err
	}
	m := &mine{ids: ids, entries: make([]*value.Dict, len(ids)), failures: make([]error, len(ids)), readersOf: map[string]int{}, values: value.NewDict()}
	err = each(ids, func(i int, id string) error {
		reply, err := p.shared(ctx, id, "mine.evaluate", t.Function)
		m.entries[i], m.failures[i] = value.AsDict(reply), err
		return err
	})
	m.failed = err != nil
	known := map[[2]string]int{}
	for i, entry := range m.entries {
		if entry.Has("value") {
			m.values.Set(ids[i], entry.At("value"))
		}
		if m.failures[i] != nil || !entry.Has("allow_tgt") {
			continue
		}
		readers := target{Expression: entry.At("allow_tgt"), Kind: entry.StringAt("allow_tgt_type")}
		key := [2]string{readers.Kind, match.Joined(readers.Expression, readers.Kind)}
		if _, seen := known[key]; !seen {
			known[key], m.readers = len(m.readers), append(m.readers, readers)
		}
		m.readersOf[ids[i]] = known[key]
	}
	return m, nil
}

// readable returns the values whose allow_tgt lets the caller in.
func (p *Peers) readable(ctx context.Context, m *mine, caller string) (*value.Dict, error) {
	allowed, problems := make([]bool, len(m.readers)), make([]error, len(m.readers))
	whole := !m.failed
	for i, readers := range m.readers {
		selected, err := p.matching(ctx, []string{caller}, readers.Expression, readers.Kind)
		allowed[i], problems[i] = len(selected) > 0, err
		whole = whole && allowed[i] && err == nil
	}
	if whole {
		return m.values, nil
	}
	values := value.NewDict()
	return values, inTurn(m.ids, func(i int, id string) error {
		if readers, limited := m.readersOf[id]; limited && !allowed[readers] {
			return problems[readers]
		}
		if v, has := m.entries[i].Get("value"); has {
			values.Set(id, v)
		}
		return m.failures[i]
	})
}
