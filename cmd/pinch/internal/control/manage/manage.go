// Package manage holds the runners that tell which hosts answer, for `pinch run` and for a pillar. It reaches hosts only through a Prober.
package manage

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/internal/base/fault"
	"pinch/internal/base/version"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// A runner is a declaration: a struct whose tagged fields are its arguments.
type runner interface {
	run(ctx context.Context, probe Prober) (value.Value, error)
}

var runners = map[string]runner{
	"manage.up":             up{},
	"manage.down":           down{},
	"manage.status":         status{},
	"manage.alived":         present{},
	"manage.allowed":        present{},
	"manage.joined":         present{},
	"manage.list_state":     present{},
	"manage.present":        present{},
	"manage.reaped":         present{},
	"manage.not_alived":     notPresent{},
	"manage.not_allowed":    notPresent{},
	"manage.not_joined":     notPresent{},
	"manage.list_not_state": notPresent{},
	"manage.not_present":    notPresent{},
	"manage.not_reaped":     notPresent{},
	"manage.versions":       versions{},
}

// Names lists the runners.
func Names() iter.Seq[string] { return maps.Keys(runners) }

// Run calls one of them. An error of the kind Argument is the caller's.
func Run(ctx context.Context, name string, args value.Args, probe Prober) (value.Value, error) {
	bound, err := bind.Strict(runners[name], args)
	if err != nil {
		return nil, err
	}
	return bound.run(ctx, probe)
}

// A Prober calls a function on the hosts of a target. Its replies are sorted by ID.
type Prober func(ctx context.Context, target Target, function string) ([]Reply, error)

// Reply is how one host took a probe.
type Reply struct {
	ID, Address string
	Answered    bool
	Return      value.Value
}

// Target is the hosts to probe.
type Target struct {
	Expression value.Value   `arg:"tgt" default:"*"`
	Kind       string        `arg:"tgt_type" default:"glob"`
	Timeout    time.Duration `arg:"timeout"`
	_          bind.Inert    `arg:"gather_job_timeout"`
}

var everyHost = Target{Expression: "*", Kind: "glob"}

// ping sorts the hosts into those that answer and those that do not.
func (t Target) ping(ctx context.Context, probe Prober) (up, down []Reply, err error) {
	if !value.Truth(t.Expression) {
		t.Expression = "*"
	}
	replies, err := probe(ctx, t, "test.ping")
	for _, r := range replies {
		if r.Answered && r.Return == true {
			up = append(up, r)
		} else {
			down = append(down, r)
		}
	}
	return up, down, err
}

func ids(hosts []Reply) *value.List {
	list := value.NewList()
	for _, host := range hosts {
		list.Append(host.ID)
	}
	return list
}

// up lists the hosts that answer.
type up struct{ Target }

func (m up) run(ctx context.Context, probe Prober) (value.Value, error) {
	up, _, err := m.ping(ctx, probe)
	return ids(up), err
}

// down lists the hosts that do not answer.
type down struct {
	RemoveKeys bool `arg:"removekeys"` // Must be false: there are no minion keys.
	Target
}

func (m down) run(ctx context.Context, probe Prober) (value.Value, error) {
	if m.RemoveKeys {
		return nil, fault.Argument.Errorf("removekeys is not supported: pinch has no minion keys, and does not remove roster entries")
	}
	_, down, err := m.ping(ctx, probe)
	return ids(down), err
}

// status lists the hosts that are up and those that are down.
type status struct {
	Output bool `arg:"output" default:"true"` // Has no effect, as in Salt.
	Target
}

func (m status) run(ctx context.Context, probe Prober) (value.Value, error) {
	up, down, err := m.ping(ctx, probe)
	return value.DictOf("up", ids(up), "down", ids(down)), err
}

// present lists the hosts that answer, or maps them to their addresses.
type present struct {
	Subset []string `arg:"subset"`
	ShowIP bool     `arg:"show_ip,alias=show_ipv4"`
}

func (m present) run(ctx context.Context, probe Prober) (value.Value, error) {
	up, _, err := m.target().ping(ctx, probe)
	return m.show(up), err
}

func (m present) target() Target {
	if len(m.Subset) > 0 {
		return Target{Expression: value.ListOf(m.Subset...), Kind: "list"}
	}
	return everyHost
}

func (m present) show(hosts []Reply) value.Value {
	if !m.ShowIP {
		return ids(hosts)
	}
	addresses := value.NewDict()
	for _, host := range hosts {
		addresses.Set(host.ID, host.Address)
	}
	return addresses
}

// notPresent is present for the hosts that do not answer.
type notPresent struct{ present }

func (m notPresent) run(ctx context.Context, probe Prober) (value.Value, error) {
	_, down, err := m.target().ping(ctx, probe)
	return m.show(down), err
}

// versions groups the hosts by how their version compares with the controller's.
type versions struct{}

func (versions) run(ctx context.Context, probe Prober) (value.Value, error) {
	replies, err := probe(ctx, everyHost, "test.version")
	groups := value.NewDict()
	for _, r := range replies {
		label, shown := "Minion offline", value.Value(false)
		if r.Answered {
			label, shown = versionLabel(value.Str(r.Return)), value.Str(r.Return)
		}
		if !groups.Has(label) {
			groups.Set(label, value.NewDict())
		}
		groups.DictAt(label).Set(r.ID, shown)
	}
	groups.Set("Master", version.Salt)
	return groups, err
}

func versionLabel(release string) string {
	switch slices.Compare(numbers(release), numbers(version.Salt)) {
	case -1:
		return "Minion requires update"
	case 1:
		return "Minion newer than master"
	}
	return "Up to date"
}

func numbers(release string) []int {
	var parts []int
	for part := range strings.SplitSeq(release, ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return parts
}
