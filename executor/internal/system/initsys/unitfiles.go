package initsys

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// systemd answers from what it read at its last reload, and its NeedDaemonReload misses
// much of what has changed since. This file reads the same things from the disk.

const (
	localUnits   = "/etc/systemd/system"
	runtimeUnits = "/run/systemd/system"
	generated    = "/run/systemd/generator"
)

// unitDirs is systemd's search path, in its order.
var unitDirs = []string{
	localUnits + ".control", runtimeUnits + ".control", "/run/systemd/transient", generated + ".early",
	localUnits, localUnits + ".attached", runtimeUnits, runtimeUnits + ".attached", generated,
	"/usr/local/lib/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system", generated + ".late",
}

// template returns a@.service for a@b.service, and any other name as it is.
func template(unit string) string {
	if prefix, _, isInstance := strings.Cut(unit, "@"); isInstance {
		return prefix + "@" + filepath.Ext(unit)
	}
	return unit
}

// unitFile returns the file or link that systemd would take a unit from, or "".
func unitFile(unit string) string {
	for _, name := range slices.Compact([]string{unit, template(unit)}) {
		for _, dir := range unitDirs {
			if path := filepath.Join(dir, name); exists(path) {
				return path
			}
		}
	}
	return ""
}

// hasUnitFile leaves out the units that are made from init scripts.
func hasUnitFile(unit string) bool {
	path := unitFile(unit)
	return path != "" && filepath.Dir(path) != generated+".late"
}

// Unalias returns the unit behind an alias, and any other name as it is.
func Unalias(service string) string {
	const maxLinks = 8
	for range maxLinks {
		unit := UnitName(service)
		link := unitFile(unit)
		target, err := os.Readlink(link)
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
		// A link that leads out of the search path is the unit's own file.
		if err != nil || !slices.Contains(unitDirs, filepath.Dir(target)) {
			break
		}
		behind := filepath.Base(target)
		if _, instance, isInstance := strings.Cut(unit, "@"); isInstance && strings.Contains(behind, "@.") {
			behind = behind[:strings.Index(behind, "@.")+1] + instance
		}
		if behind == unit || filepath.Ext(behind) != filepath.Ext(unit) {
			break
		}
		service = strings.TrimSuffix(behind, ".service")
	}
	return service
}

// dropInNames returns the names under which a unit has folders of drop-ins:
// a-b@c.service has those of a-b@.service and a-.service too.
func dropInNames(unit string) []string {
	names := slices.Compact([]string{unit, template(unit)})
	prefix, _, _ := strings.Cut(strings.TrimSuffix(unit, filepath.Ext(unit)), "@")
	for i := len(prefix) - 2; i > 0; i-- {
		if prefix[i] == '-' {
			names = append(names, prefix[:i+1]+filepath.Ext(unit))
		}
	}
	return names
}

// dropIns returns the drop-ins of a unit, given its name and then its aliases. Of several with one name, the first counts.
func dropIns(units []string) []string {
	var groups [][]string
	for _, unit := range units {
		groups = append(groups, dropInNames(unit))
	}
	groups = append(groups, []string{strings.TrimPrefix(filepath.Ext(units[0]), ".")})
	var paths []string
	seen := map[string]bool{}
	for _, names := range groups {
		for _, dir := range unitDirs {
			for _, name := range names {
				entries, _ := os.ReadDir(filepath.Join(dir, name+".d")) // Most do not exist.
				for _, e := range entries {
					if filepath.Ext(e.Name()) == ".conf" && e.Name()[0] != '.' && !seen[e.Name()] {
						seen[e.Name()] = true
						paths = append(paths, filepath.Join(dir, name+".d", e.Name()))
					}
				}
			}
		}
	}
	return paths
}

// isListed reports whether a drop-in is in systemd's DropInPaths, where it may be quoted, or its folder's links resolved.
func isListed(path, list string) bool {
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // It has just been read.
	unquoted := strings.NewReplacer(`\`, "").Replace
	return slices.ContainsFunc([]string{path, filepath.Join(dir, filepath.Base(path))}, func(spelling string) bool {
		return strings.Contains(unquoted(list), unquoted(strings.TrimPrefix(spelling, "/usr")))
	})
}

func isSameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// touchedSinceReload reports whether a file was put in place after systemd last ran its generators.
// systemd goes by the time of modification, which a package or a rename may leave in the past.
func touchedSinceReload(paths []string) bool {
	reload, err := os.Stat(generated)
	return err == nil && slices.ContainsFunc(paths, func(path string) bool {
		var info unix.Stat_t
		return unix.Stat(path, &info) == nil && time.Unix(info.Ctim.Unix()).After(reload.ModTime())
	})
}

// DeclaresConflicts reports whether starting a service may stop others. systemd tells those only once it has loaded the unit.
func DeclaresConflicts(service string) bool {
	unit := UnitName(service)
	return slices.ContainsFunc(append(dropIns([]string{unit}), unitFile(unit)), func(path string) bool {
		text, _ := os.ReadFile(path) // Without it, there is nothing to start.
		return strings.Contains(string(text), "Conflicts")
	})
}

// IsWantedAtBoot reports whether a service has the link that enabling it most often makes.
func IsWantedAtBoot(service string) bool {
	return exists(filepath.Join(localUnits, "multi-user.target.wants", UnitName(service)))
}

// isLinked reports whether there is a link to a unit of the kind that enabling it makes.
func isLinked(unit string) bool {
	for _, dir := range []string{localUnits, runtimeUnits} {
		entries, _ := os.ReadDir(dir) // A host may have neither.
		for _, e := range entries {
			path := filepath.Join(dir, e.Name())
			if slices.Contains([]string{".wants", ".requires", ".upholds"}, filepath.Ext(path)) {
				path = filepath.Join(path, unit)
			} else if e.Type() != os.ModeSymlink || e.Name() == unit {
				continue
			}
			if target, err := os.Readlink(path); err == nil && slices.Contains([]string{filepath.Base(target), filepath.Base(path)}, unit) {
				return true
			}
		}
	}
	return false
}
