// Package service starts, stops, enables and masks services.
// It acts through package initsys, and reads /proc for sig.
package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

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
	system, err := initsys.For(name)
	if err != nil {
		return nil, err
	}
	s := &service{system: system, name: name, sig: sig, unit: name}
	if _, isSystemd := system.(initsys.Systemd); isSystemd {
		s.unit = initsys.Unalias(name)
	}
	return s, s.refresh(ctx)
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
	if err := (initsys.Systemd{}).DaemonReload(ctx); err != nil {
		return err
	}
	return s.refresh(ctx)
}

// do acts on the service. A failure to bring it up quotes the reason.
func (s *service) do(ctx context.Context, verb initsys.Verb, o initsys.Options) error {
	if err := s.reloadUnits(ctx); err != nil {
		return err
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
