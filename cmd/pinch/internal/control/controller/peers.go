package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/roster"
	"pinch/wrappers"
)

// peerFleet lets hosts reach each other through the controller. It knows only
// the hosts that the roster lists, whatever a host asks for. It has slots of its
// own, so a host that waits for a peer does not wait for its own slot; and so
// has what is published, which may wait for the mine in turn.
type peerFleet struct {
	fleet               *Fleet
	slots, publishSlots chan struct{}

	once  sync.Once
	hosts []roster.Host
	ids   []string
	err   error
}

func (f *Fleet) enablePeers() {
	f.peerFleet = &peerFleet{fleet: f, slots: make(chan struct{}, f.parallelism()), publishSlots: make(chan struct{}, f.parallelism())}
	f.peers = wrappers.NewPeers(f.peerFleet, f.Config.Opts)
}

func (p *peerFleet) IDs(ctx context.Context) ([]string, error) {
	p.once.Do(func() {
		p.hosts, p.err = p.fleet.matchForPeers(context.WithoutCancel(ctx))
		for _, host := range p.hosts {
			p.ids = append(p.ids, host.ID)
		}
	})
	return p.ids, p.err
}

func (p *peerFleet) host(id string) (roster.Host, bool) {
	at, found := slices.BinarySearchFunc(p.hosts, id, func(host roster.Host, id string) int { return strings.Compare(host.ID, id) })
	if !found {
		return roster.Host{ID: id}, false
	}
	return p.hosts[at], true
}

func (p *peerFleet) Run(ctx context.Context, id, function string, args value.Args) (value.Value, error) {
	host, listed := p.host(id)
	if !listed {
		return nil, fmt.Errorf("%s is not in the roster", id)
	}
	slots := p.publishSlots
	if wrappers.IsWithoutPeers(ctx) {
		slots = p.slots
	}
	slots <- struct{}{}
	defer func() { <-slots }()
	r := p.fleet.RunOne(ctx, host, Request{JID: NewJID(), Function: function, Args: args, forPeer: true}, Observer{})
	if r.Retcode != 0 {
		return r.Return, errors.New(strings.TrimSpace(value.Str(r.Return) + "\n" + r.Reason))
	}
	if claimed, ok := r.Return.(*value.Dict); ok && function == "grains.items" {
		return (&service{job: wire.Job{ID: id, Grains: p.fleet.grainsFor(host)}}).trustedGrains(claimed), nil
	}
	return r.Return, nil
}

func (p *peerFleet) Grains(id string) *value.Dict {
	host, _ := p.host(id)
	grains, _ := p.fleet.knownGrains(host) // Without the remembered ones, the roster's are left.
	return grains
}

func (p *peerFleet) Pillar(ctx context.Context, grains *value.Dict) (*value.Dict, error) {
	host, _ := p.host(grains.StringAt("id"))
	pillar, err := p.fleet.pillarOf(ctx, host, grains)
	if err != nil {
		return nil, errors.New("its pillar failed to render") // The details may hold its secrets.
	}
	return pillar, nil
}

// callPeers serves the mine and publish functions for the host caller. Other hosts may be given the same value.
func (c *Controller) callPeers(ctx context.Context, caller, function string, args value.Args) (value.Value, error) {
	switch {
	case function != wire.CallMine && function != wire.CallPublish:
		return nil, fmt.Errorf("the controller has no function %q", function)
	case isOffline(ctx):
		return nil, refuseOffline(ctx, function)
	case function == wire.CallMine && !c.reachesPeers(ctx):
		return value.NewDict(), nil
	case c.peers == nil:
		return nil, errors.New("there are no other hosts to publish to: that needs pinch ssh")
	case function == wire.CallPublish && ctx.Value(shownKey{}) != nil:
		return nil, errors.New("a pillar that is shown to another cannot publish")
	case function == wire.CallMine:
		return c.peers.SharedMine(ctx, caller, args)
	}
	return c.peers.Publish(ctx, caller, args)
}
