package service

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/salt/bind"
)

// otherSystem is a system that is not running. Its unit files are all that there is to ask or change.
type otherSystem struct {
	_    bind.Incomparable
	Root bind.Path `arg:"root"` // systemd: the folder of another system, such as a mounted image, to act on instead.
}

func (o otherSystem) isGiven() bool { return o.Root != "" && filepath.Clean(string(o.Root)) != "/" }

func (o otherSystem) systemctl(ctx context.Context, args ...string) (string, error) {
	if !place.IsDir(string(o.Root)) {
		return "", fmt.Errorf("root: %s is not a folder", o.Root)
	}
	return proc.Output(ctx, append([]string{"systemctl", "--root=" + string(o.Root)}, args...)...)
}

func (o otherSystem) change(ctx context.Context, verb, name string, runtime bool) error {
	_, err := o.systemctl(ctx, slices.Concat([]string{verb}, proc.Flag(runtime, "--runtime"), []string{"--", name})...)
	return err
}

// state returns what is-enabled says, which is nothing for a unit that is not there.
func (o otherSystem) state(ctx context.Context, name string) (string, error) {
	out, err := o.systemctl(ctx, "is-enabled", "--", name)
	if exit, ok := errors.AsType[*proc.ExitError](err); ok {
		isAbsent := strings.Contains(exit.Stderr, "No such file")
		if exit.Stdout != "" || isAbsent {
			out, err = exit.Stdout, nil
		}
	}
	return strings.TrimSpace(out), err
}

func (o otherSystem) isEnabled(ctx context.Context, name string) (bool, error) {
	state, err := o.state(ctx, name)
	return slices.Contains([]string{"enabled", "enabled-runtime", "static", "indirect", "generated", "alias"}, state), err
}

// list names the units that are in a state, or all for "".
func (o otherSystem) list(ctx context.Context, state string) ([]string, error) {
	out, err := o.systemctl(ctx, "list-unit-files", "--full", "--no-legend", "--no-pager")
	var names []string
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) > 1 && (state == "" || fields[1] == state) {
			names = append(names, strings.TrimSuffix(fields[0], ".service"))
		}
	}
	slices.Sort(names)
	return names, err
}
