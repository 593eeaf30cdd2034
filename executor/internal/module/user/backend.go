package user

import (
	"context"
	"strconv"

	"pinch/executor/internal/system/account"
	"pinch/executor/internal/system/proc"
)

// A backend changes the user database.
type backend interface {
	addUser(ctx context.Context, u newUser) error
	// setUser gives an existing user the ID, primary group, comment, home and shell of want.
	setUser(ctx context.Context, have, want account.User, o userOptions) error
	deleteUser(ctx context.Context, u account.User, purge, force bool) error
	addGroup(ctx context.Context, name string, gid int, system, nonUnique bool) error // gid 0 picks one.
	setGID(ctx context.Context, name string, gid int, nonUnique bool) error
	setMember(ctx context.Context, group, user string, member bool) error
	deleteGroup(ctx context.Context, name string) error
}

// newUser is a user to add. What is unset is the system's to choose.
type newUser struct {
	name, uid, gid, gecos, home, shell                      string
	createHome, ownGroup, noOwnGroup, unique, system, noLog bool
	// groups are those to join, with commas between them. Only shadow-utils heeds them.
	groups string
}

type userOptions struct{ moveHome, sharedUID bool }

// chooseBackend gives another system to shadow-utils alone, whose programs chroot to it.
func (r rootDir) chooseBackend() backend {
	if r != thisHost || proc.Which("useradd") != "" {
		return shadowUtils{r}
	}
	return etcFiles{}
}

type shadowUtils struct{ root rootDir }

func (b shadowUtils) command(program string, args ...string) commandLine {
	return append(commandLine{program}.option("--root", string(b.root)), args...)
}

// A commandLine grows by the options that are wanted.
type commandLine []string

func (c commandLine) option(flag, text string) commandLine {
	if text == "" {
		return c
	}
	return append(c, flag, text)
}

func (c commandLine) flag(flag string, wanted bool) commandLine {
	if !wanted {
		return c
	}
	return append(c, flag)
}

func (c commandLine) run(ctx context.Context, name string) error {
	_, err := proc.Command{Argv: append(c, name), Transaction: true}.Output(proc.WithDefaultUser(ctx, ""))
	return err
}

func (b shadowUtils) addUser(ctx context.Context, u newUser) error {
	return b.command("useradd").option("-u", u.uid).option("-g", u.gid).option("-c", u.gecos).option("-d", u.home).option("-s", u.shell).option("-G", u.groups).
		flag("-m", u.createHome).flag("-M", !u.createHome).flag("-U", u.ownGroup && u.gid == "").flag("-N", u.noOwnGroup && u.gid == "").
		flag("-o", !u.unique && u.uid != "").flag("-r", u.system).flag("-l", u.noLog).run(ctx, u.name)
}

func (b shadowUtils) setUser(ctx context.Context, have, want account.User, o userOptions) error {
	c := b.command("usermod")
	for _, field := range [][3]string{
		{"-u", strconv.Itoa(have.UID), strconv.Itoa(want.UID)}, {"-g", strconv.Itoa(have.GID), strconv.Itoa(want.GID)},
		{"-c", have.Gecos, want.Gecos}, {"-d", have.Home, want.Home}, {"-s", have.Shell, want.Shell},
	} {
		if field[1] != field[2] {
			c = append(c, field[0], field[2])
		}
	}
	return c.flag("-o", o.sharedUID && have.UID != want.UID).flag("-m", o.moveHome && have.Home != want.Home).run(ctx, have.Name)
}

func (b shadowUtils) deleteUser(ctx context.Context, u account.User, purge, force bool) error {
	return b.command("userdel").flag("-r", purge).flag("-f", force).run(ctx, u.Name)
}

func (b shadowUtils) addGroup(ctx context.Context, name string, gid int, system, nonUnique bool) error {
	c := b.command("groupadd").flag("-r", system)
	if gid != 0 {
		c = c.option("-g", strconv.Itoa(gid)).flag("-o", nonUnique)
	}
	return c.run(ctx, name)
}

func (b shadowUtils) setGID(ctx context.Context, name string, gid int, nonUnique bool) error {
	return b.command("groupmod", "-g", strconv.Itoa(gid)).flag("-o", nonUnique).run(ctx, name)
}

func (b shadowUtils) setMember(ctx context.Context, group, user string, member bool) error {
	if member {
		return b.command("gpasswd", "-a", user).run(ctx, group)
	}
	return b.command("gpasswd", "-d", user).run(ctx, group)
}

func (b shadowUtils) deleteGroup(ctx context.Context, name string) error {
	return b.command("groupdel").run(ctx, name)
}
