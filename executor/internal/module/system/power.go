package system

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/initsys"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// powerSettings are what the controller tells of how the host is reached.
type powerSettings struct {
	BehindCommand bool `setting:"__behind_command"`
}

// checkOwnMachine keeps a chroot, a container or `command: []` from taking down the machine that it shares.
func checkOwnMachine(h *host.Host) error {
	if bind.Settings[powerSettings](h.Opts).BehindCommand {
		return errors.New("a host behind a command is not rebooted or shut down: that could take down the controller, or the machine that runs the container")
	}
	return nil
}

// afterJob has a command run once this process has ended, which it does only when the controller has its result.
// The words are ours or have been checked, so none needs quoting.
func afterJob(ctx context.Context, words ...string) (value.Value, error) {
	// Nobody will be there to see it fail, so what can be known is checked now.
	if os.Geteuid() != 0 {
		return nil, fmt.Errorf("%s needs root", words[0])
	}
	program := proc.Which(words[0])
	if program == "" {
		return nil, fault.Missing.Errorf("%s is not installed", words[0])
	}
	script := fmt.Sprintf("while kill -0 %d 2>/dev/null; do sleep 1; done; sleep 1; exec '%s' %s", os.Getpid(), program, strings.Join(words[1:], " "))
	waiter := proc.Command{Argv: []string{"/bin/sh", "-c", script}, Dir: "/", Background: true}
	if initsys.SystemdRuns() {
		// In a unit of its own it outlives the login, and the journal has its output.
		waiter.Argv = append([]string{"systemd-run", "--quiet", "--description=pinch: " + strings.Join(words, " ")}, waiter.Argv...)
		waiter.Background = false
	}
	_, err := waiter.Output(ctx)
	return "", err
}

func runNow(ctx context.Context, argv ...string) (value.Value, error) {
	out, err := proc.Command{Argv: argv, MergeStderr: true}.Output(ctx)
	return strings.TrimSpace(out), err
}

// shutdown takes the host down: system.reboot restarts it, and system.shutdown leaves it off.
//
// Unlike Salt, it waits until the job has ended, so that later states run and the result arrives. Success means
// that the command is waiting for that; if it then fails, systemd's journal has the reason.
//
//	system.reboot
//
//	system.shutdown at_time=5
type shutdown struct {
	flag, program string
	At            string `arg:"at_time"` // The minutes to wait, or a time as HH:MM.
}

var restart = shutdown{flag: "-r", program: "reboot"}

func (f shutdown) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if err := checkOwnMachine(h); err != nil {
		return nil, err
	}
	// After system.rebooted, the boot that an orchestration has to wait out is no longer the one in which the job began.
	if id, err := initsys.BootID(); err == nil && h.AskBoot {
		h.Report(wire.Event{Boot: &wire.Boot{ID: id}}, true)
	}
	return f.order(ctx)
}

func (f shutdown) order(ctx context.Context) (value.Value, error) {
	minutes := strings.TrimPrefix(f.At, "+")
	_, isTime := parseAny(f.At, "15:04")
	isNow := f.At == "now" || strings.Trim(minutes, "0") == ""
	switch {
	case isNow && proc.Which("shutdown") == "":
		return afterJob(ctx, f.program) // BusyBox has no shutdown.
	case isNow:
		return afterJob(ctx, "shutdown", f.flag, "now")
	case !isTime && strings.Trim(minutes, "0123456789") != "":
		return nil, fmt.Errorf("at_time must be a number of minutes or HH:MM, not %s", f.At)
	case !isTime:
		f.At = "+" + minutes
	}
	if initsys.SystemdRuns() {
		return runNow(ctx, "shutdown", f.flag, f.At)
	}
	return afterJob(ctx, "shutdown", f.flag, f.At) // Other inits' shutdown does not return until then.
}

// stop runs halt or poweroff.
//
// Unlike Salt, it waits until the job has ended, as system.reboot does.
//
//	system.halt
//
//	system.poweroff
type stop struct{ program string }

func (f stop) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if err := checkOwnMachine(h); err != nil {
		return nil, err
	}
	return afterJob(ctx, f.program)
}

// runlevel changes the runlevel.
//
// Unlike Salt, for a level that ends the connection it waits until the job has ended, as system.reboot does.
//
//	system.init 3
type runlevel struct {
	Level string `arg:"runlevel,required"` // A digit, or a letter that init knows.
}

func (f runlevel) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if err := checkOwnMachine(h); err != nil {
		return nil, err
	}
	if len(f.Level) != 1 || !strings.Contains("0123456789sSqQuUabcABC", f.Level) {
		return nil, fmt.Errorf("%q is not a runlevel", f.Level)
	}
	if slices.Contains([]string{"0", "1", "6", "s", "S"}, f.Level) {
		return afterJob(ctx, "init", f.Level)
	}
	return runNow(ctx, "init", f.Level)
}
