package user

import (
	"context"
	"errors"
	"slices"

	"pinch/executor/internal/system/account"
)

// A membershipChange is the names that join and that leave: a user's groups, or a group's users.
type membershipChange struct{ join, leave []string }

func (s membershipChange) isEmpty() bool { return len(s.join)+len(s.leave) == 0 }

func (s membershipChange) apply(set func(name string, member bool) error) (err error) {
	for _, name := range s.join {
		err = errors.Join(err, set(name, true))
	}
	for _, name := range s.leave {
		err = errors.Join(err, set(name, false))
	}
	return err
}

// memberships returns the groups to join and to leave. As in Salt, the primary
// group and one of the user's own name are left alone. list gives all groups.
func memberships(u account.User, wanted []account.Group, leaveOthers bool, list func() ([]account.Group, error)) (moves membershipChange, err error) {
	for _, g := range wanted {
		if g.GID != u.GID && !slices.Contains(g.Members, u.Name) && !slices.Contains(moves.join, g.Name) {
			moves.join = append(moves.join, g.Name)
		}
	}
	if !leaveOthers {
		return moves, nil
	}
	all, err := list()
	for _, g := range all {
		isWanted := slices.ContainsFunc(wanted, func(w account.Group) bool { return w.GID == g.GID })
		isOwn := g.GID == u.GID || g.Name == u.Name
		if slices.Contains(g.Members, u.Name) && !isWanted && !isOwn {
			moves.leave = append(moves.leave, g.Name)
		}
	}
	return moves, err
}

func (r rootDir) changeMemberships(ctx context.Context, user string, moves membershipChange) error {
	return moves.apply(func(group string, member bool) error { return r.chooseBackend().setMember(ctx, group, user, member) })
}
