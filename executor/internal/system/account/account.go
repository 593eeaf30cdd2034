// Package account looks up users and groups. A static Go program has no NSS, so
// what /etc/passwd and /etc/group lack is asked of getent. Nothing is cached:
// any state may add a user.
package account

import (
	"os"
	"os/exec"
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

type database struct {
	name   string
	fields int
}

var passwd, group = database{"passwd", 7}, database{"group", 4}

// In both databases the name is the first field and the number the third.
const nameField, idField = 0, 2

func (db database) parse(text []byte) [][]string {
	var records [][]string
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), ":"); len(fields) == db.fields && isNumber(fields[idField]) {
			records = append(records, fields)
		}
	}
	return records
}

func isNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}

func (db database) local() [][]string {
	text, _ := os.ReadFile("/etc/" + db.name) // getent may still know.
	return db.parse(text)
}

func (db database) getent(keys ...string) [][]string {
	text, _ := exec.Command("getent", append([]string{db.name}, keys...)...).Output() // It fails for an unknown key.
	return db.parse(text)
}

// find takes a name or a number, and prefers the name.
func (db database) find(key string) []string {
	if key == "" || key[0] == '-' {
		return nil
	}
	records := db.local()
	for _, field := range []int{nameField, idField} {
		if i := slices.IndexFunc(records, func(r []string) bool { return r[field] == key }); i >= 0 {
			return records[i]
		}
	}
	if records = db.getent(key); len(records) > 0 {
		return records[0]
	}
	return nil
}

func (db database) all() [][]string {
	if records := db.getent(); len(records) > 0 {
		return records
	}
	return db.local()
}

func number(text string) int {
	n, _ := strconv.ParseUint(text, 10, 32)
	return int(n)
}

func userOf(r []string) User { return User{r[0], r[1], number(r[2]), number(r[3]), r[4], r[5], r[6]} }

func groupOf(r []string) Group {
	return Group{r[0], r[1], number(r[2]), strings.FieldsFunc(r[3], func(c rune) bool { return c == ',' })}
}

// LookupUser finds a user by name or number. Its only error is a missing one.
func LookupUser(key string) (User, error) {
	if r := passwd.find(key); r != nil {
		return userOf(r), nil
	}
	return User{}, fault.Missing.Errorf("User %s is not available", key)
}

// LookupGroup finds a group by name or number. Its only error is a missing one.
func LookupGroup(key string) (Group, error) {
	if r := group.find(key); r != nil {
		return groupOf(r), nil
	}
	return Group{}, fault.Missing.Errorf("Group %s is not available", key)
}

// Current returns the user that the executor runs as, even one without an entry.
func Current() User {
	uid := strconv.Itoa(os.Geteuid())
	if u, err := LookupUser(uid); err == nil {
		return u
	}
	return User{Name: uid, UID: os.Geteuid(), GID: os.Getegid(), Home: os.Getenv("HOME")}
}

// Users returns every user that can be listed.
func Users() []User {
	var users []User
	for _, r := range passwd.all() {
		users = append(users, userOf(r))
	}
	return users
}

// Groups returns every group that can be listed.
func Groups() []Group {
	var groups []Group
	for _, r := range group.all() {
		groups = append(groups, groupOf(r))
	}
	return groups
}

// UserName returns the name for a number, or the number when it has none.
func UserName(uid int) string {
	if u, err := LookupUser(strconv.Itoa(uid)); err == nil {
		return u.Name
	}
	return strconv.Itoa(uid)
}

// GroupName returns the name for a number, or the number when it has none.
func GroupName(gid int) string {
	if g, err := LookupGroup(strconv.Itoa(gid)); err == nil {
		return g.Name
	}
	return strconv.Itoa(gid)
}

// GIDs returns the user's primary group and then the others.
func (u User) GIDs() []int {
	gids := []int{u.GID}
	add := func(gid int) {
		if !slices.Contains(gids, gid) {
			gids = append(gids, gid)
		}
	}
	// id also knows the groups of a directory that cannot be listed.
	if text, err := exec.Command("id", "-G", "--", u.Name).Output(); err == nil {
		for field := range strings.FieldsSeq(string(text)) {
			add(number(field))
		}
		return gids
	}
	for _, g := range Groups() {
		if slices.Contains(g.Members, u.Name) {
			add(g.GID)
		}
	}
	return gids
}
