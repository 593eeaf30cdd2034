package controller

import (
	"context"

	"pinch/cmd/pinch/internal/control/controller/graincache"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/roster"
	"pinch/wrappers"
)

// Match returns the roster's hosts that a target selects. Grains are the roster's
// and those remembered from earlier runs, and pillar is rendered from them.
func (c *Controller) Match(ctx context.Context, expression, kind string) ([]roster.Host, error) {
	return c.match(ctx, roster.Target{Expression: expression, Kind: kind, Grains: c.knownGrains})
}

// match gives the target its Pillar.
func (c *Controller) match(ctx context.Context, target roster.Target) ([]roster.Host, error) {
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
	target.Pillar = func(host roster.Host) (*value.Dict, error) {
		grains, err := c.knownGrains(host)
		if err != nil {
			return nil, err
		}
		renderedPillar = true
		return c.pillarOf(wrappers.WithoutPeers(ctx), host, grains)
	}
	hosts, err := inventory.MatchContext(ctx, target)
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

// Selector returns a way to try targets on the roster's own hosts, for a hint. It looks up no name, renders no
// pillar and repeats no warning. A target that has a fault selects nothing.
func (c *Controller) Selector(ctx context.Context) func(expression, kind string) (ids []string) {
	warn := c.rosterWarning
	c.rosterWarning = func(error) {}
	inventory, loadErr := c.Roster(ctx)
	c.rosterWarning = warn
	return func(expression, kind string) (ids []string) {
		if loadErr != nil {
			return nil
		}
		hosts, _ := inventory.MatchContext(ctx, roster.Target{Expression: expression, Kind: kind, ListedOnly: true, Grains: c.knownGrains})
		for _, host := range hosts {
			ids = append(ids, c.secrets.Text(host.ID))
		}
		return ids
	}
}

// knownGrains are a host's grains as far as they are known without connecting.
func (c *Controller) knownGrains(host roster.Host) (*value.Dict, error) {
	remembered, err := graincache.Cache(c.Config.CacheDir()).Load(host.ID)
	return c.withRosterGrains(host, remembered), err
}

func (c *Controller) withRosterGrains(host roster.Host, remembered *value.Dict) *value.Dict {
	grains := remembered.Copy()
	grains.Update(c.grainsFor(host))
	grains.Set("id", host.ID)
	return grains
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
