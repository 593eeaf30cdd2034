package initsys

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
)

const scriptDir = "/etc/init.d"

func isScript(name string) bool {
	info, err := os.Stat(filepath.Join(scriptDir, name))
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func scripts() []string {
	entries, _ := os.ReadDir(scriptDir) // A host may have none.
	var names []string
	for _, e := range entries {
		if isScript(e.Name()) && !slices.Contains([]string{"rc", "rcS", "skeleton", "functions", "functions.sh"}, e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names
}

// linksTo returns the entries called prefix+name in the folders that match a glob.
func linksTo(dirs, prefix, name string) []string {
	all, _ := filepath.Glob(dirs + "/" + prefix + "*") // The pattern is our own.
	return slices.DeleteFunc(all, func(path string) bool {
		matched, _ := filepath.Match(prefix, strings.TrimSuffix(filepath.Base(path), name))
		return !matched || !strings.HasSuffix(path, name)
	})
}

// The runlevels in which a script is started at boot. systemd ignores rcS.d.
const sysVLevels, systemdLevels = "[S2-5]", "[2-5]"

func startsIn(levels, script string) bool {
	return len(linksTo("/etc/rc"+levels+".d", "S[0-9][0-9]", script)) > 0
}

// sysV is the scripts in /etc/init.d, with links in /etc/rcN.d.
type sysV struct{}

func (sysV) Name() string { return "SysV init" }

func (sysV) Status(ctx context.Context, service string) (Status, error) {
	if !isScript(service) {
		return Status{}, nil
	}
	r, err := proc.Command{Argv: []string{filepath.Join(scriptDir, service), "status"}, Dir: "/"}.Run(ctx)
	return Status{Available: true, Running: r.Retcode == 0, Enabled: startsIn(sysVLevels, service)}, err
}

func (sysV) Do(ctx context.Context, verb Verb, service string, _ Options) error {
	switch {
	case !isScript(service):
		return fault.Missing.Errorf("The named service %s is not available", service)
	case verb != Enable && verb != Disable:
		return run(ctx, filepath.Join(scriptDir, service), string(verb))
	case proc.Which("update-rc.d") != "":
		// Links must exist before they can be switched.
		if err := run(ctx, "update-rc.d", service, "defaults"); err != nil {
			return err
		}
		return run(ctx, "update-rc.d", service, string(verb))
	case proc.Which("chkconfig") == "":
		return fault.Missing.Errorf("cannot %s %s: this host has neither update-rc.d nor chkconfig", verb, service)
	case verb == Disable:
		return run(ctx, "chkconfig", service, "off")
	}
	return errors.Join(run(ctx, "chkconfig", "--add", service), run(ctx, "chkconfig", service, "on"))
}

func (sysV) Diagnose(ctx context.Context, service string) string {
	r, _ := proc.Command{Argv: []string{filepath.Join(scriptDir, service), "status"}, MergeStderr: true}.Run(ctx)
	return strings.TrimSpace(r.Stdout)
}

func (sysV) List(context.Context) (map[string]bool, error) {
	services := map[string]bool{}
	for _, script := range scripts() {
		services[script] = startsIn(sysVLevels, script)
	}
	return services, nil
}

// openRC is OpenRC, whose links are in /etc/runlevels.
type openRC struct{}

func (openRC) Name() string { return "OpenRC" }

// Runlevels returns the OpenRC runlevels that start a service.
func Runlevels(service string) []string {
	var levels []string
	for _, link := range linksTo("/etc/runlevels/*", "", service) {
		levels = append(levels, filepath.Base(filepath.Dir(link)))
	}
	return levels
}

func (openRC) Status(ctx context.Context, service string) (Status, error) {
	if !isScript(service) {
		return Status{}, nil
	}
	const crashed = 32
	r, err := proc.Command{Argv: []string{"rc-service", service, "status"}}.Run(ctx)
	return Status{Available: true, Running: r.Retcode == 0, Busy: r.Retcode == crashed, Enabled: len(Runlevels(service)) > 0}, err
}

func (s openRC) Do(ctx context.Context, verb Verb, service string, o Options) error {
	switch verb {
	case Enable:
		if len(o.Runlevels) == 0 {
			o.Runlevels = []string{"default"}
		}
		return run(ctx, append([]string{"rc-update", "add", service}, o.Runlevels...)...)
	case Disable:
		if len(o.Runlevels) == 0 {
			o.Runlevels = Runlevels(service)
		}
		if len(o.Runlevels) == 0 {
			return nil
		}
		return run(ctx, append([]string{"rc-update", "delete", service}, o.Runlevels...)...)
	case ForceReload:
		verb = Restart
	case Start:
		// OpenRC takes a crashed service for started, and would do nothing.
		if status, _ := s.Status(ctx, service); status.Busy {
			verb = Restart
		}
	}
	return run(ctx, "rc-service", service, string(verb))
}

func (openRC) Diagnose(ctx context.Context, service string) string {
	r, _ := proc.Command{Argv: []string{"rc-service", service, "status"}, MergeStderr: true}.Run(ctx)
	return strings.TrimSpace(r.Stdout)
}

func (openRC) List(context.Context) (map[string]bool, error) {
	services := map[string]bool{}
	for _, script := range scripts() {
		services[script] = len(Runlevels(script)) > 0
	}
	return services, nil
}
