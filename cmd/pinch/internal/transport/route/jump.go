package route

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/platform/address"
	"pinch/internal/platform/sshconfig"
	"pinch/roster"
)

// WithJumps returns a route with its chain of jump hosts. check may refuse the options of any server on it.
func (p *Planner) WithJumps(ctx context.Context, host roster.Host, check func(*sshconfig.Settings) error) (*Route, error) {
	var target *Route
	var behind []string // The servers that are reached through the next one.
	next, place := new(listedHop(host)), &target
	for next != nil {
		r, err := p.resolve(ctx, p.config, *next)
		if err != nil {
			return nil, err
		}
		if err := check(r.Settings); err != nil {
			return nil, err
		}
		step := r.String() + " " + r.Settings.Get("proxyjump")
		if slices.Contains(behind, step) || len(behind) > maxJumps {
			return nil, &transport.Error{
				Stage: transport.StageConfig, Err: fmt.Errorf("ProxyJump goes round in a loop at %s", r.Host.Host),
				Hint: "give the jump host `ProxyJump none`, above any `Host *`",
			}
		}
		r.IsJump = len(behind) > 0
		behind = append(behind, step)
		*place, place = r, &r.Via
		if next, err = r.lastJump(); err != nil {
			return nil, configError(fmt.Errorf("ProxyJump: %w", err))
		}
	}
	return target, nil
}

// lastJump returns the last jump host before r, if there is one.
func (r *Route) lastJump() (*hop, error) {
	if r.Host.Via != nil {
		return new(listedHop(*r.Host.Via)), nil
	}
	chain := r.Settings.Get("proxyjump")
	if chain == "" || strings.EqualFold(chain, "none") {
		return nil, nil
	}
	chain, err := r.Settings.Command(chain)
	if err != nil {
		return nil, err
	}
	comma := strings.LastIndexByte(chain, ',')
	last, err := address.ParseEndpoint(chain[comma+1:])
	if err != nil {
		return nil, err
	}
	// A jump host gets the target's key and its way of checking host keys, but never its password.
	jump := &hop{host: roster.Host{
		ID: last.Host, Host: last.Host, User: last.User, Port: last.Port, ProxyJump: chain[:max(comma, 0)],
		Priv: r.Host.Priv, PrivPasswd: r.Host.PrivPasswd, Timeout: r.Host.Timeout,
	}}
	for _, o := range r.Settings.Options {
		if o.Origin == "ssh_options" && slices.Contains(inheritedOptions, o.Key) {
			jump.fallback = append(jump.fallback, o)
		}
	}
	switch {
	case r.Host.ProxyJump == "": // The jump is ssh_config's. As in ssh, the user is the local one.
	case r.IsJump:
		jump.user = r.Settings.DefaultUser
	default:
		jump.user = r.Settings.User()
	}
	return jump, nil
}

var inheritedOptions = []string{
	"userknownhostsfile", "globalknownhostsfile", "stricthostkeychecking", "hashknownhosts",
	"identityfile", "certificatefile", "identitiesonly", "identityagent", "batchmode", "connecttimeout",
}
