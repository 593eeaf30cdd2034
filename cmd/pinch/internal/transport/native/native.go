// Package native reaches hosts with Go's SSH client: one login for each host, and one for each bastion.
//
// It uses the network and ssh-agent, reads keys and known_hosts, adds to known_hosts,
// makes a key for --key-deploy, and runs a ProxyCommand for as long as its connection lasts.
package native

import (
	"context"
	"sync"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/native/hostkey"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/roster"
)

// Transport holds what the hosts of a run share: known hosts, unlocked keys, agents and the connections to bastions.
type Transport struct {
	shared     *transport.Shared
	routes     *route.Planner
	knownHosts hostkey.Store

	keys     once[*identity]
	agents   once[*agentKeys]
	bastions once[*client]
	written  once[string] // Files that we make or add to on the controller.
	// deployPassword asks, once for the whole run, for the password of --key-deploy.
	deployPassword func() (string, error)
}

// New returns the transport of one run.
func New(shared *transport.Shared, routes *route.Planner) *Transport {
	ask := func() (string, error) { return shared.Ask("Password to deploy the key with: ", false) }
	return &Transport{shared: shared, routes: routes, deployPassword: sync.OnceValues(ask)}
}

// RereadKnownHosts has the files read again before the next login.
func (t *Transport) RereadKnownHosts() { t.knownHosts.Forget() }

// Connect implements transport.Transport.
func (t *Transport) Connect(ctx context.Context, host roster.Host) (transport.Link, error) {
	r, err := t.routes.WithJumps(ctx, host, t.checkOptions)
	if err != nil {
		return nil, err
	}
	c, err := t.connect(ctx, r)
	if err != nil {
		return nil, err
	}
	return c, nil
}
