package pkg

import (
	"context"
	"slices"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/packager"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// refreshDB fetches the repositories' indexes. With apt it returns, for each, True
// if it was fetched, None if it was current and False if it was not to be had.
type refreshDB struct {
	_ bind.Lacking `arg:"*args"`
	repositories
	Failhard bool       `arg:"failhard"` // apt: an index that could not be fetched is an error.
	_        bind.Inert `arg:"force,check_update"`
}

func (f refreshDB) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	m, err := packager.Of(h)
	if err != nil || m.RefreshedWithin(f.CacheValidTime) {
		return value.NewDict(), err
	}
	o := f.options()
	o.Strict = f.Failhard
	indexes, err := m.Refresh(ctx, o)
	if indexes == nil {
		return true, err
	}
	return indexes, err
}

type queryArgs struct {
	Refresh bool `arg:"refresh" default:"true"` // Refresh the index first, unless the job already has.
	repositories
}

func (a queryArgs) offers(ctx context.Context, h *host.Host, asked []value.Value) (*packager.Manager, packager.Inventory, map[string]packager.Offer, error) {
	m, have, err := open(ctx, h)
	if err != nil {
		return nil, nil, nil, err
	}
	all, err := parseRequests(m, "", "", value.ListOf(asked...), nil)
	if err == nil {
		err = a.refresh(ctx, m, a.Refresh && len(all) > 0)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	offers, err := m.Offers(ctx, namesOf(all), a.options())
	return m, have, offers, err
}

// latestVersion returns the version that a package would be installed at or
// upgraded to, or an empty string if there is none. For several names it returns a dict.
type latestVersion struct {
	Names []value.Value `arg:"*args"`
	queryArgs
	ShowInstalled bool `arg:"show_installed"` // Give the version also if it is the installed one.
}

func (f latestVersion) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	m, have, offers, err := f.offers(ctx, h, f.Names)
	if err != nil {
		return nil, err
	}
	answers := value.NewDict()
	for _, name := range value.Strings(f.Names) {
		candidate := offers[m.Normalize(name)].Candidate
		if !f.ShowInstalled && slices.ContainsFunc(have.Versions(m.Normalize(name)), func(v string) bool { return m.Compare(v, candidate) >= 0 }) {
			candidate = ""
		}
		answers.Set(name, candidate)
	}
	return oneOrAll(answers), nil
}

// upgradeAvailable reports whether the repositories have a newer version of a package.
type upgradeAvailable struct {
	Name string `arg:"name,required"`
	queryArgs
}

func (f upgradeAvailable) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	candidate, err := latestVersion{Names: []value.Value{f.Name}, queryArgs: f.queryArgs}.Run(ctx, h)
	return value.Truth(candidate), err
}

// listRepoPkgs returns the versions that the repositories have of the named packages, newest first.
type listRepoPkgs struct {
	Names []value.Value `arg:"*args"`
	repositories
	_ bind.Lacking `arg:"byrepo"`
}

func (f listRepoPkgs) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if len(f.Names) == 0 {
		f.Names = []value.Value{"*"}
	}
	_, _, offers, err := queryArgs{repositories: f.repositories}.offers(ctx, h, f.Names)
	versions := map[string][]string{}
	for name, offer := range offers {
		slices.Reverse(offer.Versions)
		if len(offer.Versions) > 0 {
			versions[name] = offer.Versions
		}
	}
	return versions, err
}

// listUpgrades returns the packages that have an upgrade waiting, with their new versions.
type listUpgrades struct {
	Refresh     bool                `arg:"refresh" default:"true"`
	DistUpgrade bind.Optional[bool] `arg:"dist_upgrade"` // Count upgrades that add or remove packages. With apt that is the default.
	repositories
}

func (f listUpgrades) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	m, _, err := open(ctx, h)
	if err != nil {
		return nil, err
	}
	return upgradeArgs{DistUpgrade: f.DistUpgrade.Or(m.Name == "apt"), transactionArgs: transactionArgs{repositories: f.repositories}}.pending(ctx, m, f.Refresh)
}
