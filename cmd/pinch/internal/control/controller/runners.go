package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"pinch/cmd/pinch/internal/control/controller/graincache"
	"pinch/cmd/pinch/internal/control/manage"
	"pinch/executor"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/match"
	"pinch/roster"
	"pinch/wrappers"
)

// A RunnerFunc is a built-in runner.
type RunnerFunc func(ctx context.Context, args value.Args) (value.Value, error)

// runnerFunction is the declaration through which saltutil.runner, and a runner in Python, call one.
type runnerFunction struct {
	Args     []value.Value `arg:"*args"`
	Keywords *value.Dict   `arg:"**kwargs"`
	run      RunnerFunc
}

func (f runnerFunction) Run(ctx context.Context, _ *executor.Host) (value.Value, error) {
	return f.run(ctx, value.Args{Positional: f.Args, Keywords: f.Keywords})
}

func asFunctions(runners map[string]RunnerFunc) executor.Functions {
	functions := executor.Functions{}
	for name, run := range runners {
		functions[name] = runnerFunction{run: run}
	}
	return functions
}

// An asker is whom a runner answers: a host's pillar, or the operator.
type asker struct {
	*Controller
	id string
	// isOperator says that no job is running, so that grains are only those that are remembered.
	isOperator bool
}

// A hostRunner is a declaration: a struct whose tagged fields are its arguments.
type hostRunner interface {
	run(ctx context.Context, a asker) (value.Value, error)
}

// hostRunners tell of any host in the roster, so the HTTP API does not offer them.
var hostRunners = map[string]hostRunner{"mine.get": mineGet{}, "cache.grains": cacheGrains{}, "pillar.show_pillar": showPillar{}}

// HostRunnerNames lists the runners that Fleet.HostRunner runs.
func HostRunnerNames() []string { return slices.Sorted(maps.Keys(hostRunners)) }

// HostRunner runs one for the operator. An error of the kind Argument is the caller's.
func (f *Fleet) HostRunner(ctx context.Context, name string, args value.Args) (value.Value, error) {
	return asker{f.Controller, "master", true}.run(ctx, name, args)
}

func (a asker) run(ctx context.Context, name string, args value.Args) (value.Value, error) {
	bound, err := bind.Strict(hostRunners[name], args)
	if err != nil {
		return nil, err
	}
	return bound.run(ctx, a)
}

// pillarRunners are those that a host's pillar may call.
func (c *Controller) pillarRunners(id string) executor.Functions {
	a, runners := asker{Controller: c, id: id}, map[string]RunnerFunc{}
	for name := range hostRunners {
		runners[name] = func(ctx context.Context, args value.Args) (value.Value, error) { return a.run(ctx, name, args) }
	}
	for name := range manage.Names() {
		runners[name] = func(ctx context.Context, args value.Args) (value.Value, error) {
			return manage.Run(ctx, name, args, c.probe)
		}
	}
	for name, run := range runners {
		runners[name] = func(ctx context.Context, args value.Args) (value.Value, error) {
			if isOffline(ctx) {
				return nil, refuseOffline(ctx, name)
			}
			return run(ctx, args)
		}
	}
	return asFunctions(runners)
}

// reachesPeers reports whether other hosts can be asked. Under `pinch call` there are none.
func (c *Controller) reachesPeers(ctx context.Context) bool {
	return !wrappers.PeersWithheld(ctx) && c.peers != nil
}

// probe is the manage.Prober of a pillar. It asks each host once in a job.
func (c *Controller) probe(ctx context.Context, target manage.Target, function string) (replies []manage.Reply, err error) {
	if !c.reachesPeers(ctx) {
		return nil, nil
	}
	answers, err := c.peers.Ask(ctx, target.Expression, target.Kind, function)
	for _, answer := range answers {
		host, _ := c.peerFleet.host(answer.ID)
		replies = append(replies, manage.Reply{ID: answer.ID, Address: host.Host, Answered: answer.Err == nil, Return: answer.Value})
	}
	return replies, err
}

// mineGet gives what the hosts that match have in the mine, by host. With several names, that is by name and then by host.
type mineGet struct {
	Target value.Value `arg:"tgt,required"`
	Names  value.Value `arg:"fun,required"`
	Kind   string      `arg:"tgt_type" default:"glob"`
}

func (m mineGet) run(ctx context.Context, a asker) (value.Value, error) {
	return wire.MineByName(m.Names, func(name string) (*value.Dict, error) {
		reply, err := a.callPeers(ctx, a.id, wire.CallMine, value.ArgsOf(m.Target, name, m.Kind))
		byHost, _ := reply.(*value.Dict)
		return byHost, err
	})
}

