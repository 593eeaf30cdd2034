package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/initsys"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/bind/blank"
)

// States are the service states.
var States = host.States{
	"service.running":  runningState{},
	"service.dead":     deadState{},
	"service.enabled":  enabledState{},
	"service.disabled": disabledState{},
	"service.masked":   maskedState{},
	"service.unmasked": unmaskedState{},
}

// settleTime is how long a service must outlive its start, since an init system
// reports success as soon as a simple service has been forked.
const settleTime = 250 * time.Millisecond

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *service) unavailable() error {
	return fault.Missing.Errorf("The named service %s is not available", s.name)
}

func (s *service) changed() *value.Dict { return value.DictOf(s.name, true) }

// bootSteps enables or disables the service, if it needs that. standing is how
// Salt's comment ends.
func (s *service) bootSteps(enable bind.Optional[bool], c controlArgs, commentEnd string) []state.Step {
	if !enable.Set || s.bootIsSet(enable.Value, c.Runlevels) {
		return nil
	}
	verb := initsys.Disable
	if enable.Value {
		verb = initsys.Enable
	}
	return []state.Step{{
		Predicted: state.Outcome{Comment: fmt.Sprintf("Service %s set to be %sd", s.name, verb)},
		Run: func(ctx context.Context) (state.Outcome, error) {
			err := s.do(ctx, verb, c.options())
			if err == nil {
				err = s.refresh(ctx)
			}
			if err == nil && !s.bootIsSet(enable.Value, c.Runlevels) {
				err = fmt.Errorf("%s reported no error, but it is not %sd", s.system.Name(), verb)
			}
			if err != nil {
				return state.Outcome{}, fmt.Errorf("Failed to %s service %s: %w", verb, s.name, err)
			}
			return state.Outcome{Changes: s.changed(), Comment: fmt.Sprintf("Service %s has been %sd, and is %s", s.name, verb, commentEnd)}, nil
		},
	}}
}

func (s *service) bootIsSet(enabled bool, runlevels []string) bool {
	if len(runlevels) > 0 && s.system.Name() == "OpenRC" {
		in := initsys.Runlevels(s.name)
		return !slices.ContainsFunc(runlevels, func(level string) bool { return slices.Contains(in, level) != enabled })
	}
	return (s.Enabled == enabled && !s.UntilReboot) || s.Fixed != ""
}

func (s *service) fixedWarning(enable bind.Optional[bool]) []string {
	if s.Fixed == "" || enable.Or(true) {
		return nil
	}
	return []string{fmt.Sprintf("%s is a %s unit, which cannot be disabled; service.masked keeps it from starting", s.name, s.Fixed)}
}

func maskStep(m maskArgs, masked bool) state.Step {
	kind, action := "masked", "unmasked"
	if masked {
		action = kind
	}
	if m.Runtime {
		kind, action = "runtime "+kind, "runtime "+action
	}
	return state.Action(value.DictOf(kind, value.DictOf("old", !masked, "new", masked)),
		"Service "+m.Name+" would be "+action, "Service "+m.Name+" was "+action,
		func(ctx context.Context) error { return m.set(ctx, masked) })
}

func (c controlArgs) unmaskSteps() []state.Step {
	var steps []state.Step
	for _, m := range c.masks() {
		steps = append(steps, maskStep(m, false))
	}
	return steps
}

type processArgs struct {
	controlArgs
	Enable    bind.Optional[bool] `arg:"enable"`     // Whether it starts at boot. Left alone when unset.
	Sig       string              `arg:"sig"`        // Without systemd: a pattern to look for among the processes, instead of asking the script.
	InitDelay blank.Seconds       `arg:"init_delay"` // Seconds to wait after acting, before the service is checked.
	Enabled   value.Value         `arg:"enabled"`    // A mistake for enable, and an error.
	_         bind.Inert          `arg:"timeout"`
}

func (p processArgs) find(ctx context.Context) (*service, error) {
	if p.Enabled != nil {
		return nil, fmt.Errorf(`Service %s uses non-existent option "enabled".  Perhaps "enable" option was intended?`, p.Name)
	}
	return find(ctx, p.Name, p.Sig)
}

var errDidNotStay = errors.New("it did not stay running")

// despiteDying has a service that was started and did not stay up enabled or disabled all the same, as
// in Salt: one whose conditions are not met now may be needed after the next boot. The state still fails.
func despiteDying(start state.Step, boot []state.Step) state.Step {
	run := start.Run
	start.Run = func(ctx context.Context) (state.Outcome, error) {
		outcome, err := run(ctx)
		if !errors.Is(err, errDidNotStay) || len(boot) == 0 {
			return outcome, err
		}
		outcome, bootErr := boot[0].Run(ctx)
		return outcome, errors.Join(err, bootErr)
	}
	return start
}

