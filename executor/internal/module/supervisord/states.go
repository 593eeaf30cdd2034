package supervisord

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

const pollInterval = 200 * time.Millisecond

// running makes sure that supervisord runs a program, and adds one that is new in its configuration.
// When a watched state changes, the program is restarted.
//
//	worker:
//	  supervisord.running:
//	    - update: true
//
// Unlike Salt, it waits for a program that is starting and fails if that does not come up, reports what update
// changes, and takes `all` and a group's bare name. A preview has the daemon reread its configuration, which starts and stops nothing.
type running struct {
	Name    string              `arg:"name,required"` // A program, a group as `name:` or `name:*`, or all.
	Restart bind.Optional[bool] `arg:"restart"`       // True restarts it on every run, and false not even for a watch.
	Update  bool                `arg:"update"`        // Apply all changes of the configuration, also those of other programs.
	client
}

func (s running) target() target { return target(s.Name) }

func isDown(p process) bool { return p.state != "RUNNING" }

// settled returns the state's processes once none is starting or stopping. The daemon limits both by startsecs and stopwaitsecs.
func (s running) settled(ctx context.Context, h *host.Host) ([]process, error) {
	for {
		found, err := s.find(ctx, s.target())
		busy := slices.ContainsFunc(found, func(p process) bool { return p.state == "STARTING" || p.state == "STOPPING" })
		if err != nil || !busy {
			return found, err
		}
		if err := h.Sleep(ctx, pollInterval); err != nil {
			return nil, err
		}
	}
}

// pending returns the groups that differ from the configuration files, each as available, changed or disappeared.
func (s running) pending(ctx context.Context) (*value.Dict, error) {
	out, err := s.do(ctx, "reread")
	groups := value.NewDict()
	for line := range strings.Lines(out) {
		if group, what, found := strings.Cut(strings.TrimSpace(line), ": "); found {
			groups.Set(group, what)
		}
	}
	return groups, err
}

func (s running) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	return s.plan(ctx, h, s.Restart.Value)
}

func (s running) OnWatch(ctx context.Context, h *host.Host) (state.Plan, error) {
	return s.plan(ctx, h, s.Restart.Or(true))
}

// work is what a run has to do.
type work struct {
	update, add, start bool
	restart            []string
}

func (s running) plan(ctx context.Context, h *host.Host, restart bool) (state.Plan, error) {
	found, err := s.settled(ctx, h)
	var pending *value.Dict
	if err == nil && (s.Update || len(found) == 0) {
		pending, err = s.pending(ctx)
	}
	if err != nil {
		return state.Plan{}, err
	}
	name, own := s.target().plain(), pending.StringAt(s.target().group())
	coming := own == "available" || (s.Update && own == "changed")
	if s.Name != "all" && (own == "disappeared" || (len(found) == 0 && !coming)) {
		return state.Plan{}, fault.Missing.Errorf("supervisord's configuration has no program %s", name)
	}
	// An update starts afresh the groups that it changes.
	found = slices.DeleteFunc(found, func(p process) bool { return pending.Has(p.group()) })
	w := work{update: s.Update && pending.Len() > 0, add: coming && !s.Update, start: coming || slices.ContainsFunc(found, isDown)}
	if restart {
		w.restart = namesOf(found, func(p process) bool { return !isDown(p) })
	}
	subject := " service: " + name
	if strings.HasSuffix(name, ":") {
		subject = " group: " + name
	}
	words := w.describe(name, subject)
	if len(words) == 0 {
		return state.Unchanged("Not starting already running%s", subject)
	}
	summary := strings.Join(words, " ")
	step := state.Action(value.DictOf(name, summary), "Set to happen: "+summary, words[len(words)-1], func(ctx context.Context) error {
		return s.carryOut(ctx, h, w)
	})
	// What has run all along must still react to a watch.
	untouched := len(w.restart) == 0 && slices.ContainsFunc(found, func(p process) bool { return !isDown(p) })
	return state.Plan{Steps: []state.Step{step}, StillWatch: untouched}, nil
}

func (w work) describe(name, subject string) []string {
	var words []string
	if w.update {
		words = append(words, "Updating supervisor")
	}
	if w.add {
		words = append(words, "Adding service: "+name)
	}
	switch {
	case len(w.restart) > 0:
		words = append(words, "Restarting"+subject)
	case w.add:
		words = append(words, "Starting: "+name)
	case w.start:
		words = append(words, "Starting"+subject)
	}
	return words
}

func (s running) carryOut(ctx context.Context, h *host.Host, w work) error {
	before, err := s.find(ctx, s.target())
	switch {
	case err != nil:
	case w.update:
		_, err = s.do(ctx, "update")
	case w.add:
		_, err = s.do(ctx, "add", s.target().group())
	}
	if err != nil {
		return err
	}
	found, err := s.settled(ctx, h)
	if err != nil {
		return err
	}
	if len(found) == 0 && s.Name != "all" {
		return fmt.Errorf("supervisord has no process %s", s.Name)
	}
	// A short task that the daemon has just run by itself must not run twice.
	needsStart := func(p process) bool {
		ranJustNow := p.state == "EXITED" && !slices.Contains(before, p)
		return slices.Contains(w.restart, p.name) || (isDown(p) && !ranJustNow)
	}
	names := namesOf(found, needsStart)
	if len(names) == 0 {
		return nil
	}
	// "start" would call a process in BACKOFF already started. Both wait until a process has come up.
	_, err = s.do(ctx, append([]string{"restart"}, names...)...)
	return err
}

// dead makes sure that supervisord does not run a program.
//
//	worker: supervisord.dead
//
// Unlike Salt, it stops the rest of a group of which a part is stopped, and a program that is between two tries.
// It takes `all` and a group's bare name, fails if the daemon does not answer, and does not start the program for a watch.
// It fails for a running member of a group that is named without its group.
type dead struct {
	Name string `arg:"name,required"` // A program, a group as `name:` or `name:*`, or all.
	client
}

func (s dead) Plan(ctx context.Context, _ *host.Host) (state.Plan, error) {
	all, err := s.processes(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	members := namesOf(all, func(p process) bool { return p.isAlive() && strings.HasSuffix(p.name, ":"+s.Name) })
	found := slices.DeleteFunc(all, func(p process) bool { return !target(s.Name).has(p) })
	switch {
	case len(found) == 0 && len(members) > 0:
		return state.Plan{}, fmt.Errorf("%s runs in a group, and must be named with it: %s", s.Name, strings.Join(members, ", "))
	case len(found) == 0:
		return state.Unchanged("Service %s doesn't exist", s.Name)
	}
	alive := namesOf(found, process.isAlive)
	if len(alive) == 0 {
		return state.Unchanged("Service %s is not running", s.Name)
	}
	did := "Stopping service: " + s.Name
	return state.Do(state.Action(value.DictOf(s.Name, did), "Service "+s.Name+" is set to be stopped", did, func(ctx context.Context) error {
		_, err := s.do(ctx, append([]string{"stop"}, alive...)...)
		return err
	}))
}

func (s dead) OnWatch(ctx context.Context, h *host.Host) (state.Plan, error) { return s.Plan(ctx, h) }
