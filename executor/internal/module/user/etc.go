package user

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/account"

	"pinch/internal/platform/atomicfile"
)

// etcFiles is the backend that edits the files under /etc.
type etcFiles struct{}

func (b etcFiles) addUser(ctx context.Context, u newUser) error {
	users, err := thisHost.readRecords("passwd")
	if err != nil {
		return err
	}
	uid, err := strconv.Atoi(cmp.Or(u.uid, strconv.Itoa(users.freeID(u.system))))
	if err != nil || (u.unique && users.hasID(uid)) {
		return fmt.Errorf("the UID %s is taken", u.uid)
	}
	if u.gid == "" && u.noOwnGroup {
		u.gid = "100"
	} else if u.gid == "" {
		preferred := uid
		if groups, _ := thisHost.readRecords("group"); groups.hasID(uid) {
			preferred = 0
		}
		if err := b.addGroup(ctx, u.name, preferred, u.system, false); err != nil {
			return err
		}
		group, err := account.LookupGroup(u.name)
		if err != nil {
			return err
		}
		u.gid = strconv.Itoa(group.GID)
	}
	today := strconv.FormatInt(time.Now().Unix()/(24*60*60), 10)
	err = appendRecord("passwd", u.name, "x", strconv.Itoa(uid), u.gid, u.gecos, cmp.Or(u.home, "/home/"+u.name), cmp.Or(u.shell, "/bin/sh"))
	if err == nil {
		err = appendRecord("shadow", u.name, "!", today, "0", "99999", "7", "", "", "")
	}
	if err != nil || !u.createHome {
		return err
	}
	added, err := account.LookupUser(u.name)
	if err != nil {
		return err
	}
	return makeHome(added)
}

func makeHomeParent(u account.User) error {
	return place.MakeDirs(u.Home[:strings.LastIndex(strings.TrimRight(u.Home, "/"), "/")+1], place.Perms{})
}

func makeHome(u account.User) error {
	if err := makeHomeParent(u); err != nil {
		return err
	}
	return place.MakeDirs(u.Home, place.OwnedBy(u).WithMode(0o755))
}

func (etcFiles) setUser(_ context.Context, have, want account.User, o userOptions) error {
	if users, _ := thisHost.readRecords("passwd"); have.UID != want.UID && !o.sharedUID && users.hasID(want.UID) {
		return fmt.Errorf("the UID %d is taken", want.UID)
	}
	if o.moveHome && have.Home != want.Home {
		if err := os.Rename(have.Home, want.Home); err != nil {
			return err
		}
	}
	return thisHost.setFields("passwd", have.Name, map[int]string{2: strconv.Itoa(want.UID), 3: strconv.Itoa(want.GID), 4: want.Gecos, 5: want.Home, 6: want.Shell})
}

func (b etcFiles) deleteUser(ctx context.Context, u account.User, purge, _ bool) error {
	groups, err := account.Groups()
	if err != nil {
		return err
	}
	err = deleteRecord(u.Name, "passwd", "shadow")
	for _, g := range groups {
		isOwn := g.Name == u.Name && g.GID == u.GID
		if slices.Contains(g.Members, u.Name) {
			err = errors.Join(err, b.setMember(ctx, g.Name, u.Name, false))
		} else if isOwn && len(g.Members) == 0 {
			other, lookupErr := primaryUserOf(g.GID)
			err = errors.Join(err, lookupErr)
			if lookupErr == nil && other == "" {
				err = errors.Join(err, b.deleteGroup(ctx, g.Name))
			}
		}
	}
	if err != nil || !purge || u.UID == 0 {
		return err
	}
	// Like userdel, remove only a home that is the user's own.
	if info, err := os.Lstat(u.Home); err == nil {
		if owner, _ := place.IDs(info); owner == u.UID {
			return os.RemoveAll(u.Home)
		}
	}
	return nil
}

// primaryUserOf returns a user whose primary group this is, or "".
func primaryUserOf(gid int) (string, error) {
	users, err := account.Users()
	for _, u := range users {
		if u.GID == gid {
			return u.Name, nil
		}
	}
	return "", err
}

func checkNotPrimary(g account.Group) error {
	user, err := primaryUserOf(g.GID)
	if user != "" {
		return fmt.Errorf("%s is the primary group of the user %s", g.Name, user)
	}
	return err
}

func (etcFiles) addGroup(_ context.Context, name string, gid int, system, nonUnique bool) error {
	err := thisHost.editRecords("group", func(groups records) (records, error) {
		gidIsTaken := gid != 0 && !nonUnique && groups.hasID(gid)
		if gidIsTaken || groups.named(name) != nil {
			return nil, fmt.Errorf("the group %s, or its GID, is taken", name)
		}
		return append(groups, []string{name, "x", strconv.Itoa(cmp.Or(gid, groups.freeID(system))), ""}), nil
	})
	if err != nil {
		return err
	}
	return appendRecord("gshadow", name, "!", "", "")
}

