// Package role says where, and on whose behalf, functions and templates run. It touches nothing.
package role

import "pinch/internal/base/fault"

// Role is the one way in which code learns how it is run. The opts __cli and
// __role tell templates the same in Salt's words, and no code reads them.
type Role int

// The roles.
const (
	// Remote is a job on a target that the controller has reached.
	Remote Role = iota
	// Local is a job of `pinch call`, on the machine that holds the trees.
	Local
	// Controller is the controller's own work, such as a pillar or a roster. Grains and
	// pillar are given to it, and many hosts share the process.
	Controller
	// Check is like Controller, but starts no program, looks at no machine and writes nothing.
	Check
)

// OnController reports whether the work only stands in for a host.
func (r Role) OnController() bool { return r == Controller || r == Check }

// Reach returns a fault of the kind NeedsHost if the named function, filter or program must not run in this role.
func (r Role) Reach(what string) error {
	if r == Check {
		return fault.NeedsHost.Errorf("%s is not run by a check", what).About(what)
	}
	return nil
}
