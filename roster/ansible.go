package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
)

// inventory is an Ansible inventory, whichever way it was written.
type inventory struct {
	role   role.Role
	hosts  map[string]*entry // Each entry's fields are the host's own variables.
	groups map[string]*group
	dirs   []string // Where group_vars and host_vars may be.
	// tolerated are the faults that Ansible only warns of.
	tolerated []error
	// currentDir is where programs start.
	currentDir string
}

type group struct {
	hosts, children []string
	vars            *value.Dict
	priority        int
}

func newInventory(as role.Role, currentDir string) *inventory {
	inv := &inventory{role: as, currentDir: currentDir, hosts: map[string]*entry{}, groups: map[string]*group{}}
	inv.group("all")
	inv.group("ungrouped")
	return inv
}

func (inv *inventory) group(name string) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{vars: value.NewDict(), priority: 1}
	}
	return inv.groups[name]
}

func (inv *inventory) tolerate(err error) { inv.tolerated = append(inv.tolerated, err) }

func (inv *inventory) addChild(parent, child string) {
	inv.group(child)
	inv.group(parent).children = append(inv.group(parent).children, child)
}

// addHost puts a host in a group.
func (inv *inventory) addHost(groupName, id string, at fault.Place) {
	if inv.hosts[id] == nil {
		inv.hosts[id] = &entry{id: id, fields: value.NewDict(), at: at}
	}
	g := inv.group(groupName)
	g.hosts = append(g.hosts, id)
}

// setVars gives variables to the group of that name, or else to the host. So,
// as in Ansible, a group gets those of a host that is named like it.
func (inv *inventory) setVars(name string, vars *value.Dict) error {
	g, isGroup := inv.groups[name]
	if !isGroup {
		inv.hosts[name].fields.(*value.Dict).Update(vars)
		return nil
	}
	g.vars.Update(vars)
	if given, ok := g.vars.Delete("ansible_group_priority"); ok {
		priority, err := strconv.ParseFloat(strings.TrimSpace(value.Str(given)), 32)
		if err != nil {
			return fmt.Errorf("ansible_group_priority of %s: %s is not a number", name, value.Repr(given))
		}
		g.priority = int(priority)
	}
	return nil
}

func (r *Roster) readAnsible(ctx context.Context) ([]entry, error) {
	sources, err := r.sources()
	faults := multierror.Append(nil, err)
	inv := newInventory(r.role, r.currentDir)
	for _, path := range sources {
		if isDir(path) {
			inv.dirs = append(inv.dirs, path)
			faults = multierror.Append(faults, inv.readFolder(ctx, path, 0))
		} else {
			inv.dirs = append(inv.dirs, filepath.Dir(path))
			faults = multierror.Append(faults, inv.readSource(ctx, path))
		}
	}
	if faults.ErrorOrNil() != nil {
		return nil, faults
	}
	// ansible-inventory takes the current folder for the playbook's.
	inv.dirs = append(inv.dirs, cmp.Or(r.currentDir, "."))
	return r.inventoryEntries(inv)
}

// ignoredInFolder has Ansible's defaults.
func ignoredInFolder(name string) bool {
	endings := []string{".pyc", ".pyo", ".swp", ".bak", "~", ".rpm", ".md", ".txt", ".rst", ".orig", ".cfg", ".retry"}
	hasEnding := slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	holdsVars := name == "group_vars" || name == "host_vars" || name == "vars_plugins"
	return name[0] == '.' || hasEnding || holdsVars
}

// maxFolderDepth ends a walk through a link that leads back.
const maxFolderDepth = 32

func nestedTooDeeply(dir string) error {
	return fault.Place{File: dir}.Errorf("folders are nested more than %d deep", maxFolderDepth)
}