func (etcFiles) setGID(_ context.Context, name string, gid int, nonUnique bool) error {
	groups, err := thisHost.readRecords("group")
	if err != nil || (!nonUnique && groups.hasID(gid)) {
		return errors.Join(err, fmt.Errorf("the GID %d is taken", gid))
	}
	old, _, err := account.FindGroup(name) // setFields reports a group that is not there.
	if err != nil {
		return err
	}
	users, err := account.Users()
	if err != nil {
		return err
	}
	err = thisHost.setFields("group", name, map[int]string{2: strconv.Itoa(gid)})
	for _, u := range users {
		if err == nil && u.GID == old.GID {
			err = thisHost.setFields("passwd", u.Name, map[int]string{3: strconv.Itoa(gid)})
		}
	}
	return err
}

func (etcFiles) setMember(_ context.Context, group, user string, member bool) error {
	g, err := account.LookupGroup(group)
	if err != nil {
		return err
	}
	members := slices.DeleteFunc(g.Members, func(name string) bool { return name == user })
	if member {
		members = append(members, user)
	}
	return thisHost.setFields("group", group, map[int]string{3: strings.Join(members, ",")})
}

func (etcFiles) deleteGroup(_ context.Context, name string) error {
	g, found, err := account.FindGroup(name)
	if err != nil {
		return err
	}
	if found {
		if err := checkNotPrimary(g); err != nil {
			return err
		}
	}
	return deleteRecord(name, "group", "gshadow")
}

// lockTime is how long another program may hold the user database.
const lockTime = 15 * time.Second

// records are the lines of /etc/passwd or one of its kin, split into fields.
type records [][]string

func (r rootDir) readEtc(file string) (string, error) {
	path, err := r.etc(file)
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

func (r rootDir) readRecords(file string) (records, error) {
	text, err := r.readEtc(file)
	var all records
	for line := range strings.Lines(text) {
		all = append(all, strings.Split(strings.TrimSuffix(line, "\n"), ":"))
	}
	return all, err
}

// readRecord returns the record that starts with name, or nil, and parses no other.
func (r rootDir) readRecord(file, name string) ([]string, error) {
	text, err := r.readEtc(file)
	_, rest, found := strings.Cut("\n"+text, "\n"+name+":")
	if !found {
		return nil, err
	}
	rest, _, _ = strings.Cut(rest, "\n")
	return strings.Split(name+":"+rest, ":"), err
}

// named returns the record that starts with name, or nil.
func (all records) named(name string) []string {
	if i := slices.IndexFunc(all, func(r []string) bool { return r[0] == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func (all records) without(name string) records {
	return slices.DeleteFunc(all, func(r []string) bool { return r[0] == name })
}

func (all records) hasID(id int) bool {
	return slices.ContainsFunc(all, func(r []string) bool { return len(r) > 2 && r[2] == strconv.Itoa(id) })
}

// freeID picks a number as useradd does: the highest free one below 1000 for the system, and else the next above.
func (all records) freeID(system bool) int {
	id, step := 1000, 1
	if system {
		id, step = 999, -1
	}
	for all.hasID(id) {
		id += step
	}
	return id
}

// editRecords changes a file under the lock that the C library and shadow-utils
// use. A shadow file that is not there is left that way.
func (r rootDir) editRecords(file string, edit func(records) (records, error)) error {
	path, err := r.etc(file)
	lockPath, lockErr := r.etc(".pwd.lock")
	if err := cmp.Or(err, lockErr); err != nil {
		return err
	}
	lock, err := os.OpenFile(lockPath, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	for deadline := time.Now().Add(lockTime); syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}) != nil; {
		if time.Now().After(deadline) {
			return errors.New("another program has locked the user database")
		}
		time.Sleep(100 * time.Millisecond)
	}
	all, err := r.readRecords(file)
	if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(file, "shadow") {
		return nil
	}
	if err == nil {
		all, err = edit(all)
	}
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, record := range all {
		if i := slices.IndexFunc(record, func(field string) bool { return strings.ContainsAny(field, ":\n") }); i >= 0 {
			return fmt.Errorf("field %d for %s in /etc/%s cannot hold a colon or a line break", i+1, record[0], file)
		}
		text.WriteString(strings.Join(record, ":") + "\n")
	}
	return atomicfile.Edit(path, strings.NewReader(text.String()), 0o600)
}

// setFields changes fields, by their position, of one record.
func (r rootDir) setFields(file, name string, fields map[int]string) error {
	return r.editRecords(file, func(all records) (records, error) {
		record := all.named(name)
		for i, text := range fields {
			if i >= len(record) {
				return nil, fmt.Errorf("/etc/%s has no whole line for %s", file, name)
			}
			record[i] = text
		}
		return all, nil
	})
}

func appendRecord(file string, fields ...string) error {
	return thisHost.editRecords(file, func(all records) (records, error) { return append(all.without(fields[0]), fields), nil })
}

func deleteRecord(name string, files ...string) (err error) {
	for _, file := range files {
		err = errors.Join(err, thisHost.editRecords(file, func(all records) (records, error) { return all.without(name), nil }))
	}
	return err
}
