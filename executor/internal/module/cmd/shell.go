package cmd

import (
	"context"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// settings are the settings that this module reads.
type settings struct {
	// Safe is not validated when it comes from a roster.
	Safe value.Value `setting:"cmd_safe"`
}

// shellByDefault reports whether a shell reads a command whose caller does not say.
//
// Salt uses one for a call that is a job of its own. salt-ssh renders SLS files on the
// controller, where each call in them is such a job; file templates and the pillar are not.
func shellByDefault(ctx context.Context, h *host.Host) bool {
	if safe := bind.Settings[settings](h.Opts).Safe; safe != nil && !bind.Truth(safe) {
		return true
	}
	overSSH := h.Role == role.Remote
	inState := state.Current(ctx).Low != nil
	fromSLS := overSSH && !inState && !h.CalledFromPython() && rendersOnController(h.Function)
	return h.CalledDirectly() || fromSLS
}

func rendersOnController(function string) bool {
	if strings.HasPrefix(function, "state.") {
		return !strings.HasPrefix(function, "state.template")
	}
	return slices.Contains([]string{"slsutil.renderer", "cp.get_template"}, function)
}
