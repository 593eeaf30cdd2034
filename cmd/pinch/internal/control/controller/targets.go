package controller

import (
	"context"
	"errors"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller/graincache"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/roster"
	"pinch/wrappers"
)

// Match returns the roster's hosts that a target selects. Grains are the roster's
// and those remembered from earlier runs, and pillar is rendered from them.
func (c *Controller) Match(ctx context.Context, expression, kind string) ([]roster.Host, error) {
	return c.match(ctx, expression, kind, false)
}

// MatchForStep is Match, and also returns the names of a list that lead to no host. listedOnly leaves out any host that the roster does not list.
func (c *Controller) MatchForStep(ctx context.Context, expression, kind string, listedOnly bool) (hosts []roster.Host, absent []string, err error) {
	c.rosterWarning = func(warning error) {
		if errors.Is(warning, fault.Missing) {
			absent = append(absent, fault.Of(warning).Subject)
		}
		c.Log.Warn(warning.Error())
	}
	hosts, err = c.match(ctx, expression, kind, listedOnly)
	c.rosterWarning = nil
	if listedOnly && kind == "list" {
		for name := range strings.SplitSeq(expression, ",") {
			name = strings.TrimSpace(name)
			if name != "" && !slices.ContainsFunc(hosts, func(host roster.Host) bool { return host.ID == name }) {
				absent = append(absent, name)
			}
		}
	}
	return hosts, absent, err
}

func (c *Controller) match(ctx context.Context, expression, kind string, listedOnly bool) ([]roster.Host, error) {
	inventory, err := c.Roster(ctx)
	if err != nil {
		return nil, c.MaskedError(err)
	}
	renderedPillar := false
	defer func() {
		if renderedPillar {
			c.pool.Close() // No job may follow, or one in another saltenv.
		}
	}()
	hosts, err := inventory.MatchContext(ctx, roster.Target{
		Expression: expression, Kind: kind, ListedOnly: listedOnly, Grains: c.knownGrains,
		Pillar: func(host roster.Host) (*value.Dict, error) {
			grains, err := c.knownGrains(host)
			if err != nil {
				return nil, err
			}
			renderedPillar = true
			return c.pillarOf(wrappers.WithoutPeers(ctx), host, grains)
		},
	})
	return hosts, c.MaskedError(err)
}

// MatchListed is Match without pillar, and without any host that the roster does not list.
func (c *Controller) MatchListed(ctx context.Context, expression, kind string) ([]roster.Host, error) {
	inventory, err := c.Roster(ctx)
	if err != nil {
		return nil, c.MaskedError(err)
	}
	hosts, err := inventory.MatchContext(ctx, roster.Target{Expression: expression, Kind: kind, ListedOnly: true, Grains: c.knownGrains})
	return hosts, c.MaskedError(err)
}

// knownGrains are a host's grains as far as they are known without connecting.
func (c *Controller) knownGrains(host roster.Host) (*value.Dict, error) {
	remembered, err := graincache.Cache(c.Config.CacheDir()).Load(host.ID)
	grains := remembered.Copy()
	grains.Update(c.grainsFor(host))
	grains.Set("id", host.ID)
	return grains, err
}

// remember keeps what a host said about itself. The roster's grains are left out,
// so that one which is removed from the roster stops matching at once.
func (c *Controller) remember(host roster.Host, r result.Result) {
	if r.Grains == nil {
		return
	}
	grains := r.Grains.Copy()
	for key := range c.grainsFor(host).All() {
		grains.Delete(key)
	}
	if err := graincache.Cache(c.Config.CacheDir()).Save(host.ID, grains); err != nil {
		c.Log.Warn(host.ID + ": its grains could not be remembered: " + err.Error())
	}
}
