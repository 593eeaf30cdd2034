package initsys

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/system/proc"
)

// Systemd is systemd.
type Systemd struct{ offline bool }

var unitTypes = []string{".service", ".socket", ".device", ".mount", ".automount", ".swap", ".target", ".path", ".timer", ".slice", ".scope"}

// UnitName adds .service to a name without a type.
func UnitName(service string) string {
	if slices.Contains(unitTypes, filepath.Ext(service)) {
		return service
	}
	return service + ".service"
}

// Name implements System.
func (Systemd) Name() string { return "systemd" }

// Show returns the properties of a unit as name and value, or only the named ones.
func (Systemd) Show(ctx context.Context, service string, names ...string) ([][2]string, error) {
	argv := []string{"systemctl", "show"}
	if len(names) > 0 {
		argv = append(argv, "--property="+strings.Join(names, ","))
	}
	out, err := proc.Output(ctx, append(argv, "--", UnitName(service))...)
	var properties [][2]string
	for line := range strings.SplitSeq(out, "\n") {
		if name, text, ok := strings.Cut(line, "="); ok {
			properties = append(properties, [2]string{name, text})
		}
	}
	return properties, err
}

// Status implements System. While the disk agrees with systemd, that takes one call of systemctl.
func (s Systemd) Status(ctx context.Context, service string) (Status, error) {
	unit := UnitName(service)
	if !s.loads(unit) {
		return fileStatus(ctx, unit)
	}
	all, err := show(ctx, []string{unit})
	if err != nil {
		return Status{}, err
	}
	return statusOf(ctx, service, all[0])
}

// loads reports whether systemd can be asked about the unit, and not only about its file.
func (s Systemd) loads(unit string) bool { return !s.offline && !strings.Contains(unit, "@.") }

// properties are a unit's, by name.
type properties map[string]string

// isTied leaves out the ties that every service has.
func (p properties) isTied() bool {
	others := strings.Fields(strings.Join([]string{p["Requires"], p["Requisite"], p["BindsTo"], p["PartOf"], p["Conflicts"], p["ConflictedBy"]}, " "))
	return slices.ContainsFunc(others, func(unit string) bool {
		return !slices.Contains([]string{"sysinit.target", "shutdown.target", "-.mount"}, unit) && filepath.Ext(unit) != ".slice"
	})
}

// show returns what statusOf needs to know of each unit, in their order.
func show(ctx context.Context, units []string) ([]properties, error) {
	const names = "Id,Names,LoadState,ActiveState,UnitFileState,NeedDaemonReload,FragmentPath,DropInPaths,SourcePath," +
		"NRestarts,InvocationID,SubState,Requires,Requisite,BindsTo,PartOf,Conflicts,ConflictedBy"
	out, err := proc.Output(ctx, append([]string{"systemctl", "show", "--property=" + names, "--"}, units...)...)
	var all []properties
	for block := range strings.SplitSeq(out, "\n\n") {
		p := properties{}
		for line := range strings.SplitSeq(block, "\n") {
			name, text, _ := strings.Cut(line, "=")
			p[name] = text
		}
		all = append(all, p)
	}
	return all, err
}

func statusOf(ctx context.Context, service string, p properties) (Status, error) {
	unit := UnitName(service)
	status := Status{
		Running:  slices.Contains([]string{"active", "reloading", "refreshing"}, p["ActiveState"]),
		Busy:     p["ActiveState"] == "activating",
		Starting: p["ActiveState"] == "activating" && !strings.HasPrefix(p["SubState"], "auto-restart"),
		Failed:   p["ActiveState"] == "failed", Tied: p.isTied(),
		Restarts: p["NRestarts"], Invocation: p["InvocationID"],
	}
	status.Stale, status.MaybeStale = compareWithDisk(unit, p)
	if status.Stale && p["Id"] != unit && isRegular(unitFile(unit)) {
		status.Running, status.Busy = false, false // What runs is the unit that this name was an alias of.
	}
	script, unknown := strings.TrimSuffix(service, ".service"), p["LoadState"] == "not-found"
	status.Available = !unknown || status.Running
	switch {
	case !hasUnitFile(unit) && isScript(script):
		status.Available, status.Stale, status.Enabled = true, status.Stale || unknown, startsIn(systemdLevels, script)
	case !hasUnitFile(unit) && strings.Contains(p["SourcePath"], "/init.d/"):
		// The script is gone, or has a name that systemd has changed.
		status.Available = status.Running || exists(p["SourcePath"])
		status.Enabled = startsIn(systemdLevels, filepath.Base(p["SourcePath"]))
	case strings.Contains(unit, "@"), status.Stale, !unknown && isLinked(unit) != strings.HasPrefix(p["UnitFileState"], "enabled"):
		// UnitFileState is remembered from the last reload, and old versions give the template's.
		fromFile, err := fileStatus(ctx, unit)
		status.Enabled, status.Fixed, status.UntilReboot = fromFile.Enabled, fromFile.Fixed, fromFile.UntilReboot
		if status.Stale {
			status.Available = fromFile.Available || status.Running
		}
		return status, err
	default:
		status.readFileState(unit, p["UnitFileState"])
	}
	return status, nil
}

