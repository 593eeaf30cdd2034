package initsys

import (
	"context"
	"os"
	"slices"
	"strings"
)

// A Survey asks systemd about many units at once, since most of the cost of asking is to start systemctl.
// It must be thrown away when unit files may have changed. Whether a unit has started or stopped since, it sees by itself.
type Survey struct {
	known map[string]properties
	// Asked counts the units that it has asked about.
	Asked int
}

// Status is Systemd.Status. If it has to ask, it also does for the services that others returns.
func (v *Survey) Status(ctx context.Context, s Systemd, service string, others func() []string) (Status, error) {
	unit := UnitName(service)
	if !s.loads(unit) {
		return s.Status(ctx, service)
	}
	if p, known := v.known[unit]; known && isCurrent(p) {
		return statusOf(ctx, service, p)
	}
	units := []string{unit}
	for _, other := range others() {
		other = UnitName(other)
		if v.known[other] == nil && s.loads(other) && isPlainName(other) {
			units = append(units, other)
		}
	}
	units = slices.Compact(units)
	all, err := show(ctx, units)
	if len(units) > 1 && (err != nil || len(all) != len(units)) {
		return s.Status(ctx, service) // The fault may be another's.
	} else if err != nil {
		return Status{}, err
	}
	if v.known == nil {
		v.known = map[string]properties{}
	}
	for i, asked := range units {
		v.known[asked] = all[i]
	}
	v.Asked += len(units)
	return statusOf(ctx, service, all[0])
}

// isPlainName reports whether systemctl takes the name for one unit, and not for a pattern or a path.
func isPlainName(unit string) bool { return !strings.ContainsAny(unit, "*?[/\n") }

// isCurrent reports whether the unit is still in the same run, or still in none. systemd keeps a link for each that is active.
func isCurrent(p properties) bool {
	const links = "/run/systemd/units"
	invocation, _ := os.Readlink(links + "/invocation:" + p["Id"])
	switch p["ActiveState"] {
	case "active":
		return invocation != "" && invocation == p["InvocationID"]
	case "inactive", "failed":
		return invocation == "" && exists(links)
	}
	return false
}
