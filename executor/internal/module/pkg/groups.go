package pkg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/packager"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

var memberKinds = []string{"mandatory", "optional", "default", "conditional"}

// groupList lists the groups of packages by whether they are installed, with dnf, yum and pacman.
//
//	pkg.group_list
type groupList struct{}

func (groupList) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	m, err := packager.Of(h)
	if err != nil {
		return nil, err
	}
	return m.Groups(ctx)
}

// groupInfo lists the mandatory, optional, default and conditional members of a group.
// pkg.group_diff always expands, and splits each list into installed and not installed.
//
//	pkg.group_info 'Development Tools'
//
//	pkg.group_diff 'Development Tools'
type groupInfo struct {
	diff   bool
	Name   string   `arg:"name,required"` // The group's name or ID.
	Expand bool     `arg:"expand"`        // For an environment, list the packages of all its groups, and not the groups.
	Ignore []string `arg:"ignore_groups"` // Groups to leave out when expanding.
	repositories
}

func (f groupInfo) find(ctx context.Context, m *packager.Manager) (*packager.Group, error) {
	g, err := m.Group(ctx, f.Name, f.options())
	if err != nil {
		return nil, err
	} else if g == nil {
		return nil, fault.Missing.Errorf("Group '%s' not found", f.Name)
	}
	if f.Expand && g.IsEnvironment {
		if g.Members, err = f.packagesOf(ctx, m, g); err != nil {
			return nil, err
		}
	}
	for kind, names := range g.Members {
		slices.Sort(names)
		g.Members[kind] = slices.Compact(names)
	}
	return g, nil
}

func (f groupInfo) packagesOf(ctx context.Context, m *packager.Manager, environment *packager.Group) (map[string][]string, error) {
	packages := map[string][]string{}
	for _, names := range environment.Members {
		for _, name := range packager.Among(names, f.Ignore, false) {
			g, err := m.Group(ctx, name, f.options())
			if err != nil {
				return nil, err
			} else if g == nil || g.IsEnvironment {
				continue // An environment may name the groups of repositories that the host lacks.
			}
			for kind, members := range g.Members {
				packages[kind] = append(packages[kind], members...)
			}
		}
	}
	return packages, nil
}

func (f groupInfo) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	m, have, err := open(ctx, h)
	if err != nil {
		return nil, err
	}
	f.Expand = f.Expand || f.diff
	g, err := f.find(ctx, m)
	if err != nil {
		return nil, err
	}
	info, installed := value.NewDict(), have.Names("*")
	for _, kind := range memberKinds {
		members := g.Members[kind]
		info.Set(kind, value.ListOf(members...))
		if f.diff {
			info.Set(kind, value.DictOf("installed", packager.Among(members, installed, true), "not installed", packager.Among(members, installed, false)))
		}
	}
	if f.diff || m.Name == "pacman" {
		return info, nil
	}
	info.Update(value.DictOf("type", "package group", "group", g.Name, "id", value.TextOrNone(g.ID), "description", g.Description))
	if g.IsEnvironment {
		info.Set("type", "environment group")
	}
	return info, nil
}

// groupArgs choose packages from groups.
type groupArgs struct {
	Skip    []string            `arg:"skip"`    // Default packages to leave out.
	Include []string            `arg:"include"` // More packages to install, such as optional ones.
	Refresh bind.Optional[bool] `arg:"refresh"` // Whether the index is refreshed, if something is to be installed.
	installArgs
}

// begin returns the installation of what the groups lack, and whether some of their packages are there.
func (a groupArgs) begin(ctx context.Context, h *host.Host, groups []string) (in *installation, isPartial bool, err error) {
	if in, err = a.installArgs.begin(ctx, h, h.Saltenv("")); err != nil {
		return nil, false, err
	}
	skip, wanted := splitCommas(a.Skip...), splitCommas(a.Include...)
	for _, name := range groups {
		query := groupInfo{Name: strings.TrimSpace(name), Expand: true, repositories: a.repositories}
		g, err := query.find(ctx, in.manager)
		if errors.Is(err, fault.Missing) && a.Refresh.Or(true) {
			if err = a.refresh(ctx, in.manager, true); err == nil {
				g, err = query.find(ctx, in.manager)
			}
		}
		if err != nil {
			return nil, false, err
		}
		if needed := packager.Among(g.Members["mandatory"], skip, true); len(needed) > 0 {
			return nil, false, fmt.Errorf("The following mandatory packages cannot be skipped: %s", strings.Join(needed, ", "))
		}
		wanted = slices.Concat(wanted, g.Members["mandatory"], packager.Among(g.Members["default"], skip, false))
		members := slices.Concat(g.Members["mandatory"], g.Members["default"], g.Members["optional"])
		isPartial = isPartial || len(packager.Among(members, in.have.Names("*"), true)) > 0
	}
	all, err := parseRequests(in.manager, "", "", value.ListOf(wanted...), nil)
	if err != nil {
		return nil, false, err
	}
	return in, isPartial, in.resolve(ctx, all, a.Refresh)
}

// groupInstall installs the mandatory and default packages of groups, and returns what changed.
//
//	pkg.group_install 'Development Tools' skip=git
type groupInstall struct {
	Names []string `arg:"name,required"` // The groups, as a list or with commas between them.
	groupArgs
}

func (f groupInstall) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	f.Refresh = bind.Some(f.Refresh.Value)
	in, _, err := f.begin(ctx, h, strings.Split(strings.Join(f.Names, ","), ","))
	if err != nil {
		return nil, err
	}
	return result(in.run(ctx, false, false))
}

// groupInstalledState makes sure that the mandatory and default packages of a group are installed, with dnf, yum
// or pacman. For an environment, those are the packages of all its groups, also the optional ones.
//
// Unlike Salt, it leaves a package of include as it is once that is installed.
//
//	Development Tools:
//	  pkg.group_installed:
//	    - skip: [git]
type groupInstalledState struct {
	Name string `arg:"name,required"` // The group's name or ID.
	groupArgs
}

func (s groupInstalledState) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	in, isPartial, err := s.begin(ctx, h, []string{s.Name})
	if err != nil {
		return state.Plan{}, err
	} else if len(in.targets) == 0 {
		return state.Unchanged("Group '%s' is already installed", s.Name)
	}
	would, did := "will be installed", "was installed"
	if isPartial {
		would, did = "is partially installed and will be updated", "was updated"
	}
	return state.Plan{Warnings: s.warnings(in.manager), Steps: []state.Step{{
		Predicted: state.Outcome{Changes: in.predicted(), Comment: "Group '" + s.Name + "' " + would},
		Run: func(ctx context.Context) (state.Outcome, error) {
			changes, err := in.run(ctx, false, false)
			return outcome(changes, "Group '"+s.Name+"' "+did, err)
		},
	}}}, nil
}
