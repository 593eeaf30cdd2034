package extpillar

import (
	"cmp"
	"context"
	"fmt"

	"pinch/internal/lang/value"
	"pinch/internal/salt/match"
)

// nodegroups lists the nodegroups that the host is in.
type nodegroups struct {
	PillarName string `arg:"pillar_name"` // The key of the list; nodegroups, unless it is given.
}

func (n nodegroups) Read(_ context.Context, request Request) (*value.Dict, error) {
	groups := request.settings().Nodegroups
	names := value.NewList()
	for _, name := range groups.Keys() {
		isMember, err := request.isIn(value.Str(name), groups)
		if err != nil {
			return nil, err
		}
		if isMember {
			names.Append(name)
		}
	}
	return value.DictOf(cmp.Or(n.PillarName, "nodegroups"), names), nil
}

// isIn goes by the host's grains and the pillar so far, where Salt's master asks its accepted keys and its cache.
func (r Request) isIn(name string, groups *value.Dict) (bool, error) {
	matcher, err := match.Compile("nodegroup", name, match.Options{Nodegroups: groups})
	if err != nil {
		return false, fmt.Errorf("nodegroup '%s': %w", name, err)
	}
	return matcher.Match(match.Subject{ID: r.ID, Grains: r.Renderer.Grains, Pillar: r.SoFar})
}
