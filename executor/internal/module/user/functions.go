package user

import (
	"context"
	"slices"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/account"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// findUser finds a user by name alone.
func findUser(n name) (account.User, bool, error) {
	u, found, err := account.FindUser(string(n))
	return u, found && u.Name == string(n), err
}

func groupNames(u account.User) ([]string, error) {
	gids, err := u.GIDs()
	if err != nil {
		return nil, err
	}
	names := make([]string, len(gids))
	for i, gid := range gids {
		if names[i], err = account.GroupName(gid); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)
	return names, nil
}

func entryOf(u account.User) *value.Dict {
	gecos := gecosParts(u.Gecos)
	return value.DictOf("gid", u.GID, "groups", nil, "home", u.Home, "name", u.Name, "passwd", u.Password, "shell", u.Shell, "uid", u.UID,
		"fullname", gecos[0], "roomnumber", gecos[1], "workphone", gecos[2], "homephone", gecos[3], "other", gecos[4])
}

// describe is user.info: an empty dict for a user who is not there.
func describe(n name) (*value.Dict, error) {
	u, exists, err := findUser(n)
	if !exists {
		return value.NewDict(), err
	}
	groups, err := groupNames(u)
	if err != nil {
		return value.NewDict(), err
	}
	entry := entryOf(u)
	entry.Set("groups", groups)
	return entry, nil
}

type nameArg struct {
	Name string       `arg:"name,required"` // The name to look up.
	_    bind.Lacking `arg:"root"`
}

// info returns a user's entry and groups, or an empty dict.
//
//	user.info root
type info struct{ nameArg }

func (f info) Run(context.Context, *host.Host) (value.Value, error) {
	return describe(name(f.Name))
}

// listGroups lists the groups that a user is in.
type listGroups struct{ nameArg }

func (f listGroups) Run(context.Context, *host.Host) (value.Value, error) {
	entry, err := describe(name(f.Name))
	return value.OneOrMany(entry.At("groups")), err
}

// primaryGroup returns the name of a user's primary group.
type primaryGroup struct{ nameArg }

func (f primaryGroup) Run(context.Context, *host.Host) (value.Value, error) {
	u, err := account.LookupUser(f.Name)
	if err != nil {
		return nil, err
	}
	return account.GroupName(u.GID)
}

type getentArgs struct {
	Refresh bool         `arg:"refresh"` // Has no effect, since the answer is always current.
	_       bind.Lacking `arg:"root"`
}

// getent returns user.info for every user.
type getent struct{ getentArgs }

func (getent) Run(context.Context, *host.Host) (value.Value, error) {
	users, err := account.Users()
	entries := value.NewList()
	for _, u := range users {
		entry, err := describe(name(u.Name))
		if err != nil {
			return nil, err
		}
		entries.Append(entry)
	}
	return entries, err
}

// listUsers lists the names of all users.
type listUsers struct {
	_ bind.Lacking `arg:"root"`
}

func (listUsers) Run(context.Context, *host.Host) (value.Value, error) {
	users, err := account.Users()
	var names []string
	for _, u := range users {
		names = append(names, u.Name)
	}
	slices.Sort(names)
	return names, err
}

// add adds a user.
type add struct{ details }

func (f add) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	groups, err := f.wantedGroups(nil)
	if err != nil {
		return nil, err
	}
	u, err := f.newUser()
	if err != nil {
		return nil, err
	}
	return true, create(ctx, u, groups)
}

// remove deletes a user.
type remove struct {
	Name   name         `arg:"name,required"`
	Remove bool         `arg:"remove"` // Remove the home too.
	Force  bool         `arg:"force"`
	_      bind.Lacking `arg:"root,local"`
}

func (f remove) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	u, err := account.LookupUser(string(f.Name))
	if err != nil {
		return nil, err
	}
	return true, chooseBackend().deleteUser(ctx, u, f.Remove, f.Force)
}

// update changes an existing user as user.present would with these arguments.
func update(ctx context.Context, user name, arguments *value.Dict, moveHome bool) (value.Value, error) {
	have, err := account.LookupUser(string(user))
	if err != nil {
		return nil, err
	}
	s, err := bind.Strict[any](present{AllowUIDChange: true, AllowGIDChange: true}, value.Args{Positional: []value.Value{have.Name}, Keywords: arguments})
	if err != nil {
		return nil, err
	}
	want, err := s.(present).wantedUser(have)
	if err != nil || want == have {
		return true, err
	}
	return true, chooseBackend().setUser(ctx, have, want, userOptions{moveHome: moveHome})
}

// change sets one field of a user's entry.
type change struct {
	Name  name         `arg:"name,required"`
	Value value.Value  `arg:"value,required,alias=uid,alias=gid,alias=shell,alias=fullname,alias=roomnumber,alias=workphone,alias=homephone,alias=other"`
	_     bind.Lacking `arg:"root"`
	field string
}

func (f change) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return update(ctx, f.Name, value.DictOf(f.field, f.Value), false)
}

// changeHome sets a user's home.
type changeHome struct {
	Name    name         `arg:"name,required"`
	Home    string       `arg:"home,required"`
	Persist bool         `arg:"persist"` // Move the old home there.
	_       bind.Lacking `arg:"root"`
}

func (f changeHome) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return update(ctx, f.Name, value.DictOf("home", f.Home), f.Persist)
}

// changeGroups sets the groups that a user is in.
type changeGroups struct {
	Name   name         `arg:"name,required"`
	Groups []string     `arg:"groups,required"`
	Append bool         `arg:"append"` // Stay in the other groups.
	_      bind.Lacking `arg:"root"`
}

func (f changeGroups) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	u, err := account.LookupUser(string(f.Name))
	if err != nil {
		return nil, err
	}
	groups, err := details{Groups: bind.Some(f.Groups)}.wantedGroups(nil)
	if err != nil {
		return nil, err
	}
	moves, err := memberships(u, groups, !f.Append)
	if err != nil {
		return nil, err
	}
	return true, changeMemberships(ctx, u.Name, moves)
}