// startStep is the step that starts, restarts or reloads a service, which must then stay up.
func (p processArgs) startStep(s *service, verb initsys.Verb, would, did string) state.Step {
	return state.Step{
		Predicted: state.Outcome{Comment: would},
		Run: func(ctx context.Context) (state.Outcome, error) {
			if err := s.do(ctx, verb, p.options()); err != nil {
				return state.Outcome{}, fmt.Errorf("Service %s failed to %s: %w", s.name, verb, err)
			}
			if err := s.refresh(ctx); err != nil {
				return state.Outcome{}, err
			}
			restarts := s.Restarts
			if err := errors.Join(pause(ctx, max(p.InitDelay.Duration, settleTime)), s.refresh(ctx)); err != nil {
				return state.Outcome{}, err
			}
			isUp := s.Running || (p.NoBlock && s.Busy)
			if !isUp || s.Restarts != restarts {
				return state.Outcome{}, s.explain(ctx, fmt.Errorf("Service %s failed to %s: %w", s.name, verb, errDidNotStay))
			}
			return state.Outcome{Changes: s.changed(), Comment: did}, nil
		},
	}
}

// runningState makes sure that a service is running. When a watched state has
// changed, it restarts or reloads the service. systemd reads changed unit files first.
//
// Unlike Salt, it fails if the service does not still run 250 ms, or init_delay, after a start, restart or
// reload.
//
// Unlike Salt, it also restarts for a watched change when the state itself only enables the service.
//
//	nginx:
//	  service.running:
//	    - enable: True
//	    - reload: True
//	    - watch:
//	      - file: /etc/nginx/nginx.conf
type runningState struct {
	processArgs
	Reload      bool `arg:"reload"`       // Reload on a watched change instead of restarting.
	Force       bool `arg:"force"`        // With reload, restart a service that cannot reload.
	FullRestart bool `arg:"full_restart"` // Restart on a watched change, which is the default.
}

func (st runningState) Plan(ctx context.Context, _ *host.Host) (state.Plan, error) {
	s, err := st.find(ctx)
	if err != nil {
		return state.Plan{}, err
	} else if !s.Available {
		return state.Plan{}, s.unavailable()
	}
	// A service that is only enabled or unmasked here has yet to see what its watched states changed.
	plan := state.Plan{Steps: st.unmaskSteps(), Comment: "The service " + s.name + " is already running", StillWatch: s.Running, Warnings: s.fixedWarning(st.Enable)}
	if s.Running && s.Stale {
		plan.Steps = append(plan.Steps, state.Action(nil, "systemd would read the changed unit of "+s.name, plan.Comment, s.reloadUnits))
	}
	if s.Running {
		plan.Steps = append(plan.Steps, s.bootSteps(st.Enable, st.controlArgs, "in the desired state")...)
		return plan, nil
	}
	var system initsys.Systemd
	masked := system.Masked(s.unit, false) || system.Masked(s.unit, true)
	if masked && len(plan.Steps) == 0 {
		return state.Plan{}, fault.Missing.Errorf("Service %s cannot start, since it is masked", s.name)
	}
	if systemd, ok := s.system.(initsys.Systemd); ok && len(plan.Steps) == 0 {
		// An earlier state could bring an init script.
		if err := systemd.Check(initsys.Start, s.unit); err != nil {
			return state.Plan{}, fault.Missing.Errorf("Service %s failed to start: %w", s.name, err)
		}
	}
	start := st.startStep(s, initsys.Start, "Service "+s.name+" is set to start", "Started service "+s.name)
	plan.Steps = append(plan.Steps, despiteDying(start, s.bootSteps(st.Enable, st.controlArgs, "dead")))
	plan.Steps = append(plan.Steps, s.bootSteps(st.Enable, st.controlArgs, "running")...)
	return plan, nil
}

