package roster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/sdburi"
)

// Lookup returns the value of sdb://profile/query, or nil if it has none. For a profile that nothing defines, known is false.
type Lookup func(ctx context.Context, profile, query string) (v value.Value, known bool, err error)

// A reference is a field with an sdb:// value, which is not looked up until the host is used.
type reference struct {
	field string
	given value.Value
	at    fault.Place
}

// mappings are the fields in which a host adds to the defaults.
func (h *Host) mappings() map[string]**value.Dict {
	return map[string]**value.Dict{"grains": &h.Grains, "minion_opts": &h.MinionOpts, "mine_functions": &h.MineFunctions}
}

// setField reads a field, or keeps it for Resolve.
func (r *Roster) setField(host *Host, ref reference) error {
	if ref.field == "command" {
		if err := checkCommand(host, ref.given); err != nil {
			return err
		}
	}
	_, isMapping := host.mappings()[ref.field]
	if !isMapping {
		host.dropReferences(ref.field)
	}
	if r.lookup == nil || !sdburi.Within(ref.given) {
		return fields[ref.field](host, ref.given)
	}
	host.references, host.roster = append(slices.Clip(host.references), ref), r
	if ref.field == "host" {
		host.Host = value.Str(ref.given) // That is what a listing shows.
	}
	if _, isDict := ref.given.(*value.Dict); isMapping && isDict {
		return fields[ref.field](host, ref.given) // Its other keys are known already.
	}
	return nil
}

// dropReferences is for a field that has been given another value.
func (h *Host) dropReferences(field string) {
	if len(h.references) > 0 {
		h.references = slices.DeleteFunc(slices.Clone(h.references), func(ref reference) bool { return ref.field == field })
	}
}

// Resolve returns the host with its sdb:// values looked up, and those of its bastion. Under Options.Lookup,
// call it before the host is reached. On an error, the host has those that did not fail.
func (h Host) Resolve(ctx context.Context) (Host, error) {
	h, err := h.resolve(ctx, func(string) bool { return true })
	if h.Via == nil {
		return h, err
	}
	bastion, bastionErr := h.Via.Resolve(ctx)
	h.Via = &bastion
	return h, errors.Join(err, bastionErr)
}

// ResolveForMatch is Resolve for only what a target can select a host by: its grains and its address.
func (h Host) ResolveForMatch(ctx context.Context) (Host, error) {
	return h.resolve(ctx, func(field string) bool { return field == "grains" || field == "minion_opts" || field == "host" })
}

func (h Host) resolve(ctx context.Context, wanted func(field string) bool) (Host, error) {
	var faults []error
	references := h.references
	h.references = nil
	for _, ref := range references {
		if !wanted(ref.field) {
			h.references = append(h.references, ref)
			continue
		}
		for _, err := range fault.List(h.resolveField(ctx, ref)) {
			faults = append(faults, ref.at.Errorf("%s: %s: %w", h.ID, ref.field, err))
		}
	}
	return h, errors.Join(faults...)
}

func (h *Host) resolveField(ctx context.Context, ref reference) error {
	merged, isMapping := h.mappings()[ref.field]
	_, isDict := ref.given.(*value.Dict)
	isData := isMapping && isDict
	if isData {
		ref.given = *merged // The defaults are in it, but for those that the host has replaced.
	}
	v, err := sdburi.Replace(ref.given, func(uri sdburi.URI) (value.Value, error) {
		// The target itself looks up what has a profile in its minion_opts, or in its pillar.
		if isData && uri.ProfileIn(h.MinionOpts) != nil {
			return uri.String(), nil
		}
		v, known, err := h.roster.lookup(ctx, uri.Profile, uri.Query)
		switch {
		case !known && isData:
			return uri.String(), nil
		case !known:
			return nil, sdburi.ErrNoProfile
		case v == nil:
			return nil, cmp.Or(err, errors.New("it has no value"))
		}
		return v, err
	})
	if err != nil {
		return err
	}
	if err := fields[ref.field](h, v); err != nil {
		return err
	}
	switch ref.field {
	case "ssh_options":
		h.SSHOptions = slices.Concat(h.roster.optionsOnTop, h.SSHOptions)
	case "proxy_jump":
		return h.relink()
	}
	return nil
}

// relink finds the bastion of a proxy_jump that was not known when the roster was read.
func (h *Host) relink() error {
	h.Via = nil
	linked, err := h.roster.linked(*h, nil)
	if err != nil {
		return err
	}
	for via := linked.Via; via != nil; via = via.Via {
		// That could lead round in a loop which no one place shows.
		if slices.ContainsFunc(via.references, func(ref reference) bool { return ref.field == "proxy_jump" }) {
			return errors.New("only one proxy_jump on the way to a host may be an sdb:// value")
		}
	}
	*h = linked
	return h.fault
}
