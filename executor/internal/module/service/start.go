package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/initsys"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// settleTime is how long a service must outlive its start, since an init system
// reports success as soon as a simple service has been forked.
const settleTime = 250 * time.Millisecond

var errDidNotStay = errors.New("it did not stay running")

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// startStep is the step that starts, restarts or reloads a service, which must then stay up.
//
// While it is watched it is enabled or disabled. As in Salt, that holds for one that dies too: its conditions
// may be met after the next boot. The state still fails.
func (p processArgs) startStep(h *host.Host, s *service, verb initsys.Verb, enable bind.Optional[bool], would, did string) state.Step {
	boot := s.bootVerb(enable, p.controlArgs)
	if boot != "" {
		would += "\n" + s.bootWouldBe(boot)
	}
	return state.Step{
		Predicted: state.Outcome{Comment: would},
		Run: func(ctx context.Context) (outcome state.Outcome, err error) {
			if err := s.do(ctx, verb, p.options()); err != nil {
				return outcome, fmt.Errorf("Service %s failed to %s: %w", s.name, verb, err)
			}
			w, reload := p.watch(ctx, *s), host.Shared[owedReload](h)
			reload.watched++
			var bootErr error
			if boot != "" {
				options := p.options()
				_, options.NoReload = s.system.(initsys.Systemd)
				reload.owed = reload.owed || options.NoReload
				bootErr = s.setBoot(ctx, boot, options)
			}
			var comments []string
			standing := "dead"
			if err = p.stays(ctx, h, s, w); err == nil {
				comments, standing = []string{did}, "running"
			} else if errors.Is(err, errDidNotStay) {
				err = s.explain(ctx, fmt.Errorf("Service %s failed to %s: %w", s.name, verb, err))
			}
			reloadErr := reload.leave(ctx)
			if boot != "" && bootErr == nil {
				comments = append(comments, s.bootHasBeen(boot, standing))
			}
			if len(comments) > 0 {
				outcome = state.Outcome{Changes: s.changed(), Comment: strings.Join(comments, "\n")}
			}
			return outcome, errors.Join(err, bootErr, reloadErr)
		},
	}
}

// An owedReload is the one that systemd needs after services were enabled or disabled. It takes longer than
// all else, so one serves all the services that are watched at once. They have been started, and miss nothing until then.
type owedReload struct {
	owed    bool
	watched int
	err     error
}

func (r *owedReload) pay(ctx context.Context) {
	if r.owed {
		r.owed, r.err = false, initsys.Systemd{}.DaemonReload(context.WithoutCancel(ctx))
	}
}

// leave ends a watch. The last one sees to the reload, and reports its failure.
func (r *owedReload) leave(ctx context.Context) (err error) {
	if r.watched--; r.watched == 0 {
		r.pay(ctx)
		err, r.err = r.err, nil
	}
	return err
}

// A watch looks at a service that has been started, and again when it has had the time to die. The others are set once done is closed.
type watch struct {
	done    chan struct{}
	started initsys.Status
	later   service
	err     error
}

func (p processArgs) watch(ctx context.Context, s service) *watch {
	w := &watch{done: make(chan struct{}), later: s}
	go func() {
		defer close(w.done)
		end := time.Now().Add(max(p.InitDelay.Duration, settleTime))
		w.err = w.later.refresh(ctx)
		w.started = w.later.Status
		w.err = cmp.Or(pause(ctx, time.Until(end)), w.err)
		if w.err == nil {
			w.err = w.later.refresh(ctx)
		}
	}()
	return w
}

// stays waits for the end of the watch, and returns errDidNotStay for a service that has died.
func (p processArgs) stays(ctx context.Context, h *host.Host, s *service, w *watch) error {
	waiting, epoch := state.Waiting{Until: func() { <-w.done }}, h.Epoch()
	waiting.Meanwhile = func() { host.Shared[owedReload](h).pay(ctx) }
	// init_delay is there to have later states wait.
	if p.InitDelay.Duration == 0 {
		waiting.Admits = s.isLeftAloneBy
	}
	state.Wait(ctx, waiting)
	// One that is down or new, with no sign of a crash, may be in the hands of a script that has run meanwhile.
	isDownOrNew := !p.isUp(w.later) || w.later.Invocation != w.started.Invocation
	if w.err == nil && h.Epoch() != epoch && isDownOrNew && !w.sawCrash() {
		if err := w.later.awaitStart(ctx); err != nil {
			return err
		} else if !p.isUp(w.later) || w.sawCrash() {
			return errDidNotStay
		}
		w = p.watch(ctx, w.later)
		<-w.done
	}
	if w.err == nil && (!p.isUp(w.later) || w.later.Restarts != w.started.Restarts) {
		return errDidNotStay
	}
	return w.err
}

// awaitStart is refresh, once a start that is under way has ended. It waits no longer than systemd does by default.
func (s *service) awaitStart(ctx context.Context) error {
	const limit, interval = 90 * time.Second, 50 * time.Millisecond
	err := s.refresh(ctx)
	for began := time.Now(); err == nil && s.Starting && time.Since(began) < limit; {
		err = cmp.Or(pause(ctx, interval), s.refresh(ctx))
	}
	return err
}

func (p processArgs) isUp(s service) bool { return s.Running || p.NoBlock && s.Busy }

// sawCrash goes by systemd, which counts from 0 again when it is told to restart a unit.
func (w *watch) sawCrash() bool {
	return w.later.Failed || w.later.Restarts != w.started.Restarts && w.later.Restarts != "0"
}

// isLeftAloneBy reports whether a state can be expected neither to ask for the service, nor to stop or start it.
func (s *service) isLeftAloneBy(low *value.Dict) bool {
	commands := []value.Value{low.At("onlyif"), low.At("unless"), low.At("check_cmd")}
	switch low.At("state") {
	case "service":
		other := initsys.Unalias(low.StringAt("name"))
		if s.Tied || initsys.UnitName(other) == initsys.UnitName(s.unit) || initsys.DeclaresConflicts(other) {
			return false
		}
	case "cmd":
		if low.Has("source") || strings.HasSuffix(low.StringAt("fun"), "script") {
			return false
		}
		commands = append(commands, low.At("name"))
	case "file":
		// The service may have yet to read what was put there for its start.
		if slices.Contains([]string{"absent", "rename", "tidied"}, low.StringAt("fun")) {
			return false
		}
	case "user", "group", "cron", "ssh_auth", "alias", "host", "ini", "test":
	default:
		return false
	}
	text := value.Repr(value.From(commands))
	return !slices.ContainsFunc([]string{"ctl", "service", "init.d", "kill", "pgrep", "pidof", "reboot", "shutdown"}, func(word string) bool {
		return strings.Contains(text, word)
	})
}