func (st runningState) OnWatch(ctx context.Context, _ *host.Host) (state.Plan, error) {
	s, err := st.find(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	verb, done := initsys.Restart, "restarted"
	switch {
	case !s.Available:
		return state.Plan{}, s.unavailable()
	case !s.Running:
		verb, done = initsys.Start, "started"
	case st.Reload && st.Force:
		verb, done = initsys.ForceReload, "forcefully reloaded"
	case st.Reload:
		verb, done = initsys.Reload, "reloaded"
	}
	return state.Do(st.startStep(s, verb, "Service is set to be "+done, "Service "+done))
}

// deadState makes sure that a service is not running. One that the host does not have is dead.
//
// Unlike Salt, it also stops a unit that waits to be restarted.
//
//	apache2:
//	  service.dead:
//	    - enable: False
type deadState struct {
	processArgs
	_ bind.Inert `arg:"reload,force,full_restart"`
}

func (st deadState) Plan(ctx context.Context, _ *host.Host) (state.Plan, error) {
	s, err := st.find(ctx)
	if err != nil {
		return state.Plan{}, err
	} else if !s.Available {
		return s.absent(ctx)
	}
	plan := state.Plan{Comment: "The service " + s.name + " is already dead", Warnings: s.fixedWarning(st.Enable)}
	if !s.Running && (!s.Busy || s.system.Name() != "systemd") {
		plan.Steps = s.bootSteps(st.Enable, st.controlArgs, "in the desired state")
		return plan, nil
	}
	plan.Steps = append([]state.Step{{
		Predicted: state.Outcome{Comment: "Service " + s.name + " is set to be killed"},
		Run: func(ctx context.Context) (state.Outcome, error) {
			if err := s.do(ctx, initsys.Stop, st.options()); err != nil {
				return state.Outcome{}, fmt.Errorf("Service %s failed to die: %w", s.name, err)
			}
			if err := errors.Join(pause(ctx, st.InitDelay.Duration), s.refresh(ctx)); err != nil {
				return state.Outcome{}, err
			} else if s.Running {
				return state.Outcome{}, s.explain(ctx, fmt.Errorf("Service %s failed to die", s.name))
			}
			// Salt gives the service's new status here.
			return state.Outcome{Changes: value.DictOf(s.name, false), Comment: "Service " + s.name + " was killed"}, nil
		},
	}}, s.bootSteps(st.Enable, st.controlArgs, "dead")...)
	return plan, nil
}

func (st deadState) OnWatch(ctx context.Context, h *host.Host) (state.Plan, error) {
	return st.Plan(ctx, h)
}

// absent is the plan for stopping or disabling a service that is not there,
// though an earlier state may be about to install it.
func (s *service) absent(ctx context.Context) (state.Plan, error) {
	if state.Current(ctx).EarlierPending {
		return state.Plan{}, s.unavailable()
	}
	return state.Unchanged("%v", s.unavailable())
}

type bootArgs struct {
	controlArgs
	_ bind.Inert `arg:"reload,force,full_restart,init_delay,sig"`
}

func (b bootArgs) plan(ctx context.Context, enable bool) (state.Plan, error) {
	s, err := find(ctx, b.Name, "")
	switch {
	case err != nil:
		return state.Plan{}, err
	case !s.Available && enable:
		return state.Plan{}, s.unavailable()
	case !s.Available:
		return s.absent(ctx)
	}
	word := "disabled"
	if enable {
		word = "enabled"
	}
	return state.Plan{
		Steps:    append(b.unmaskSteps(), s.bootSteps(bind.Some(enable), b.controlArgs, "in the desired state")...),
		Comment:  "Service " + s.name + " is already " + word + ", and is in the desired state",
		Warnings: s.fixedWarning(bind.Some(enable)),
	}, nil
}

// enabledState makes sure that a service starts at boot.
//
//	fstrim.timer:
//	  service.enabled
type enabledState struct{ bootArgs }

func (st enabledState) Plan(ctx context.Context, _ *host.Host) (state.Plan, error) {
	return st.plan(ctx, true)
}

// disabledState makes sure that a service does not start at boot.
type disabledState struct{ bootArgs }

func (st disabledState) Plan(ctx context.Context, _ *host.Host) (state.Plan, error) {
	return st.plan(ctx, false)
}

func (m maskArgs) plan(masked bool, already string) (state.Plan, error) {
	system, err := systemd(m.Name)
	if err != nil {
		return state.Plan{}, err
	} else if system.Masked(m.Name, m.Runtime) != masked {
		return state.Do(maskStep(m, masked))
	} else if m.Runtime {
		return state.Unchanged(already, m.Name, "runtime ")
	}
	return state.Unchanged(already, m.Name, "")
}

// maskedState makes sure that a systemd unit cannot be started.
type maskedState struct{ maskArgs }

func (st maskedState) Plan(context.Context, *host.Host) (state.Plan, error) {
	return st.plan(true, "Service %s is already %smasked")
}

// unmaskedState makes sure that a systemd unit is not masked.
type unmaskedState struct{ maskArgs }

func (st unmaskedState) Plan(context.Context, *host.Host) (state.Plan, error) {
	return st.plan(false, "Service %s was already %sunmasked")
}
