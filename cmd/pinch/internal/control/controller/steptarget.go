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
)

// StepTarget is the target of a step of an orchestration.
type StepTarget struct {
	Expression, Kind string
	// Allows, if set, says which hosts may be reached. Those that the roster does not list are then left out.
	Allows func(id string) bool
}

// MatchForStep is Match, and also returns the names of a list that lead to no host.
// Orchestrations were written for a master that knows all grains, so a host of which none are remembered is asked for them.
func (c *Controller) MatchForStep(ctx context.Context, t StepTarget) (hosts []roster.Host, absent []string, err error) {
	c.rosterWarning = func(warning error) {
		if errors.Is(warning, fault.Missing) {
			absent = append(absent, fault.Of(warning).Subject)
		}
		c.Log.Warn(warning.Error())
	}
	defer func() { c.rosterWarning = nil }()
	var unknown []roster.Host
	target := roster.Target{Expression: t.Expression, Kind: t.Kind, ListedOnly: t.Allows != nil, Grains: func(host roster.Host) (*value.Dict, error) {
		remembered, err := graincache.Cache(c.Config.CacheDir()).Load(host.ID)
		_, wasAsked := c.shared.askedForGrains.Load(host.ID)
		if remembered == nil && !wasAsked && (t.Allows == nil || t.Allows(host.ID)) {
			unknown = append(unknown, host)
		}
		return c.withRosterGrains(host, remembered), err
	}}
	if hosts, err = c.match(ctx, target); err == nil && len(unknown) > 0 {
		if err = c.learnGrains(ctx, unknown); err == nil {
			hosts, err = c.match(ctx, target)
		}
	}
	if target.ListedOnly && t.Kind == "list" {
		for name := range strings.SplitSeq(t.Expression, ",") {
			name = strings.TrimSpace(name)
			if name != "" && !slices.ContainsFunc(hosts, func(host roster.Host) bool { return host.ID == name }) {
				absent = append(absent, name)
			}
		}
	}
	return hosts, absent, err
}

// learnGrains asks hosts for their grains, which any job that collects them leaves in the cache.
func (c *Controller) learnGrains(ctx context.Context, hosts []roster.Host) error {
	f, err := c.Fleet(nil) // It has the orchestration's way to ask for a password.
	if err != nil {
		return err
	}
	defer f.Close()
	f.Run(ctx, hosts, Request{JID: NewJID(), Function: "grains.items"}, Observer{Done: func(r result.Result) {
		c.shared.askedForGrains.Store(r.ID, true)
		if r.Retcode != 0 {
			c.Log.Warn(r.ID + " did not tell its grains, so it is matched by the roster's alone: " + value.Str(r.Return))
		}
	}})
	return context.Cause(ctx)
}
