package pkg

import (
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/system/pkgversion"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/salt/bind"
)

// A condition is one part of a version such as ">=1.2,<2".
type condition struct{ operator, version string }

func parseConditions(text string) ([]condition, error) {
	if text == "" {
		return nil, nil
	}
	var conditions []condition
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		version := strings.TrimLeft(part, "<>=!")
		c := condition{part[:len(part)-len(version)], strings.TrimSpace(version)}
		if c.operator == "" || c.operator == "=" {
			c.operator = "=="
		}
		if c.version == "" || strings.ContainsAny(c.version, " \t\n") || !slices.Contains([]string{"==", "!=", "<", "<=", ">", ">="}, c.operator) {
			return nil, fmt.Errorf("%q is not a version or a comparison with one", text)
		}
		conditions = append(conditions, c)
	}
	return conditions, nil
}

// A matcher says whether a version is one that was asked for.
type matcher struct {
	compare      func(a, b string) int
	ignoreEpoch  bind.Optional[bool]
	allowUpdates bool
}

func (m matcher) matches(wanted, version string) bool {
	conditions, _ := parseConditions(wanted) // parseRequests has checked it.
	for _, c := range conditions {
		have, goal := version, c.version
		// As in Salt, an equality that names no epoch is met by any.
		if m.ignoreEpoch.Or(!strings.ContainsAny(c.operator, "<>") && !strings.Contains(goal, ":")) {
			have, goal = pkgversion.WithoutEpoch(have), pkgversion.WithoutEpoch(goal)
		}
		order := m.compare(have, strings.TrimRight(goal, "*"))
		if fnmatch.Match(goal, have) {
			order = 0
		}
		if m.allowUpdates && len(conditions) == 1 && c.operator == "==" {
			c.operator = ">="
		}
		holds := strings.Contains(c.operator, []string{"<", "=", ">"}[order+1])
		if c.operator == "!=" {
			holds = order != 0
		}
		if !holds {
			return false
		}
	}
	return true
}

func (m matcher) matchesAny(wanted string, versions []string) bool {
	return slices.ContainsFunc(versions, func(version string) bool { return m.matches(wanted, version) })
}

// pick returns the candidate if that will do, or else the newest version that will, or "".
// Even with allowUpdates, the version that was named comes first.
func (m matcher) pick(wanted, candidate string, ascending []string) string {
	exact := m
	exact.allowUpdates = false
	for _, m := range []matcher{exact, m} {
		for _, version := range slices.Backward(append(slices.Clone(ascending), candidate)) {
			if version != "" && m.matches(wanted, version) {
				return version
			}
		}
	}
	return ""
}
