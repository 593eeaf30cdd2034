package user

import (
	"context"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/account"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// groupInfo returns a group's entry, or an empty dict.
type groupInfo struct{ nameArg }

func (f groupInfo) Run(context.Context, *host.Host) (value.Value, error) {
	return describeGroup(name(f.Name))
}

// groupGetent returns group.info for every group.
type groupGetent struct{ getentArgs }

func (groupGetent) Run(context.Context, *host.Host) (value.Value, error) {
	groups, err := account.Groups()
	entries := value.NewList()
	for _, g := range groups {
		entry, err := describeGroup(name(g.Name))
		if err != nil {
			return nil, err
		}
		entries.Append(entry)
	}
	return entries, err
}

// groupAdd adds a group.
type groupAdd struct {
	Name      name         `arg:"name,required"`
	GID       int          `arg:"gid"`
	System    bool         `arg:"system"`
	_         bind.Lacking `arg:"root"`
	NonUnique bool         `arg:"non_unique"`
	_         bind.Lacking `arg:"local"`
}

func (f groupAdd) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return true, chooseBackend().addGroup(ctx, string(f.Name), f.GID, f.System, f.NonUnique)
}

// groupDelete deletes a group.
type groupDelete struct {
	Name name         `arg:"name,required"`
	_    bind.Lacking `arg:"root,local"`
}

func (f groupDelete) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	if _, err := account.LookupGroup(string(f.Name)); err != nil {
		return nil, err
	}
	return true, chooseBackend().deleteGroup(ctx, string(f.Name))
}

// groupChangeGID sets a group's number.
type groupChangeGID struct {
	Name      name         `arg:"name,required"`
	GID       int          `arg:"gid,required"`
	_         bind.Lacking `arg:"root"`
	NonUnique bool         `arg:"non_unique"`
}

func (f groupChangeGID) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	if g, err := account.LookupGroup(string(f.Name)); err != nil || g.GID == f.GID {
		return true, err
	}
	return true, chooseBackend().setGID(ctx, string(f.Name), f.GID, f.NonUnique)
}

func (s groupPresent) setMembers(ctx context.Context) (value.Value, error) {
	g, err := account.LookupGroup(string(s.Name))
	if err != nil {
		return nil, err
	}
	moves, err := s.moves(g.Members)
	if err != nil {
		return nil, err
	}
	return true, s.apply(ctx, moves)
}

// groupMember adds a user to a group or, for group.deluser, takes one out.
type groupMember struct {
	Name  name         `arg:"name,required"`
	User  string       `arg:"username,required"`
	_     bind.Lacking `arg:"root"`
	joins bool
}

func (f groupMember) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	if f.joins {
		return groupPresent{Name: f.Name, AddUsers: []string{f.User}}.setMembers(ctx)
	}
	return groupPresent{Name: f.Name, DelUsers: []string{f.User}}.setMembers(ctx)
}

// groupMembers sets all of a group's members.
type groupMembers struct {
	Name    name         `arg:"name,required"`
	Members []string     `arg:"members_list,required"` // With commas between them.
	_       bind.Lacking `arg:"root"`
}

func (f groupMembers) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return groupPresent{Name: f.Name, Members: bind.Some(f.Members)}.setMembers(ctx)
}
