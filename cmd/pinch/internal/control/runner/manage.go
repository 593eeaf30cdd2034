package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/internal/base/version"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

// selection is the hosts to probe.
type selection struct {
	Target  value.Value   `arg:"tgt" default:"*"`
	Kind    string        `arg:"tgt_type" default:"glob"`
	Timeout time.Duration `arg:"timeout"`
	_       bind.Inert    `arg:"gather_job_timeout"`
}

// ping sorts the hosts into those that answer and those that do not.
func (s selection) ping(ctx context.Context, env Env) (up, down []roster.Host, err error) {
	probed, err := s.probe(ctx, env, "test.ping")
	answered := map[string]bool{}
	for _, r := range probed.Results {
		answered[r.ID] = r.Retcode == 0 && r.Return == true
	}
	for _, host := range probed.Hosts {
		if answered[host.ID] {
			up = append(up, host)
		} else {
			down = append(down, host)
		}
	}
	return up, down, err
}

// probe calls a function on the hosts. That is only a question, so neither the history nor the returners learn of it.
func (s selection) probe(ctx context.Context, env Env, function string) (rollout.Finished, error) {
	target := strings.Join(value.Strings(value.OneOrMany(s.Target)), ",")
	job := rollout.Job{Request: controller.Request{Function: function}, Target: cmp.Or(target, "*"), TargetType: s.Kind, Unrecorded: true, Unreported: true}
	probed, err := env.Run(ctx, job, s.Timeout)
	for _, r := range probed.Results {
		if r.Retcode != 0 {
			env.Log.Info(r.ID + ": " + value.Str(r.Return))
		}
	}
	// A host that was not asked is not down.
	return probed, cmp.Or(err, ctx.Err())
}

func ids(hosts []roster.Host) *value.List {
	list := value.NewList()
	for _, host := range hosts {
		list.Append(host.ID)
	}
	return list
}

// manageUp lists the hosts that answer.
type manageUp struct{ selection }

func (m manageUp) run(ctx context.Context, env Env) (value.Value, error) {
	up, _, err := m.ping(ctx, env)
	return ids(up), err
}

// manageDown lists the hosts that do not answer.
type manageDown struct {
	RemoveKeys bool `arg:"removekeys"` // Must be false: there are no minion keys.
	selection
}

func (m manageDown) run(ctx context.Context, env Env) (value.Value, error) {
	if m.RemoveKeys {
		return nil, &UsageError{errors.New("removekeys is not supported: pinch has no minion keys, and does not remove roster entries")}
	}
	_, down, err := m.ping(ctx, env)
	return ids(down), err
}

// manageStatus lists the hosts that are up and those that are down.
type manageStatus struct {
	Output bool `arg:"output" default:"true"` // Has no effect, as in Salt.
	selection
}

func (m manageStatus) run(ctx context.Context, env Env) (value.Value, error) {
	up, down, err := m.ping(ctx, env)
	return value.DictOf("up", ids(up), "down", ids(down)), err
}

// managePresent lists the hosts that answer, or maps them to their addresses.
type managePresent struct {
	Subset []string `arg:"subset"`
	ShowIP bool     `arg:"show_ip,alias=show_ipv4"`
}

func (m managePresent) run(ctx context.Context, env Env) (value.Value, error) {
	up, _, err := m.selection().ping(ctx, env)
	return m.show(up), err
}

func (m managePresent) selection() selection {
	if len(m.Subset) > 0 {
		return selection{Target: value.ListOf(m.Subset...), Kind: "list"}
	}
	return selection{Kind: "glob"}
}

func (m managePresent) show(hosts []roster.Host) value.Value {
	if !m.ShowIP {
		return ids(hosts)
	}
	addresses := value.NewDict()
	for _, host := range hosts {
		addresses.Set(host.ID, host.Host)
	}
	return addresses
}

// manageNotPresent is managePresent for the hosts that do not answer.
type manageNotPresent struct{ managePresent }

func (m manageNotPresent) run(ctx context.Context, env Env) (value.Value, error) {
	_, down, err := m.selection().ping(ctx, env)
	return m.show(down), err
}

// manageVersions groups the hosts by how their version compares with the controller's.
type manageVersions struct{}

func (manageVersions) run(ctx context.Context, env Env) (value.Value, error) {
	probed, err := selection{Kind: "glob"}.probe(ctx, env, "test.version")
	groups := value.NewDict()
	for _, r := range probed.Results {
		label, shown := "Minion offline", value.Value(false)
		if r.Retcode == 0 {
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
