package packager

import (
	"maps"
	"slices"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

// Status is how much of a package is on the host.
type Status int

// Only dpkg knows states other than Installed.
const (
	Installed   Status = iota
	Broken             // Unpacked or half configured.
	ConfigFiles        // Removed, but not purged.
)

// Package is one entry of the host's package database.
type Package struct {
	// Name carries the architecture if that is foreign, as in libc6:i386 or glibc.i686.
	Name, Version, Arch string
	Status              Status
	// Selection is what dpkg was told to do with it: install, hold, deinstall or purge.
	Selection string
	Provides  []string
	record    string
}

// Inventory is the host's package database, by name. Several versions of one
// name, as kernels have under rpm, are in ascending order.
type Inventory map[string][]Package

func (inv Inventory) add(p Package) { inv[p.Name] = append(inv[p.Name], p) }

// Names returns the names that match a glob, sorted.
func (inv Inventory) Names(glob string) []string {
	if !fnmatch.HasMagic(glob) {
		return proc.Flag(len(inv[glob]) > 0, glob)
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(inv)), func(name string) bool { return glob != "*" && !fnmatch.Match(glob, name) })
}

// Among returns the packages whose names other has.
func (inv Inventory) Among(other Inventory) Inventory {
	part := Inventory{}
	for name := range other {
		part[name] = inv[name]
	}
	return part
}

// VersionsIn returns the versions of a package that are in one of the given states.
func (inv Inventory) VersionsIn(name string, states ...Status) []string {
	var versions []string
	for _, p := range inv[name] {
		if slices.Contains(states, p.Status) {
			versions = append(versions, p.Version)
		}
	}
	return versions
}

// Versions returns the installed versions of a package.
func (inv Inventory) Versions(name string) []string { return inv.VersionsIn(name, Installed) }

// Version is Versions as Salt writes them: joined by commas.
func (inv Inventory) Version(name string) string { return strings.Join(inv.Versions(name), ",") }

// Providers returns the installed packages that provide a virtual one.
func (inv Inventory) Providers(virtual string) []string {
	var names []string
	for name, packages := range inv {
		if slices.ContainsFunc(packages, func(p Package) bool { return p.Status == Installed && slices.Contains(p.Provides, virtual) }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Changes returns {name: {old, new}} for the packages in the given states that differ in after.
func (inv Inventory) Changes(after Inventory, states ...Status) *value.Dict {
	both := Inventory{}
	maps.Copy(both, inv)
	maps.Copy(both, after)
	changes := value.NewDict()
	for _, name := range both.Names("*") {
		if old, now := inv.VersionsIn(name, states...), after.VersionsIn(name, states...); !slices.Equal(old, now) {
			changes.Set(name, Change(strings.Join(old, ","), strings.Join(now, ",")))
		}
	}
	return changes
}

// Change is one entry of Salt's changes.
func Change(old, now string) *value.Dict { return value.DictOf("old", old, "new", now) }

// bareNames drops the versions from a list of capabilities such as "sh=5.2" or "mta (= 1)".
func bareNames(capabilities []string) []string {
	var names []string
	for _, c := range capabilities {
		c = strings.TrimSpace(c)
		if i := strings.IndexAny(c, " =<>"); i >= 0 {
			c = c[:i]
		}
		if c != "" {
			names = append(names, c)
		}
	}
	return names
}
