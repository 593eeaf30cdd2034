package user

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/system/account"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/bind/blank"
)

// A rootDir is the folder that holds a system, such as a mounted image. Of another system, only the files are asked.
type rootDir string

const thisHost rootDir = ""

type rootArg struct {
	_    bind.Incomparable
	Root rootDir `arg:"root"` // The folder of another system, such as a mounted image, to act on instead.
}

// UnmarshalArg implements bind.Unmarshaler.
func (r *rootDir) UnmarshalArg(v value.Value) error {
	if blank.Is(v) {
		return nil
	}
	if err := (*bind.Path)(r).UnmarshalArg(v); err != nil {
		return err
	}
	if !filepath.IsAbs(string(*r)) {
		return fmt.Errorf("must be an absolute path, not %s", value.Repr(v))
	}
	if filepath.Clean(string(*r)) == "/" {
		*r = thisHost
	}
	return nil
}

// etc returns the path of a file under /etc. A link in an image means a file of the image, so one that leads out is refused.
func (r rootDir) etc(file string) (string, error) {
	if r == thisHost {
		return "/etc/" + file, nil
	}
	top, err := filepath.EvalSymlinks(string(r))
	if err != nil {
		return "", fmt.Errorf("root: %s", err.Error()) // Not wrapped: callers take a file that is not there for an empty one.
	}
	path := top
	for _, part := range []string{"etc", file} {
		path = filepath.Join(path, part)
		resolved, err := filepath.EvalSymlinks(path)
		if errors.Is(err, fs.ErrNotExist) && !isLink(path) {
			continue
		}
		if err != nil || !strings.HasPrefix(resolved, top+"/") {
			return "", fmt.Errorf("%s does not lead to a file in %s", path, r)
		}
	}
	return path, nil
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

func (r rootDir) users() (users []account.User, err error) {
	if r == thisHost {
		return account.Users()
	}
	all, err := r.readRecords("passwd")
	for _, f := range all {
		if len(f) == 7 {
			users = append(users, account.User{Name: f[0], Password: f[1], UID: number(f[2]), GID: number(f[3]), Gecos: f[4], Home: f[5], Shell: f[6]})
		}
	}
	return users, err
}

func (r rootDir) groups() (groups []account.Group, err error) {
	if r == thisHost {
		return account.Groups()
	}
	all, err := r.readRecords("group")
	for _, f := range all {
		if len(f) == 4 {
			members := strings.FieldsFunc(f[3], func(c rune) bool { return c == ',' })
			groups = append(groups, account.Group{Name: f[0], Password: f[1], GID: number(f[2]), Members: members})
		}
	}
	return groups, err
}

// user finds a user by name or number.
func (r rootDir) user(key string) (account.User, bool, error) {
	if r == thisHost {
		return account.FindUser(key)
	}
	users, err := r.users()
	for _, u := range users {
		if u.Name == key || strconv.Itoa(u.UID) == key {
			return u, true, nil
		}
	}
	return account.User{}, false, err
}

// group finds a group by name or number.
func (r rootDir) group(key string) (account.Group, bool, error) {
	if r == thisHost {
		return account.FindGroup(key)
	}
	groups, err := r.groups()
	for _, g := range groups {
		if g.Name == key || strconv.Itoa(g.GID) == key {
			return g, true, nil
		}
	}
	return account.Group{}, false, err
}

func (r rootDir) lookupUser(key string) (account.User, error) {
	u, found, err := r.user(key)
	if err == nil && !found {
		err = fault.Missing.Errorf("User %s is not available", key)
	}
	return u, err
}

func (r rootDir) lookupGroup(key string) (account.Group, error) {
	g, found, err := r.group(key)
	if err == nil && !found {
		err = fault.Missing.Errorf("Group %s is not available", key)
	}
	return g, err
}

// groupName returns the name for a number, or the number when it has none.
func (r rootDir) groupName(gid int) (string, error) {
	g, found, err := r.group(strconv.Itoa(gid))
	if !found {
		return strconv.Itoa(gid), err
	}
	return g.Name, nil
}

// gids returns the user's primary group and then the others.
func (r rootDir) gids(u account.User) ([]int, error) {
	if r == thisHost {
		return u.GIDs()
	}
	groups, err := r.groups()
	gids := []int{u.GID}
	for _, g := range groups {
		if slices.Contains(g.Members, u.Name) && !slices.Contains(gids, g.GID) {
			gids = append(gids, g.GID)
		}
	}
	return gids, err
}
