package system

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/initsys"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
)

// rebooted reboots the host, waits until it is back under a new boot ID, and lets the run go on. No SLS is rendered
// again and no state runs twice. Requisites on earlier states still hold, and later file templates see fresh grains.
//
// It reboots whenever it runs, so give it onchanges or only_if_required. It needs a host that is reached over SSH.
// Salt has no such state.
//
//	new kernel:
//	  system.rebooted:
//	    - only_if_required: True
//	    - timeout: 900
type rebooted struct {
	Name    string        `arg:"name,required"`         // Only names the state.
	Timeout time.Duration `arg:"timeout" default:"600"` // The seconds that the host may take to come back.
	// Reboot only if /run/reboot-required or /run/reboot-needed is there, or `needs-restarting -r` asks for it.
	OnlyIfRequired bool `arg:"only_if_required"`
}

func (s rebooted) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	switch {
	case h.Role != role.Remote:
		return state.Plan{}, errors.New("system.rebooted needs a host that is reached over SSH: here, the reboot would end the pinch that has to go on afterwards")
	case !state.Current(ctx).CanPause:
		return state.Plan{}, errors.New("system.rebooted must be in the job's own run, and not in one that a state, a template, state.low or state.run_request starts")
	case s.Timeout <= 0:
		return state.Plan{}, errors.New("timeout must be a number of seconds above 0")
	}
	because := ""
	if s.OnlyIfRequired {
		sign, err := signOfNeededReboot(ctx, h)
		switch {
		case err != nil:
			return state.Plan{}, err
		case sign == "" && state.Current(ctx).EarlierPending:
			return state.Unchanged("The system asks for no reboot now, but may once the earlier states have run")
		case sign == "":
			return state.Unchanged("The system asks for no reboot")
		}
		because = ", as " + sign + " asks"
	}
	if err := checkOwnMachine(h); err != nil {
		return state.Plan{}, err
	}
	bootID, err := initsys.BootID()
	if err != nil {
		return state.Plan{}, err
	}
	changes := value.DictOf("rebooted", true)
	return state.Do(state.Step{
		Predicted: state.Outcome{Changes: changes, Comment: "The host would be rebooted" + because},
		Run: func(context.Context) (state.Outcome, error) {
			if os.Geteuid() != 0 {
				return state.Outcome{}, errors.New("a reboot needs root")
			}
			done := state.Outcome{Changes: changes, Comment: "The host was rebooted" + because}
			return state.Outcome{}, &state.Pause{Reboot: state.Reboot{BootID: bootID, Timeout: s.Timeout, Done: done}, Order: orderReboot}
		},
	})
}

func orderReboot(ctx context.Context) error {
	_, err := restart.order(ctx)
	return err
}

// signOfNeededReboot names what asks for a reboot, or returns "".
func signOfNeededReboot(ctx context.Context, h *host.Host) (string, error) {
	// Debian's and SUSE's.
	for _, path := range []string{"/run/reboot-required", "/run/reboot-needed"} {
		if _, err := os.Stat(path); err == nil {
			return path, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	argv := []string{"needs-restarting", "-r"}
	switch {
	case proc.Which(argv[0]) != "":
	case h.Grain("os_family") != "RedHat":
		return "", nil
	case proc.Which("dnf5") != "":
		argv = []string{"dnf5", "needs-restarting"}
	default:
		return "", fault.Missing.Errorf("only_if_required needs needs-restarting on this system").WithHint("install yum-utils")
	}
	said, err := proc.Command{Argv: argv}.Run(ctx)
	command := strings.Join(argv, " ")
	// dnf ends with 1 for its own errors too.
	complains := strings.Contains(strings.ToLower(said.Stderr), "error") && !strings.Contains(said.Stdout, "Reboot is")
	switch {
	case err != nil || said.Retcode == 0:
		return "", err
	case said.Retcode == 1 && !complains:
		return "`" + command + "`", nil
	}
	return "", fmt.Errorf("%s ended with status %d: %s", command, said.Retcode, strings.TrimSpace(said.Stderr+said.Stdout))
}
