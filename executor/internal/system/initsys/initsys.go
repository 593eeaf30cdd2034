// Package initsys drives the host's init system: systemd, OpenRC or SysV scripts.
// It reads unit files and init scripts, and runs the scripts, systemctl and the other init systems' own
// programs. Each of those ends with its caller's context.
package initsys

import (
	"context"
	"fmt"
	"os"
	"strings"

	"pinch/executor/internal/system/proc"
)

// Verb is something that can be done to a service.
type Verb string

// The verbs that every init system has.
const (
	Start       Verb = "start"
	Stop        Verb = "stop"
	Restart     Verb = "restart"
	Reload      Verb = "reload"
	ForceReload Verb = "force-reload"
	Enable      Verb = "enable"
	Disable     Verb = "disable"
)

// Status is what is known of a service.
type Status struct {
	Available, Running, Enabled bool
	// Busy marks one that is not running, but is starting or waits to be restarted.
	Busy bool
	// Fixed is systemd's word, such as "static", for a unit that counts as enabled and cannot be disabled.
	Fixed string
	// UntilReboot marks one that is enabled only by `systemctl enable --runtime`.
	UntilReboot bool
	// Stale says that the unit's files have changed since systemd read them.
	Stale bool
	// MaybeStale says that they may have, which is reason enough to have them read before acting.
	MaybeStale bool
	// Restarts counts the times that systemd has restarted it on its own.
	Restarts string
	// Invocation is another with each start under systemd.
	Invocation string
	// Starting is Busy, but for one that waits to be restarted.
	Starting bool
	// Tied says that systemd stops or restarts it along with some other unit, or in its favour.
	Tied bool
	// Failed says that systemd has seen it end badly.
	Failed bool
}

// Options are the settings that only one init system has.
type Options struct {
	NoBlock   bool     // systemd
	NoReload  bool     // systemd: after Enable or Disable, the caller sees to DaemonReload.
	Runlevels []string // OpenRC
}

// System is an init system.
type System interface {
	Name() string
	Status(ctx context.Context, service string) (Status, error)
	Do(ctx context.Context, verb Verb, service string, o Options) error
	// Diagnose returns the evidence on a service that is not running.
	Diagnose(ctx context.Context, service string) string
	// List returns every service, and whether it starts at boot.
	List(ctx context.Context) (map[string]bool, error)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// SystemdRuns reports whether systemd has booted the host.
func SystemdRuns() bool { return exists(runtimeUnits) }

// Detect returns the host's init system. It is asked each time, since a run can install one.
func Detect() System {
	switch {
	case SystemdRuns():
		return Systemd{}
	case proc.Which("rc-service") != "" && proc.Which("rc-update") != "":
		return openRC{}
	}
	return sysV{}
}

// For returns the system that is in charge of a service. Where systemd is
// installed but did not boot the host, as in an image, its units can still be
// enabled and masked.
func For(service string) (System, error) {
	if service == "" || service[0] == '-' || strings.ContainsAny(service, "/\n") {
		return nil, fmt.Errorf("%q is not the name of a service", service)
	}
	system := Detect()
	lacksScript := system == (sysV{}) && !isScript(service)
	if lacksScript && proc.Which("systemctl") != "" && hasUnitFile(UnitName(service)) {
		return Systemd{offline: true}, nil
	}
	return system, nil
}

// run runs a command whose failure is explained by all that it printed.
func run(ctx context.Context, argv ...string) error {
	r, err := runDetached(ctx, argv...)
	if err == nil && r.Retcode != 0 {
		return fmt.Errorf("`%s` exited with status %d: %s", strings.Join(argv, " "), r.Retcode, strings.TrimSpace(r.Stdout))
	}
	return err
}

// runDetached collects output in a file. A daemon that kept a pipe would die of
// SIGPIPE once the executor has gone.
func runDetached(ctx context.Context, argv ...string) (proc.Result, error) {
	output, err := os.CreateTemp("", "pinch-service-")
	if err != nil {
		return proc.Command{Argv: argv, Dir: "/", MergeStderr: true}.Run(ctx)
	}
	defer output.Close()
	if err := os.Remove(output.Name()); err != nil {
		return proc.Result{}, err
	}
	r, err := proc.Command{Argv: argv, Dir: "/", Stdout: output, MergeStderr: true}.Run(ctx)
	const maxQuoted = 16 << 10
	text := make([]byte, maxQuoted)
	n, _ := output.ReadAt(text, 0) // A short read is the rule.
	r.Stdout = string(text[:n])
	return r, err
}
