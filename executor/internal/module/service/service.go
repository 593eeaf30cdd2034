// Package service starts, stops, enables and masks services.
// It acts through package initsys, and reads /proc for sig.
package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/initsys"
	"pinch/executor/internal/system/proc"
)

// A service is one service and how it stood when last asked.
type service struct {
	initsys.Status
	system    initsys.System
	name, sig string
	// unit is the name that is acted on: for an alias, the unit behind it.
	unit string
}

func find(ctx context.Context, name, sig string) (*service, error) {
	s, err := named(name, sig)
	if err != nil {
		return nil, err
	}
	return s, s.refresh(ctx)
}

// named returns a service without its Status.
func named(name, sig string) (*service, error) {
	system, err := initsys.For(name)
	if err != nil {
		return nil, err
	}
	s := &service{system: system, name: name, sig: sig, unit: name}
	if _, isSystemd := system.(initsys.Systemd); isSystemd {
		s.unit = initsys.Unalias(name)
	}
	return s, nil
}

// firstSurvey says that a state of the job has asked systemd.
type firstSurvey struct{ done bool }

// findForState is find, and asks about the services of the states to come along with this one.
func findForState(ctx context.Context, h *host.Host, name, sig string) (*service, error) {
	s, err := named(name, sig)
	if err != nil {
		return nil, err
	}
	system, isSystemd := s.system.(initsys.Systemd)
	if !isSystemd {
		return s, s.refresh(ctx)
	}
	survey, first := host.Cached[initsys.Survey](h), host.Shared[firstSurvey](h)
	s.Status, err = survey.Status(ctx, system, s.unit, func() []string {
		// Once the run has made changes, the next may come soon. So it asks for more only as the answers prove to last.
		const mostAtOnce = 200
		count := min(3*survey.Asked, mostAtOnce)
		if !first.done {
			count, first.done = mostAtOnce, true
		}
		return servicesToCome(state.Current(ctx), count)
	})
	return s, err
}

func servicesToCome(current *state.Context, count int) (units []string) {
	if count == 0 {
		return nil
	}
	for _, low := range current.All[slices.Index(current.All, current.Low)+1:] {
		if low.At("state") == "service" && len(units) < count {
			units = append(units, initsys.Unalias(low.StringAt("name")))
		}
	}
	return units
}

func (s *service) refresh(ctx context.Context) (err error) {
	s.Status, err = s.system.Status(ctx, s.unit)
	// As in Salt, systemd is believed rather than sig.
	if _, isSystemd := s.system.(initsys.Systemd); err == nil && s.sig != "" && !isSystemd {
		s.Running, err = hasProcess(s.sig)
	}
	return err
}

// hasProcess reports whether a command line matches sig. Our own ancestors do not
// count, since sig may be among their arguments.
func hasProcess(sig string) (bool, error) {
	pattern, err := regexp.Compile(sig)
	if err != nil {
		return false, fmt.Errorf("sig: %w", err)
	}
	ours := map[string]bool{}
	for pid := strconv.Itoa(os.Getpid()); pid != "" && !ours[pid]; {
		ours[pid] = true
		status, _ := os.ReadFile("/proc/" + pid + "/status") // The chain ends at what cannot be read.
		_, rest, _ := strings.Cut(string(status), "\nPPid:\t")
		pid, _, _ = strings.Cut(rest, "\n")
	}
	paths, err := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		line, _ := os.ReadFile(path) // A process may end meanwhile.
		if !ours[filepath.Base(filepath.Dir(path))] && pattern.MatchString(strings.TrimSpace(strings.ReplaceAll(string(line), "\x00", " "))) {
			return true, nil
		}
	}
	return false, err
}

// reloadUnits has systemd read unit files that have changed.
func (s *service) reloadUnits(ctx context.Context) error {
	if !s.Stale && !s.MaybeStale {
		return nil
	}
	var system initsys.Systemd
	if !s.Stale && !s.Running {
		if remembers, err := system.Remembers(ctx, s.unit); err != nil || !remembers {
			return err
		}
	}
	if err := system.DaemonReload(ctx); err != nil {
		return err
	}
	return s.refresh(ctx)
}

// do acts on the service. A failure to bring it up quotes the reason.
func (s *service) do(ctx context.Context, verb initsys.Verb, o initsys.Options) error {
	if !o.NoReload {
		if err := s.reloadUnits(ctx); err != nil {
			return err
		}
	}
	err := s.system.Do(ctx, verb, s.unit, o)
	if err != nil && verb != initsys.Enable && verb != initsys.Disable {
		return s.explain(ctx, err)
	}
	return err
}

func (s *service) explain(ctx context.Context, err error) error {
	if why := s.system.Diagnose(ctx, s.unit); why != "" {
		return fmt.Errorf("%w\n\n%s", err, why)
	}
	return err
}

// systemd returns systemd for what only it can do.
func systemd(name string) (initsys.Systemd, error) {
	system, err := initsys.For(name)
	if err == nil && proc.Which("systemctl") == "" {
		err = fmt.Errorf("this needs systemd, and the host has %s", system.Name())
	}
	return initsys.Systemd{}, err
}
