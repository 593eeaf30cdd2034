package user

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/account"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/bind/blank"
)

// lookupGroup finds a group by name alone.
func lookupGroup(n name) (account.Group, bool) {
	g, err := account.LookupGroup(string(n))
	return g, err == nil && g.Name == string(n)
}

func describeGroup(n name) *value.Dict {
	g, exists := lookupGroup(n)
	if !exists {
		return value.NewDict()
	}
	return value.DictOf("name", g.Name, "passwd", g.Password, "gid", g.GID, "members", g.Members)
}

// groupPresent makes sure that a group exists and is as described.
type groupPresent struct {
	Name      name                    `arg:"name,required"`
	GID       blank.Int               `arg:"gid"`
	System    bool                    `arg:"system"`   // Pick a gid from the system's range.
	AddUsers  blank.List              `arg:"addusers"` // Users who must be members.
	DelUsers  blank.List              `arg:"delusers"` // Users who must not be.
	Members   bind.Optional[[]string] `arg:"members"`  // All of the members.
	NonUnique bool                    `arg:"non_unique"`
	_         bind.Lacking            `arg:"root,local"`
}

// moves returns the users who join and leave.
func (s groupPresent) moves(current []string) (shift, error) {
	if s.Members.Set && len(s.AddUsers)+len(s.DelUsers) > 0 {
		return shift{}, errors.New(`Error: Conflicting options "members" with "addusers" and/or "delusers" can not be used together.`)
	}
	wanted, err := commaNames(slices.Concat([]string(s.AddUsers), s.Members.Value))
	var moves shift
	for _, user := range wanted {
		if slices.Contains(s.DelUsers, user) {
			return shift{}, errors.New("Error. Same user(s) can not be added and deleted simultaneously")
		}
		if !slices.Contains(current, user) {
			_, lookupErr := account.LookupUser(user)
			moves.join, err = append(moves.join, user), errors.Join(err, lookupErr)
		}
	}
	for _, user := range current {
		if slices.Contains(s.DelUsers, user) || s.Members.Set && !slices.Contains(wanted, user) {
			moves.leave = append(moves.leave, user)
		}
	}
	return moves, err
}

func (s groupPresent) apply(ctx context.Context, moves shift) error {
	return moves.apply(func(user string, member bool) error {
		return chooseBackend().setMember(ctx, string(s.Name), user, member)
	})
}

func (s groupPresent) Plan(context.Context, *host.Host) (state.Plan, error) {
	g, exists := lookupGroup(s.Name)
	moves, err := s.moves(g.Members)
	if err != nil {
		return state.Plan{}, err
	}
	if !exists {
		return s.planAdd(moves)
	}
	pending := value.NewDict()
	if s.GID.Value != 0 && s.GID.Value != g.GID {
		pending.Set("gid", s.GID.Value)
	}
	if len(moves.join) > 0 {
		pending.Set("addusers", moves.join)
	}
	if len(moves.leave) > 0 {
		pending.Set("delusers", moves.leave)
	}
	if pending.Len() == 0 {
		return state.Unchanged("Group %s is present and up to date", s.Name)
	}
	comment := "The following group attributes are set to be changed:\n" + asLines(pending)
	return state.Do(state.Step{Predicted: state.Outcome{Comment: comment}, Run: func(ctx context.Context) (_ state.Outcome, err error) {
		before := describeGroup(s.Name)
		if pending.Has("gid") {
			err = chooseBackend().setGID(ctx, g.Name, s.GID.Value, s.NonUnique)
		}
		if err = errors.Join(err, s.apply(ctx, moves)); err != nil {
			return state.Outcome{Changes: differences(before, describeGroup(s.Name))}, err
		}
		return state.Outcome{Changes: value.DictOf("Final", "All changes applied successfully"), Comment: comment}, nil
	}})
}

func (s groupPresent) planAdd(moves shift) (state.Plan, error) {
	if other, err := account.LookupGroup(strconv.Itoa(s.GID.Value)); err == nil && s.GID.Value != 0 && !s.NonUnique {
		return state.Plan{}, fmt.Errorf("Group %s is not present but gid %d is already taken by group %s", s.Name, s.GID.Value, other.Name)
	}
	return state.Do(state.Step{
		Predicted: state.Outcome{Comment: fmt.Sprintf("Group %s set to be added", s.Name)},
		Run: func(ctx context.Context) (state.Outcome, error) {
			if err := chooseBackend().addGroup(ctx, string(s.Name), s.GID.Value, s.System, s.NonUnique); err != nil {
				return state.Outcome{}, fmt.Errorf("Failed to create new group %s: %w", s.Name, err)
			}
			err := s.apply(ctx, moves)
			return state.Outcome{Changes: describeGroup(s.Name), Comment: fmt.Sprintf("New group %s created", s.Name)}, err
		},
	})
}

// groupAbsent makes sure that there is no such group.
type groupAbsent struct {
	Name name         `arg:"name,required"`
	_    bind.Lacking `arg:"root,local"`
}

func (s groupAbsent) Plan(context.Context, *host.Host) (state.Plan, error) {
	g, exists := lookupGroup(s.Name)
	if !exists {
		return state.Unchanged("Group not present")
	}
	return state.Do(state.Action(value.DictOf(g.Name, ""), "Group "+g.Name+" is set for removal", "Removed group "+g.Name, func(ctx context.Context) error {
		return chooseBackend().deleteGroup(ctx, g.Name)
	}))
}
