package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/match"
)

// ErrNoRoster is why nothing matches when the roster file does not exist.
var ErrNoRoster = errors.New("there is no roster")

// inTarget is the place of a host that the target itself names.
var inTarget = fault.Place{File: "target"}

// Target selects hosts.
type Target struct {
	Expression string
	// Kind is Salt's tgt_type: glob, pcre, list, grain, grain_pcre, pillar,
	// pillar_pcre, ipcidr, nodegroup, range or compound. Empty means glob.
	Kind string
	// Grains gives what is remembered of a host, and Pillar its pillar. They are
	// called only when the expression needs them, and either may be nil.
	Grains, Pillar func(Host) (*value.Dict, error)
	// ListedOnly keeps the expression from naming a host that the inventory does not list.
	ListedOnly bool
}

// Match returns the hosts that target selects, sorted by ID. A name or user@host
// that the roster lacks is a host of its own if ssh could reach it by that name.
func (r *Roster) Match(target Target) ([]Host, error) {
	return r.MatchContext(context.Background(), target)
}

// MatchContext is Match with a context for the sdb:// values that the expression needs.
func (r *Roster) MatchContext(ctx context.Context, target Target) ([]Host, error) {
	found, err := r.match(ctx, target)
	if err != nil {
		return nil, err
	}
	hosts := slices.SortedFunc(maps.Values(found), func(a, b Host) int { return cmp.Compare(a.ID, b.ID) })
	var faults *multierror.Error
	// A host that pinch cannot reach fails by itself, if the job has any other.
	goesOn := !r.strict && slices.ContainsFunc(hosts, func(host Host) bool { return host.Unsupported == nil })
	for _, host := range hosts {
		faults = multierror.Append(faults, host.fault)
		if !goesOn {
			faults = multierror.Append(faults, host.Unsupported)
		}
	}
	r.warnOfOthers(found)
	if err := oneToALine(faults); err != nil {
		return nil, err
	}
	return hosts, nil
}

// warnOfOthers names the faulty entries that do not stop this job.
func (r *Roster) warnOfOthers(selected map[string]Host) {
	for _, id := range r.faulty {
		if _, isSelected := selected[id]; !isSelected {
			for _, err := range fault.List(r.hosts[id].fault) {
				r.warnOnce(err)
			}
		}
	}
}

func (r *Roster) match(ctx context.Context, target Target) (map[string]Host, error) {
	target.Kind = cmp.Or(target.Kind, "glob")
	found := map[string]Host{}
	var err error
	if target.ListedOnly {
		return found, r.matchListed(ctx, target, found)
	}
	if len(r.hosts) > 0 || len(r.discover) == 0 {
		err = r.matchListed(ctx, target, found)
	}
	faults := multierror.Append(nil, err)
	for _, discover := range r.discover {
		entries, err := discover(target)
		faults = multierror.Append(faults, err)
		for _, e := range entries {
			if _, taken := found[e.id]; !taken {
				found[e.id], err = r.buildLinked(e)
				faults = multierror.Append(faults, err)
			}
		}
	}
	if len(r.discover) == 0 && faults.ErrorOrNil() == nil {
		faults = multierror.Append(faults, r.matchUnlisted(target, found))
	}
	if err := oneToALine(faults); err != nil {
		return nil, err
	}
	if len(found) == 0 && r.missing != "" {
		return nil, fmt.Errorf("no host matches %q: %w at %s; name one with --roster-file, or target user@host", target.Expression, ErrNoRoster, r.missing)
	}
	return found, nil
}

func (r *Roster) buildLinked(e entry) (Host, error) {
	host, err := r.build(e)
	if err != nil {
		return host, err
	}
	return r.linked(host, nil)
}

func (r *Roster) matchListed(ctx context.Context, target Target, found map[string]Host) error {
	if target.Kind == "range" {
		names, err := nodeSet(target.Expression)
		if err != nil {
			return err
		}
		target.Kind, target.Expression = "list", strings.Join(names, ",")
	}
	matcher, err := match.Compile(target.Kind, target.Expression, match.Options{Nodegroups: r.nodegroups(), Delimiter: r.settings.Delimiter})
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(r.hosts)) {
		subject, err := subjectOf(ctx, r.hosts[id], matcher, target)
		matches := false
		if err == nil {
			matches, err = matcher.Match(subject)
		}
		if err != nil {
			return fmt.Errorf("matching %s: %w", id, err)
		}
		if matches {
			found[id] = r.hosts[id]
		}
	}
	return nil
}

// subjectOf lets the roster's grains win over what a host has said about itself.
func subjectOf(ctx context.Context, host Host, matcher match.Matcher, target Target) (subject match.Subject, err error) {
	if matcher.NeedsGrains || matcher.NeedsPillar {
		if host, err = host.ResolveForMatch(ctx); err != nil {
			return subject, err
		}
	}
	subject = match.Subject{ID: host.ID, Grains: value.NewDict()}
	if addr, ok := address.Parse(host.Host); ok {
		subject.Addresses = []netip.Addr{addr}
	}
	if matcher.NeedsGrains {
		if target.Grains != nil {
			remembered, err := target.Grains(host)
			if err != nil {
				return subject, err
			}
			subject.Grains.Update(remembered)
		}
		fromOpts, _ := bind.Settings[minionSettings](host.MinionOpts).Grains.(*value.Dict)
		subject.Grains.Update(fromOpts)
		subject.Grains.Update(host.Grains)
		subject.Grains.Set("id", host.ID)
	}
	if matcher.NeedsPillar && target.Pillar != nil {
		subject.Pillar, err = target.Pillar(host)
	}
	return subject, err
}

// nodegroups joins an inventory's groups, nodegroups and ssh_list_nodegroups, the last the strongest.
func (r *Roster) nodegroups() *value.Dict {
	groups := value.NewDict()
	for name, ids := range r.groups {
		groups.Set(name, "L@"+strings.Join(ids, ",")+",")
	}
	groups.Update(r.settings.Nodegroups)
	for name, ids := range r.settings.ListNodegroups.All() {
		groups.Set(name, "L@"+strings.Join(commaList(value.Strings(value.OneOrMany(ids))...), ",")+",")
	}
	return groups
}
