// Package account looks up users and groups. It reads /etc/passwd and /etc/group and, since a
// static Go program has no NSS, asks getent and id for what those lack. It changes nothing, and
// reads the files for each question: any state may add a user.
//
// A program that hangs or dies has given no answer. That is an error, and never a fault.Missing:
// the user may well exist.
package account

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/base/fault"
)

// User is a line of the passwd database.
type User struct {
	Name, Password     string
	UID, GID           int
	Gecos, Home, Shell string
}

// Group is a line of the group database.
type Group struct {
	Name, Password string
	GID            int
	Members        []string
}

func userOf(r []string) User {
	return User{Name: r[0], Password: r[1], UID: number(r[2]), GID: number(r[3]), Gecos: r[4], Home: r[5], Shell: r[6]}
}

func groupOf(r []string) Group {
	members := strings.FieldsFunc(r[3], func(c rune) bool { return c == ',' })
	return Group{Name: r[0], Password: r[1], GID: number(r[2]), Members: members}
}

// FindUser finds a user by name or number. It is no error that there is none.
func FindUser(key string) (u User, found bool, err error) {
	r, err := passwd.find(key)
	if r == nil {
		return User{}, false, err
	}
	return userOf(r), true, nil
}

// FindGroup finds a group by name or number. It is no error that there is none.
func FindGroup(key string) (g Group, found bool, err error) {
	r, err := group.find(key)
	if r == nil {
		return Group{}, false, err
	}
	return groupOf(r), true, nil
}

// LookupUser is FindUser for a user who must exist. One who does not is a fault.Missing.
func LookupUser(key string) (User, error) {
	u, found, err := FindUser(key)
	if err == nil && !found {
		return u, fault.Missing.Errorf("User %s is not available", key)
	}
	return u, err
}

// LookupGroup is FindGroup for a group that must exist. One that does not is a fault.Missing.
func LookupGroup(key string) (Group, error) {
	g, found, err := FindGroup(key)
	if err == nil && !found {
		return g, fault.Missing.Errorf("Group %s is not available", key)
	}
	return g, err
}

// Current returns the user that the executor runs as, even one without an entry.
func Current() (User, error) {
	uid := strconv.Itoa(os.Geteuid())
	u, found, err := FindUser(uid)
	if found || err != nil {
		return u, err
	}
	return User{Name: uid, UID: os.Geteuid(), GID: os.Getegid(), Home: os.Getenv("HOME")}, nil
}

// Users returns every user that can be listed.
func Users() ([]User, error) {
	records, err := passwd.all()
	var users []User
	for _, r := range records {
		users = append(users, userOf(r))
	}
	return users, err
}

// Groups returns every group that can be listed.
func Groups() ([]Group, error) {
	records, err := group.all()
	var groups []Group
	for _, r := range records {
		groups = append(groups, groupOf(r))
	}
	return groups, err
}

// A GroupList is Groups for many questions. It sees changes of /etc/group, but not those of a directory.
type GroupList struct {
	file   *table
	groups []Group
}

// All returns every group that can be listed.
func (l *GroupList) All() ([]Group, error) {
	if file := group.local(); file != l.file {
		groups, err := Groups()
		if err != nil {
			return nil, err
		}
		l.file, l.groups = file, groups
	}
	return l.groups, nil
}

// UserName returns the name for a number, or the number when it has none.
func UserName(uid int) (string, error) { return passwd.nameOf(uid) }

// GroupName returns the name for a number, or the number when it has none.
func GroupName(gid int) (string, error) { return group.nameOf(gid) }

// GIDs returns the user's primary group and then the others.
func (u User) GIDs() ([]int, error) {
	others, err := group.gidsOf(u.Name)
	if err != nil {
		return nil, err
	}
	gids := []int{u.GID}
	for _, gid := range others {
		if !slices.Contains(gids, gid) {
			gids = append(gids, gid)
		}
	}
	return gids, nil
}
