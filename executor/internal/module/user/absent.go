package user

import (
	"context"
	"fmt"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// absent makes sure that there is no such user.
type absent struct {
	Name  name         `arg:"name,required"`
	Purge bool         `arg:"purge"` // Remove the home too.
	Force bool         `arg:"force"` // Even while the user is logged in.
	_     bind.Lacking `arg:"root,local"`
}

func (s absent) Plan(context.Context, *host.Host) (state.Plan, error) {
	u, exists := lookupUser(s.Name)
	if !exists {
		return state.Unchanged("User %s is not present", s.Name)
	}
	return state.Do(state.Step{
		Predicted: state.Outcome{Comment: "User " + u.Name + " set for removal"},
		Run: func(ctx context.Context) (state.Outcome, error) {
			groups, changes := groupNames(u), value.NewDict()
			err := chooseBackend().deleteUser(ctx, u, s.Purge, s.Force)
			for _, group := range groups {
				if _, exists := lookupGroup(name(group)); !exists {
					changes.Set(group+" group", "removed")
				}
			}
			if _, exists := lookupUser(s.Name); !exists {
				changes.Set(u.Name, "removed")
			}
			if err != nil {
				return state.Outcome{Changes: changes}, fmt.Errorf("Failed to remove user %s: %w", u.Name, err)
			}
			return state.Outcome{Changes: changes, Comment: "Removed user " + u.Name}, nil
		},
	})
}
