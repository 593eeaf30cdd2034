package statemod

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/engine"
	"pinch/executor/internal/core/host"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/startup"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// heldRun is what the controller keeps of a run while its host reboots. Nothing of it reaches the host's disk.
type heldRun struct {
	Paused   engine.Paused
	States   []heldState
	Includes *value.Dict

	Environments           host.Environments
	Pillar, PillarOverride *value.Dict
	Concurrent             bool
	Shared                 *value.Dict
	// Environ has NAME=VALUE for each variable that the run has set, and NAME for each that it has removed.
	Environ []string
}

type heldState struct {
	Low *value.Dict
	// Lines are those of Low's keys, which a dict loses on the wire.
	Lines  []int
	Place  fault.Place
	Wanted bool
}

// jobBytes is left for the rest of the job that Resume comes with.
const jobBytes = 4 << 20

// pause adds to the outcome of a run what Resume needs, and orders the reboot. A run that could not go on ends here instead.
func (j stateRun) pause(ctx context.Context, outcome *host.Outcome, report engine.Report, states compiled) {
	paused := *report.Paused
	reboot := &wire.Reboot{From: paused.BootID, Timeout: paused.Timeout, Tag: paused.Tag}
	held, err := sendable(j.held(paused, states), new(heldRun))
	if err == nil {
		reboot.Held = string(held)
		_, err = sendable(wire.Result{Return: report.Results, Reboot: reboot}, new(wire.Result))
	}
	if err != nil {
		err = fmt.Errorf("the run is too large to be held over a reboot: %w", err)
	} else {
		err = report.OrderReboot(ctx)
	}
	if err != nil {
		report.Results.DictAt(paused.Tag).Set("comment", "the host was not rebooted: "+err.Error())
		outcome.Reason = "stopped before all states had run: the host was not rebooted"
		return
	}
	outcome.Reboot = reboot
	startup.MarkPaused(j.host.WorkDir, paused.Timeout)
	warnOfReboot(j.host, paused.BootID)
}

// sendable encodes a message, if the other end would read it. readBack points to one of its type.
func sendable(message, readBack any) ([]byte, error) {
	data, err := wire.Marshal(message)
	if err != nil {
		return nil, err
	} else if len(data) > wire.MaxMessageBytes-jobBytes {
		return nil, wire.ErrTooLarge
	}
	return data, wire.Unmarshal(data, readBack)
}

func (j stateRun) held(paused engine.Paused, states compiled) heldRun {
	h := j.host
	held := heldRun{
		Paused: paused, Includes: value.NewDict(), Environments: bind.Settings[host.Environments](h.Opts),
		Pillar: h.RenderedPillar(), PillarOverride: h.PillarOverride(), Concurrent: j.Concurrent, Shared: h.Carry(),
		Environ: changesOfEnviron(h.FirstEnviron),
	}
	wanted := map[*compile.Node]bool{}
	for _, n := range states.wanted {
		wanted[n] = true
	}
	for _, n := range states.all {
		s := heldState{Low: n.Low, Place: n.Place, Wanted: wanted[n]}
		for key := range n.Low.All() {
			s.Lines = append(s.Lines, n.Low.Line(key))
		}
		held.States = append(held.States, s)
	}
	for sls, included := range states.includes {
		held.Includes.Set(sls, included)
	}
	return held
}

func changesOfEnviron(first []string) []string {
	changes := slices.DeleteFunc(os.Environ(), func(pair string) bool { return slices.Contains(first, pair) })
	for _, pair := range first {
		name, _, _ := strings.Cut(pair, "=")
		if _, isSet := os.LookupEnv(name); !isSet {
			changes = append(changes, name)
		}
	}
	return changes
}

// Resume goes on with a run that paused for a reboot. It renders no SLS and no pillar, but the grains are collected anew.
func Resume(ctx context.Context, h *host.Host, paused wire.Result) host.Outcome {
	results, _ := paused.Return.(*value.Dict)
	cannot := func(err error) host.Outcome {
		return host.Outcome{Value: results, Retcode: stateFailed, Outputter: "highstate", Reason: "the run cannot go on after the reboot: " + err.Error()}
	}
	var held heldRun
	if err := wire.Unmarshal([]byte(paused.Reboot.Held), &held); err != nil {
		return cannot(err)
	}
	startup.UnmarkPaused(h.WorkDir)
	h.Receive(held.Shared)
	defer h.Enter(host.Scope{Environments: held.Environments, Test: bind.Some(false), Pillar: held.PillarOverride})()
	h.SetPillar(held.Pillar)
	for _, change := range held.Environ {
		// Neither can fail for what an environment has held.
		if name, text, isSet := strings.Cut(change, "="); isSet {
			_ = os.Setenv(name, text)
		} else {
			_ = os.Unsetenv(name)
		}
	}
	if !held.Concurrent {
		// A run that began in the meantime is no reason to give up half-way.
		unlock, err := lock(ctx, h, true)
		if err != nil {
			return cannot(err)
		}
		defer unlock()
	}
	j, states := stateRun{host: h, commonArgs: commonArgs{Concurrent: held.Concurrent}}, held.link()
	return *j.outcomeOf(ctx, engine.Resume(ctx, h, states.all, states.wanted, held.Paused, results), states)
}

func (held heldRun) link() compiled {
	states := compiled{includes: compile.Includes{}}
	for sls, included := range held.Includes.All() {
		states.includes[value.Str(sls)] = value.Strings(value.OneOrMany(included))
	}
	var chunks []compile.Chunk
	for _, s := range held.States {
		low := value.NewDict()
		for i, key := range s.Low.Keys() {
			low.SetAtLine(key, s.Low.At(key), s.Lines[i])
		}
		chunks = append(chunks, compile.NewChunk(low, s.Place))
	}
	states.all, _ = compile.Link(chunks, states.includes) // Each fault is also on its state, as it was before.
	for i, n := range states.all {
		if held.States[i].Wanted {
			states.wanted = append(states.wanted, n)
		}
	}
	return states
}
