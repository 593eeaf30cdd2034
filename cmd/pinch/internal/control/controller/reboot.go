package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/dial"
	"pinch/internal/base/pause"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/roster"
)

// startUpWait is how long a host that is back may go on starting its services. One that hangs must not hold a run up.
const startUpWait = time.Minute

var errSameBoot = errors.New("it answers, and has not rebooted")

// resume waits for a host whose run has paused, and has it go on. The run's rest is sent at most once, so no state runs twice.
func (f *Fleet) resume(ctx context.Context, host roster.Host, s *service, paused *wire.Result, observer Observer) (result.Result, *wire.Result) {
	reboot := paused.Reboot
	observer.state(host.ID, "rebooting")
	f.Log.Info(host.ID + ": waiting for it to reboot")
	waiting, cancel := context.WithTimeoutCause(ctx, reboot.Timeout, fmt.Errorf("the host is not back after %s", reboot.Timeout))
	defer cancel()
	isNew := func(boot wire.Boot) bool { return boot.ID != reboot.From }
	f.dialer.RenewHook(host)
	tunnel, err := f.reopen(ctx, waiting, host, isNew)
	if errors.Is(err, errSameBoot) || err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w\nThe reboot was ordered, and may still come", err)
	}
	if err != nil {
		return notBack(paused, err), nil
	}
	defer tunnel.Release()
	s.job.Ahead = wire.Ahead{} // The run holds its pillar.
	s.job.Resume = &wire.Result{Return: paused.Return, Reboot: reboot}
	return f.runJob(ctx, tunnel, s, observer, tunnel.Diagnosis)
}

// reopen returns a tunnel to the host in its new boot. A host may go down once more, as after relabelling its files.
func (f *Fleet) reopen(ctx, waiting context.Context, host roster.Host, isNew func(wire.Boot) bool) (dial.Tunnel, error) {
	for {
		if _, err := f.awaitBoot(waiting, host, true, isNew); err != nil {
			return nil, err
		}
		tunnel, err := f.dialer.Open(ctx, host, transport.StartOptions{Extra: f.extraFor(host.ID), Again: true})
		if err == nil || dial.IsFinal(err) || waiting.Err() != nil {
			return tunnel, err
		}
	}
}

// notBack reports the states that ran before the reboot, and why that has failed.
func notBack(paused *wire.Result, why error) result.Result {
	states, _ := paused.Return.(*value.Dict)
	if waiting := states.DictAt(paused.Reboot.Tag); waiting != nil {
		waiting.Set("comment", why.Error())
	}
	return result.Result{
		Return: paused.Return, Retcode: max(paused.Retcode, retcodeFailed), Outputter: "highstate",
		Reason: "stopped before all states had run: " + why.Error(),
	}
}

// awaitBoot asks a host until it answers from a boot that isNew accepts, or ctx ends. Each new login checks its key.
// reached says that this run has been there before.
func (f *Fleet) awaitBoot(ctx context.Context, host roster.Host, reached bool, isNew func(wire.Boot) bool) (wire.Boot, error) {
	var backSince time.Time
	var lastSeen error
	for trying := ctx; ; {
		boot, err := f.askBoot(trying, host, reached)
		reached = reached || err == nil
		switch {
		case dial.HasEnded(ctx):
		case err == nil && !isNew(boot):
			lastSeen = errSameBoot
		case err == nil:
			backSince = cmp.Or(backSince, time.Now())
			// The start-up may use only the time that is there.
			deadline, _ := ctx.Deadline()
			if !boot.Starting || time.Since(backSince) > startUpWait || time.Until(deadline) < 4*dial.PauseAfter(nil) {
				return boot, nil
			}
		case errors.As(err, new(*transport.Error)) && dial.IsFinal(err):
			return boot, err
		default:
			lastSeen = err
		}
		if ended := pause.For(ctx, dial.PauseAfter(err)); ended != nil {
			if lastSeen == nil {
				return boot, ended
			}
			return boot, fmt.Errorf("%w: %w", ended, lastSeen)
		}
		trying = f.dialer.Retry(ctx, host, err)
	}
}

// askBoot runs a job that changes nothing, and so may be cut off and sent again.
func (f *Fleet) askBoot(ctx context.Context, host roster.Host, reached bool) (boot wire.Boot, err error) {
	tunnel, err := f.dialer.Open(ctx, host, transport.StartOptions{Extra: f.extraFor(host.ID), Again: reached})
	if err != nil {
		return boot, err
	}
	defer tunnel.Release()
	defer context.AfterFunc(ctx, func() { tunnel.Close() })() // There is nothing to wait for.
	job := wire.Job{ID: host.ID, Role: role.Remote, AskBoot: true}
	reply, err := wire.RunJob(ctx, tunnel, job, nil, func(event wire.Event) {
		if event.Boot != nil {
			boot = *event.Boot
		}
	})
	if err == nil && boot.ID == "" {
		err = errors.New(value.Str(reply.Return))
	}
	return boot, err
}

// AwaitBoot waits, until ctx ends, for a host to answer from a new boot. That is another than the one in which the
// last step of the orchestration began there. Without such a step, it is one that is younger than the orchestration.
// ctx must have a deadline.
func (f *Fleet) AwaitBoot(ctx context.Context, host roster.Host) error {
	if host.IsBehindCommand() {
		return errors.New("a host behind a command has no boot of its own to wait for; to wait until it answers, use --wait")
	}
	host, err := host.Resolve(ctx)
	if err != nil {
		return f.MaskedError(err)
	}
	before, reached := f.shared.boots.Load(host.ID)
	boot, err := f.awaitBoot(ctx, host, reached, func(boot wire.Boot) bool {
		if before == nil && boot.Age >= time.Since(f.shared.began) {
			before = boot.ID
		}
		return before != boot.ID
	})
	if err == nil {
		f.shared.boots.Store(host.ID, boot.ID)
	}
	return f.MaskedError(err)
}
