package firewalld

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/state"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// A list is one kind of item of a zone or service, and what a state wants of it.
type list struct {
	change  string // Its key in the changes.
	listed  string // Its key in firewall-cmd's listing.
	option  string // What follows --add- and --remove-.
	wanted  []string
	prune   bool
	covers  func(items []string, item string) bool // If nil, items are compared as text.
	catalog string                                 // The option that names the valid items, if there is one.
}

// lacking returns the items that others do not cover.
func (l list) lacking(items, others []string) (lacking []string) {
	for _, item := range items {
		covered := slices.Contains(others, item) || l.covers != nil && l.covers(others, item)
		if !covered && !slices.Contains(lacking, item) {
			lacking = append(lacking, item)
		}
	}
	return lacking
}

func (l list) options(verb string, items []string) (options []string) {
	for _, item := range items {
		options = append(options, "--"+verb+"-"+l.option+"="+item)
	}
	return options
}

func (l list) shown(items []string) *value.List {
	if l.option == "forward-port" {
		return forwardDicts(items)
	}
	return value.ListOf(items...)
}

func (l list) checkKnown(ctx context.Context, items []string) error {
	if l.option == "port" {
		return checkProtocols(items)
	}
	if l.catalog == "" || items == nil {
		return nil
	}
	known, err := firewallCmd(ctx, "--permanent", l.catalog)
	if unknown := l.lacking(items, strings.Fields(known)); err == nil && unknown != nil {
		return fault.Missing.Errorf("firewalld knows no %s %s", l.option, unknown[0])
	}
	return err
}

// An edit is the changes to the stored configuration of one zone or service.
type edit struct {
	kind, name string // kind is zone or service.
	changes    *value.Dict
	create     bool
	// Adding comes first, so that a failure does not leave the old way in closed and the new one not yet open.
	// restore puts back the wanted ports that went with a removed range.
	// Each item is the options of one call: firewall-cmd takes an option many times, but not with another.
	add, remove, restore [][]string
}

func (e *edit) record(key string, before, after value.Value) {
	e.changes.Set(key, value.DictOf("old", before, "new", after))
}

func (e *edit) compare(ctx context.Context, section *value.Dict, lists []list) error {
	for _, l := range lists {
		have := entries(section, l.listed)
		added := l.lacking(l.wanted, have)
		if err := l.checkKnown(ctx, added); err != nil {
			return err
		}
		var removed []string
		after := slices.Concat(have, added)
		if l.prune {
			removed, after = l.lacking(have, l.wanted), l.wanted
		}
		if added == nil && removed == nil {
			continue
		}
		e.record(l.change, l.shown(have), l.shown(after))
		e.add = append(e.add, l.options("add", added))
		e.remove = append(e.remove, l.options("remove", removed))
		if l.option == "port" && removed != nil {
			e.restore = append(e.restore, l.options("add", l.wanted))
		}
	}
	return nil
}

// store makes the changes, and reports whether it may have made any.
func (e *edit) store(ctx context.Context) (touched bool, err error) {
	if e.create {
		if _, err := firewallCmd(ctx, "--permanent", "--new-"+e.kind+"="+e.name); err != nil {
			return false, err
		}
	}
	touched = e.create
	for _, options := range slices.Concat(e.add, e.remove, e.restore) {
		if options == nil {
			continue
		}
		touched = true
		if _, err := firewallCmd(ctx, append([]string{"--permanent", "--" + e.kind + "=" + e.name}, options...)...); err != nil {
			return true, fmt.Errorf("%w\nOther changes to the %s may have been made", err, e.kind)
		}
	}
	return touched, nil
}

func (e *edit) steps() []state.Step {
	if e.changes.Len() == 0 {
		return nil
	}
	return []state.Step{state.Action(e.changes, "Configuration for '"+e.name+"' will change.", "'"+e.name+"' was configured.",
		func(ctx context.Context) error {
			touched, err := e.store(ctx)
			if !touched {
				return err
			}
			// Also after a failure: the next run would take what has been stored for being in force.
			_, reloadErr := firewallCmd(ctx, "--reload")
			return errors.Join(err, reloadErr)
		})}
}

func (e *edit) plan() state.Plan {
	return state.Plan{Steps: e.steps(), Comment: "'" + e.name + "' is already in the desired state."}
}