func (inv *inventory) readFolder(ctx context.Context, dir string, depth int) error {
	if depth > maxFolderDepth {
		return nestedTooDeeply(dir)
	}
	entries, err := os.ReadDir(dir)
	faults := multierror.Append(nil, err)
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		switch {
		case ignoredInFolder(e.Name()):
		case isDir(path):
			if err := inv.readFolder(ctx, path, depth+1); err != nil {
				return multierror.Append(faults, err)
			}
		default:
			err := inv.readSource(ctx, path)
			if foreign, ok := errors.AsType[notAnInventory](err); ok {
				inv.tolerate(withRemark(foreign.error, "the file is left out"))
			} else {
				faults = multierror.Append(faults, err)
			}
		}
	}
	return faults.ErrorOrNil()
}

// notAnInventory is the fault of a file that has nothing of one. Any other
// fault stops the run, where Ansible would go on with a part of the hosts.
type notAnInventory struct{ error }

func (e notAnInventory) Unwrap() error { return e.error }

func (inv *inventory) readSource(ctx context.Context, path string) error {
	if isProgram(path) {
		data, err := runProgram(ctx, inv.role, inv.currentDir, path, "--list")
		if err != nil {
			return err
		}
		return inv.readListing(ctx, path, data)
	}
	text, err := readFile(path)
	if err != nil {
		return err
	}
	return inv.readText(path, text)
}

// depths gives each group's distance from "all", and refuses a group that contains itself.
func (inv *inventory) depths() (map[string]int, error) {
	depth := map[string]int{}
	for name := range inv.groups {
		depth[name] = 1
	}
	depth["all"] = 0
	names := slices.Sorted(maps.Keys(inv.groups))
	for changed := true; changed; {
		changed = false
		for _, name := range names {
			for _, child := range inv.groups[name].children {
				if depth[child] <= depth[name] {
					depth[child], changed = depth[name]+1, true
				}
				if depth[child] > len(names) {
					return nil, fmt.Errorf("the inventory's groups form a loop at or above %q", child)
				}
			}
		}
	}
	return depth, nil
}

// members returns the groups' names in the order in which their variables apply, and each one's hosts.
func (inv *inventory) members() (names []string, members map[string][]string, err error) {
	depth, err := inv.depths()
	if err != nil {
		return nil, nil, err
	}
	names = slices.SortedFunc(maps.Keys(inv.groups), func(a, b string) int {
		return cmp.Or(depth[a]-depth[b], cmp.Compare(inv.groups[a].priority, inv.groups[b].priority), cmp.Compare(a, b))
	})
	ids, grouped := slices.Sorted(maps.Keys(inv.hosts)), map[string]bool{}
	for name, g := range inv.groups {
		isImplicit := name == "all" || name == "ungrouped"
		for _, id := range g.hosts {
			grouped[id] = grouped[id] || !isImplicit
		}
	}
	inv.groups["ungrouped"].hosts = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return grouped[id] })
	members = map[string][]string{}
	for _, name := range slices.Backward(names) {
		hosts := slices.Clone(inv.groups[name].hosts)
		for _, child := range inv.groups[name].children {
			hosts = append(hosts, members[child]...)
		}
		slices.Sort(hosts)
		members[name] = slices.Compact(hosts)
	}
	members["all"] = ids
	return names, members, nil
}

func (r *Roster) inventoryEntries(inv *inventory) ([]entry, error) {
	names, members, err := inv.members()
	if err != nil {
		return nil, err
	}
	var faults *multierror.Error
	for _, err := range inv.tolerated {
		faults = multierror.Append(faults, r.tolerate(err))
	}
	vars := inv.hostVars(names, members)
	for name, ids := range members {
		r.groups[name] = make([]string, len(ids))
		for i, id := range ids {
			r.groups[name][i] = chrootID(id, vars[id].Dict)
		}
	}
	var entries []entry
	for _, id := range members["all"] {
		e := *inv.hosts[id]
		e.id = chrootID(id, vars[id].Dict)
		e.fields, e.unsupported = nil, vars[id].fault
		if e.unsupported == nil {
			e.fields, err = r.fieldsFromVars(id, vars[id].Dict)
			if err != nil {
				e.unsupported = e.at.Errorf("%s: %w", id, err)
			}
		}
		entries = append(entries, e)
	}
	return entries, faults.ErrorOrNil()
}
