// Package place puts files and folders on the host with an owner and a mode, and
// says how they differ from what is wanted, in the terms of Salt's changes.
// It writes where its caller says, keeps notes in the work folder, looks up accounts, fetches sources
// through the file client, and runs gpg to check their signatures.
package place

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/account"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// Perms is the owner and mode that something should have. What is not set is
// left alone, so the zero Perms asks for nothing.
type Perms struct {
	User, Group string // As the user wrote them. UID and GID count only when these are set.
	UID, GID    int
	Mode        bind.Optional[bind.Mode]
}

// accounts remembers the look-ups made since the host last changed.
type accounts struct {
	users  map[string]account.User
	groups map[string]account.Group
}

func accountsOf(h *host.Host) *accounts {
	a := host.Cached[accounts](h)
	if a.users == nil {
		*a = accounts{map[string]account.User{}, map[string]account.Group{}}
	}
	return a
}

func cachedLookup[T any](known map[string]T, key string, find func(string) (T, error)) (T, error) {
	if found, ok := known[key]; ok {
		return found, nil
	}
	found, err := find(key)
	if err == nil {
		known[key] = found
	}
	return found, err
}

// User is account.LookupUser, remembered until the host changes.
func User(h *host.Host, key string) (account.User, error) {
	return cachedLookup(accountsOf(h).users, key, account.LookupUser)
}

// Group is account.LookupGroup, remembered until the host changes.
func Group(h *host.Host, key string) (account.Group, error) {
	return cachedLookup(accountsOf(h).groups, key, account.LookupGroup)
}

// Resolve looks up a user and a group, either of which may be empty. A number
// needs no entry. One that is not there is a fault.Missing.
func Resolve(h *host.Host, user, group string) (Perms, error) {
	p := Perms{User: user, Group: group}
	var userErr, groupErr error
	if id, ok := number(user); ok {
		p.UID = id
	} else if user != "" {
		var u account.User
		u, userErr = User(h, user)
		if userErr != nil && !errors.Is(userErr, fault.Missing) {
			return p, userErr
		}
		p.UID = u.UID
	}
	if id, ok := number(group); ok {
		p.GID = id
	} else if group != "" {
		var g account.Group
		g, groupErr = Group(h, group)
		if groupErr != nil && !errors.Is(groupErr, fault.Missing) {
			return p, groupErr
		}
		p.GID = g.GID
	}
	if userErr != nil && groupErr != nil {
		return p, fault.Missing.Errorf("%w %w", userErr, groupErr)
	} else if userErr != nil {
		return p, userErr
	}
	return p, groupErr
}

func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 32)
	return int(n), err == nil
}

// OwnedBy returns the Perms for a user and the user's primary group.
func OwnedBy(u account.User) Perms {
	return Perms{User: u.Name, UID: u.UID, Group: strconv.Itoa(u.GID), GID: u.GID}
}

// Of returns the owner and mode that a file has.
func Of(info fs.FileInfo) Perms {
	uid, gid := IDs(info)
	return Perms{User: strconv.Itoa(uid), Group: strconv.Itoa(gid), UID: uid, GID: gid, Mode: bind.Some(bind.ModeOf(info.Mode()))}
}

// IDs returns the owner and group of a file.
func IDs(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}

// WithMode returns p with a mode.
func (p Perms) WithMode(mode bind.Mode) Perms { return p.With(bind.Some(mode)) }

// With returns p with a mode that may be unset.
func (p Perms) With(mode bind.Optional[bind.Mode]) Perms {
	p.Mode = mode
	return p
}

// Over returns p with what it leaves unset taken from base.
func (p Perms) Over(base Perms) Perms {
	if p.User == "" {
		p.User, p.UID = base.User, base.UID
	}
	if p.Group == "" {
		p.Group, p.GID = base.Group, base.GID
	}
	if !p.Mode.Set {
		p.Mode = base.Mode
	}
	return p
}