// compareWithDisk returns Status.Stale and Status.MaybeStale for a unit with these properties.
func compareWithDisk(unit string, p properties) (stale, maybeStale bool) {
	file := unitFile(unit)
	loadedAnotherFile := file != "" && p["FragmentPath"] != "" && !isSameFile(file, p["FragmentPath"])
	switch {
	case p["NeedDaemonReload"] == "yes", file != "" && p["LoadState"] == "not-found":
		return true, false
	case loadedAnotherFile && (p["Id"] == unit || isRegular(file)):
		return true, false
	case p["LoadState"] != "loaded":
		// A unit that systemd refused may have been mended by a drop-in.
		return false, file != ""
	}
	paths := dropIns(append([]string{p["Id"]}, strings.Fields(p["Names"])...))
	stale = slices.ContainsFunc(paths, func(path string) bool { return exists(path) && !isListed(path, p["DropInPaths"]) })
	return stale, touchedSinceReload(append(paths, file))
}

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

func fileStatus(ctx context.Context, unit string) (Status, error) {
	r, err := proc.Command{Argv: []string{"systemctl", "is-enabled", "--", unit}}.Run(ctx)
	status := Status{Available: unitFile(unit) != ""}
	word := strings.TrimSpace(r.Stdout)
	if word == "enabled-runtime" && !isLinked(unit) && exists(filepath.Join(generated+".late", unit)) {
		word = "disabled" // The links were made for an init script of that name, and go at the next reload.
	}
	status.readFileState(unit, word)
	return status, err
}

func (s *Status) readFileState(unit, word string) {
	switch word {
	case "enabled":
		s.Enabled = true
	case "enabled-runtime":
		// A generator makes its links again at every boot.
		s.Enabled, s.UntilReboot = true, isLinked(unit)
	case "static", "indirect", "generated", "transient":
		s.Enabled, s.Fixed = true, word
	}
}

// Check refuses a verb that needs a running systemd where there is none.
func (s Systemd) Check(verb Verb, service string) error {
	if s.offline && verb != Enable && verb != Disable {
		return fmt.Errorf("cannot %s %s: it is a systemd unit, and systemd is not running", verb, service)
	}
	return nil
}

// Do implements System.
func (s Systemd) Do(ctx context.Context, verb Verb, service string, o Options) error {
	if err := s.Check(verb, service); err != nil {
		return err
	}
	argv := []string{"systemctl", "--no-ask-password", string(verb)}
	if o.NoBlock {
		argv = append(argv, "--no-block")
	}
	if o.NoReload {
		argv = append(argv, "--no-reload")
	}
	return run(ctx, append(argv, "--", UnitName(service))...)
}

// DaemonReload has systemd read its unit files again.
func (Systemd) DaemonReload(ctx context.Context) error {
	return run(ctx, "systemctl", "--no-ask-password", "daemon-reload")
}

// Remembers reports whether systemd has the unit in its memory. One that it has not, it reads when it needs it.
func (Systemd) Remembers(ctx context.Context, service string) (bool, error) {
	units, err := listUnits(ctx, "list-units", "--all", "--plain", "--", UnitName(service))
	return len(units) > 0 || !isPlainName(service), err
}

// Masked reports whether a unit is masked: for good or, with runtime, until the next boot.
func (Systemd) Masked(service string, runtime bool) bool {
	dir := localUnits
	if runtime {
		dir = runtimeUnits
	}
	target, _ := os.Readlink(filepath.Join(dir, UnitName(service))) // What is no link is no mask.
	return target == "/dev/null"
}

// SetMasked masks or unmasks a unit.
func (s Systemd) SetMasked(ctx context.Context, service string, runtime, masked bool) error {
	if s.Masked(service, runtime) == masked {
		return nil
	}
	verb := "unmask"
	if masked {
		verb = "mask"
	}
	argv := []string{"systemctl", "--no-ask-password", verb}
	if runtime {
		argv = append(argv, "--runtime")
	}
	if err := run(ctx, append(argv, "--", UnitName(service))...); err != nil || s.Masked(service, runtime) == masked {
		return err
	}
	return fmt.Errorf("Failed to %s service %s", verb, service)
}

// Diagnose implements System with the unit's state and the end of its log.
func (Systemd) Diagnose(ctx context.Context, service string) string {
	r, _ := proc.Command{Argv: []string{"systemctl", "status", "--no-pager", "--full", "--lines=15", "--", UnitName(service)}}.Run(ctx)
	return strings.TrimSpace(r.Stdout)
}

// List implements System. Units that are not services keep their type.
func (Systemd) List(ctx context.Context) (map[string]bool, error) {
	out, err := proc.Output(ctx, "systemctl", "list-unit-files", "--full", "--no-legend", "--no-pager")
	services := map[string]bool{}
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) > 1 && !groupsProcesses(words[0]) {
			services[strings.TrimSuffix(words[0], ".service")] = words[1] == "enabled"
		}
	}
	for _, script := range scripts() {
		if !hasUnitFile(UnitName(script)) {
			services[script] = startsIn(systemdLevels, script)
		}
	}
	return services, err
}

// InState returns the units that have a unit file state such as "static", sorted.
func (Systemd) InState(ctx context.Context, state string) ([]string, error) {
	return listUnits(ctx, "list-unit-files", "--state="+state)
}

// Running returns the units that have a process running, sorted.
func (Systemd) Running(ctx context.Context) ([]string, error) {
	return listUnits(ctx, "list-units", "--state=running", "--plain")
}

// groupsProcesses reports whether a unit is of a type that Salt does not list.
func groupsProcesses(unit string) bool {
	return strings.HasSuffix(unit, ".scope") || strings.HasSuffix(unit, ".slice")
}

func listUnits(ctx context.Context, args ...string) ([]string, error) {
	out, err := proc.Output(ctx, append([]string{"systemctl", "--full", "--no-legend", "--no-pager"}, args...)...)
	var units []string
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) > 0 && !groupsProcesses(words[0]) {
			units = append(units, strings.TrimSuffix(words[0], ".service"))
		}
	}
	slices.Sort(units)
	return units, err
}