// cacheGrains gives the grains of the hosts that match.
type cacheGrains struct {
	Target value.Value `arg:"tgt,required"`
	Kind   string      `arg:"tgt_type" default:"glob"`
}

func (g cacheGrains) run(ctx context.Context, a asker) (value.Value, error) {
	hosts, err := a.selected(ctx, g.Target, g.Kind)
	if err != nil {
		return nil, err
	}
	all, problems := make([]*value.Dict, len(hosts)), make([]error, len(hosts))
	var asking sync.WaitGroup
	for i, host := range hosts {
		asking.Go(func() { all[i], problems[i] = a.grainsOf(ctx, host) })
	}
	asking.Wait()
	byHost := value.NewDict()
	for i, host := range hosts {
		byHost.Set(host.ID, all[i])
	}
	return byHost, errors.Join(problems...)
}

func (a asker) selected(ctx context.Context, expression value.Value, kind string) (hosts []roster.Host, err error) {
	if a.isOperator {
		return a.Match(ctx, match.Joined(expression, kind), kind)
	}
	if !a.reachesPeers(ctx) {
		return nil, nil
	}
	ids, err := a.peers.Select(ctx, expression, kind)
	for _, id := range ids {
		host, _ := a.peerFleet.host(id)
		hosts = append(hosts, host)
	}
	return hosts, err
}

// grainsOf returns the same grains all through a job. For a pillar, a host of which none are remembered is asked.
func (a asker) grainsOf(ctx context.Context, host roster.Host) (*value.Dict, error) {
	grains, err := a.peerGrains.Get(ctx, host.ID, func() (*value.Dict, error) {
		remembered, err := graincache.Cache(a.Config.CacheDir()).Load(host.ID)
		if err != nil || remembered != nil || a.isOperator {
			return a.knownGrains(host)
		}
		grains, err := a.peers.Grains(ctx, host.ID)
		if err != nil {
			return nil, fmt.Errorf("no grains are remembered of %s, and it did not tell them: %w", host.ID, err)
		}
		return grains, nil
	})
	return value.DeepCopy(grains.Copy()), err
}

// showPillar gives the pillar of a host. Other keywords are laid over its grains.
type showPillar struct {
	ID        string      `arg:"minion" default:"*"`
	Saltenv   string      `arg:"saltenv"`
	Pillarenv string      `arg:"pillarenv"`
	Grains    *value.Dict `arg:"**kwargs"`
}

// shownKey marks the context of a pillar that another has asked for. It is shown none in turn, so that none waits for itself.
type shownKey struct{}

func (s showPillar) run(ctx context.Context, a asker) (value.Value, error) {
	if a.isOperator {
		a.name(value.Args{Keywords: value.DictOf("saltenv", s.Saltenv, "pillarenv", s.Pillarenv)})
		pillar, err := s.render(ctx, a)
		return value.DeepCopy(pillar), err
	}
	if wrappers.IsWithoutPeers(ctx) || ctx.Value(shownKey{}) != nil {
		wrappers.NoteWithheld(ctx)
		return value.NewDict(), nil
	}
	key := strings.Join([]string{s.ID, s.Saltenv, s.Pillarenv, value.Repr(s.Grains.Copy())}, "\x00")
	pillar, err := a.shown.Get(ctx, key, func() (*value.Dict, error) { return s.render(context.WithValue(ctx, shownKey{}, true), a) })
	return value.DeepCopy(pillar.Copy()), err
}

func (s showPillar) render(ctx context.Context, a asker) (*value.Dict, error) {
	host, listed := roster.Host{ID: s.ID}, false
	if a.peers != nil {
		if _, err := a.peerFleet.IDs(ctx); err != nil && !errors.Is(err, roster.ErrNoRoster) {
			return nil, err
		}
		host, listed = a.peerFleet.host(s.ID)
	}
	grains := value.DictOf("fqdn", s.ID) // As in Salt, for a host that is not known.
	if listed {
		var err error
		if grains, err = a.grainsOf(ctx, host); err != nil {
			return nil, err
		}
	}
	grains.Update(s.Grains)
	grains.Set("id", s.ID)
	hostOpts := a.hostOpts(host)
	own := bind.Settings[hostOptions](hostOpts)
	saltenv, pillarenv := cmp.Or(s.Saltenv, string(own.Saltenv)), cmp.Or(s.Pillarenv, string(own.Pillarenv))
	pillar, err := a.pillarUnder(ctx, hostOpts, grains, saltenv, pillarenv, nil)
	if err != nil {
		return nil, fmt.Errorf("the pillar of %s failed to render: %s", s.ID, strings.Join(fault.Texts(err), "\n"))
	}
	return pillar, nil
}