func (p Perms) hasOwner() bool { return p.User != "" || p.Group != "" }

// chownArgs has -1 for what stays.
func (p Perms) chownArgs() (uid, gid int) {
	p = p.Over(Perms{UID: -1, GID: -1})
	return p.UID, p.GID
}

// Changes returns Salt's user, group and mode entries for what differs in a
// file, or nil. A symlink has no mode of its own.
func (p Perms) Changes(info fs.FileInfo) *value.Dict {
	if info.Mode()&fs.ModeSymlink != 0 {
		p.Mode.Set = false
	}
	uid, gid := IDs(info)
	return p.ChangesFrom(uid, gid, bind.ModeOf(info.Mode()))
}

// ChangesFrom is Changes for a file that has this owner and mode.
func (p Perms) ChangesFrom(uid, gid int, mode bind.Mode) *value.Dict {
	var pairs []value.Value
	if p.User != "" && p.UID != uid {
		pairs = append(pairs, "user", AsWritten(p.User))
	}
	if p.Group != "" && p.GID != gid {
		pairs = append(pairs, "group", AsWritten(p.Group))
	}
	if p.Mode.Set && p.Mode.Value != mode {
		pairs = append(pairs, "mode", p.Mode.Value.String())
	}
	if pairs == nil {
		return nil
	}
	return value.DictOf(pairs...)
}

// AsWritten gives a user or group as a number if it is one, and None if it is empty.
func AsWritten(name string) value.Value {
	if n, err := strconv.ParseUint(name, 10, 32); err == nil {
		return int64(n)
	} else if name == "" {
		return nil
	}
	return name
}

// FS is where owners and modes are changed. An *os.Root is one, and keeps a
// recursive change inside its folder whatever is done to the tree meanwhile.
type FS interface {
	Lstat(name string) (fs.FileInfo, error)
	Lchown(name string, uid, gid int) error
	Chmod(name string, mode fs.FileMode) error
}

type osFS struct{}

func (osFS) Lstat(name string) (fs.FileInfo, error)    { return os.Lstat(name) }
func (osFS) Lchown(name string, uid, gid int) error    { return os.Lchown(name, uid, gid) }
func (osFS) Chmod(name string, mode fs.FileMode) error { return os.Chmod(name, mode) }

// Apply gives path the owner and mode. A symlink is not followed.
func (p Perms) Apply(path string) error { return p.ApplyIn(osFS{}, path) }

// ApplyIn is Apply within fsys.
func (p Perms) ApplyIn(fsys FS, path string) error {
	if !p.hasOwner() && !p.Mode.Set {
		return nil
	}
	info, err := fsys.Lstat(path)
	if err != nil {
		return err
	}
	changes := p.Changes(info)
	if changes == nil {
		return nil
	}
	if changes.Has("user") || changes.Has("group") {
		uid, gid := p.chownArgs()
		if err := fsys.Lchown(path, uid, gid); err != nil {
			return ownerError(path, err)
		}
	}
	// A new owner clears the set-ID bits, so even a mode that stays is set again.
	if info.Mode()&fs.ModeSymlink == 0 {
		if err := fsys.Chmod(path, p.Mode.Or(bind.ModeOf(info.Mode())).FileMode()); err != nil {
			return err
		}
	}
	if info, err = fsys.Lstat(path); err != nil {
		return err
	}
	return p.verify(path, info)
}

// verify catches the file systems that accept a change and do not make it.
func (p Perms) verify(path string, info fs.FileInfo) error {
	for key, wanted := range p.Changes(info).All() {
		return fmt.Errorf("Failed to change %s of %s to %s", key, path, value.Str(wanted))
	}
	return nil
}

func ownerError(path string, err error) error {
	var failed *fs.PathError
	if errors.As(err, &failed) {
		err = failed.Err
	}
	return fmt.Errorf("Failed to change the owner of %s: %w", path, err)
}
