package acl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

const asDesired = "Permissions are in the desired state"

// scope is the entries of one type, in a file or a tree.
type scope struct {
	Path    bind.Path `arg:"name,required"`     // The file or folder.
	Kind    kind      `arg:"acl_type,required"` // user, group, mask or other, perhaps after `default:`.
	Recurse bool      `arg:"recurse"`           // Also all that is in the folder, but for symlinks.
}

// read lists the files that can have such entries. Users and groups come as numbers, because one may have several names.
func (s scope) read(ctx context.Context) ([]listing, error) {
	if _, err := os.Stat(string(s.Path)); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Missing.Errorf("%s does not exist", s.Path)
	}
	all, err := getfacl(ctx, []string{string(s.Path)}, append(proc.Flag(s.Recurse, "-R"), "--numeric")...)
	return slices.DeleteFunc(all, func(l listing) bool { return s.Kind.isDefault && !l.isDir() }), err
}

func (l listing) isDir() bool { return place.IsDir(l.header.StringAt("file")) }

// id returns the number of a user or a group, which needs no account if it is given as one.
func (s scope) id(h *host.Host, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if s.Kind.tag == "mask" || s.Kind.tag == "other" {
		return "", fmt.Errorf("an entry of the type %s has no name", s.Kind.tag)
	}
	if number, err := strconv.ParseUint(name, 10, 32); err == nil {
		return strconv.FormatUint(number, 10), nil
	}
	if s.Kind.tag == "user" {
		user, err := place.User(h, name)
		return strconv.Itoa(user.UID), err
	}
	group, err := place.Group(h, name)
	return strconv.Itoa(group.GID), err
}

func (s scope) describe(names []string, perms string) *value.Dict {
	return value.DictOf("acl_name", strings.Join(names, ", "), "acl_type", s.Kind.given, "perms", perms)
}

// grants reports whether the file has an entry with just these permissions, none of which the mask takes away.
func (l listing) grants(k kind, id string, wanted perms) bool {
	if wanted&search != 0 {
		wanted &^= search
		if l.isDir() || slices.ContainsFunc(l.entries, func(e entry) bool { return e.granted&execute != 0 }) {
			wanted |= execute
		}
	}
	e := l.find(k, id)
	return e != nil && e.granted == wanted && e.effective == wanted
}

type grant struct {
	Perms string `arg:"perms"` // Of r, w, x and X, or an octal digit.
	Force bool   `arg:"force"` // If an entry has to be set, first remove all others.
}

func (s scope) planGrant(ctx context.Context, h *host.Host, names []string, g grant) (state.Plan, error) {
	wanted, err := parsePerms(g.Perms)
	if err != nil {
		return state.Plan{}, err
	}
	all, err := s.read(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	if len(all) == 0 {
		return state.Plan{}, fmt.Errorf("%s is not a folder, so it cannot have default entries", s.Path)
	}
	var specs []string
	var old *entry
	done := true
	for _, name := range names {
		id, err := s.id(h, name)
		if err != nil {
			return state.Plan{}, err
		}
		specs = append(specs, s.Kind.key(id)+":"+wanted.String())
		if done && slices.ContainsFunc(all, func(l listing) bool { return !l.grants(s.Kind, id, wanted) }) {
			done, old = false, all[0].find(s.Kind, id)
		}
	}
	if done {
		return state.Unchanged(asDesired)
	}
	who, changes := strings.Join(names, ", "), value.DictOf("new", s.describe(names, g.Perms))
	would, did := "New permissions will be applied for "+who+": "+g.Perms, "Applied new permissions for "+who
	if old != nil {
		changes.Set("old", s.describe(names, old.effective.String()))
		would = "Updated permissions will be applied for " + who + ": " + old.effective.String() + " -> " + g.Perms
		did = "Updated permissions for " + who
	}
	return state.Do(state.Action(changes, would, did, func(ctx context.Context) error {
		return setfacl(ctx, []string{string(s.Path)}, s.Recurse, append(proc.Flag(g.Force, "-b"), "-m", strings.Join(specs, ","))...)
	}))
}

func (s scope) planRemoval(ctx context.Context, h *host.Host, names []string) (state.Plan, error) {
	all, err := s.read(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	var keys, removed []string
	var old *entry
	for _, name := range names {
		id, err := s.id(h, name)
		if errors.Is(err, fault.Missing) {
			// No entry can be told to be that of an account which is gone.
			continue
		}
		if err != nil {
			return state.Plan{}, err
		}
		at := slices.IndexFunc(all, func(l listing) bool { return l.find(s.Kind, id) != nil })
		if at < 0 {
			continue
		}
		if id == "" && s.Kind.tag != "mask" {
			return state.Plan{}, fmt.Errorf("the entry %s: cannot be removed; acl_name names a user or a group", s.Kind.key(""))
		}
		keys, removed, old = append(keys, s.Kind.key(id)), append(removed, name), all[at].find(s.Kind, id)
	}
	if old == nil {
		return state.Unchanged(asDesired)
	}
	changes := value.DictOf("old", s.describe(removed, old.effective.String()))
	return state.Do(state.Action(changes, "Removing permissions", "Removing permissions", func(ctx context.Context) error {
		return setfacl(ctx, []string{string(s.Path)}, s.Recurse, "-x", strings.Join(keys, ","))
	}))
}

// present makes sure that a file's access control list has an entry, and that the mask does not limit it.
//
//	/var/log/syslog:
//	  acl.present:
//	    - acl_type: user
//	    - acl_name: mtail
//	    - perms: r
//
// Unlike Salt, it does not take the entry of the file's owner or group for a named entry, and it reports the old permissions as getfacl prints them.
type present struct {
	scope
	Name string `arg:"acl_name"` // The user or the group. By default the file's own.
	grant
}

func (s present) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	return s.planGrant(ctx, h, []string{s.Name}, s.grant)
}

// listPresent is acl.present for several users or groups. The entries of others stay.
//
//	/srv/share:
//	  acl.list_present:
//	    - acl_type: group
//	    - acl_names: [staff, adm]
//	    - perms: rwx
//
// Unlike Salt, with recurse it looks at every file, and it reports permissions as letters.
type listPresent struct {
	scope
	Names []string `arg:"acl_names"` // The users or the groups.
	grant
}

func (s listPresent) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	return s.planGrant(ctx, h, s.Names, s.grant)
}

// absent makes sure that a file's access control list does not have an entry.
//
//	/var/log/syslog:
//	  acl.absent:
//	    - acl_type: user
//	    - acl_name: mtail
//
// Unlike Salt, it reports what it removes as changes, and fails if setfacl does.
type absent struct {
	scope
	Name string     `arg:"acl_name"` // The user or the group.
	_    bind.Inert `arg:"perms"`
}

func (s absent) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	return s.planRemoval(ctx, h, []string{s.Name})
}

// listAbsent is acl.absent for several users or groups.
//
//	/srv/share:
//	  acl.list_absent:
//	    - acl_type: group
//	    - acl_names: [staff, adm]
//
// Unlike Salt, with recurse it looks at every file. It reports what it removes as changes, and fails if setfacl does.
type listAbsent struct {
	scope
	Names []string   `arg:"acl_names"` // The users or the groups.
	_     bind.Inert `arg:"perms"`
}

func (s listAbsent) Plan(ctx context.Context, h *host.Host) (state.Plan, error) {
	return s.planRemoval(ctx, h, s.Names)
}
