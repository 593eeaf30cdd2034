package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"pinch/executor/internal/system/account"
	"pinch/internal/base/fault"
	"pinch/internal/platform/locale"
)

// systemPath is searched after PATH, which over SSH or sudo often lacks sbin.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// profileTime bounds a login profile, which may wait for something that never comes.
const profileTime = 30 * time.Second

type defaultUserKey struct{}

// WithDefaultUser makes the commands run under ctx that name no user run as this one.
func WithDefaultUser(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, defaultUserKey{}, user)
}

// UserFor returns the user that a command run under ctx will have when it names
// the given one, or "" for the executor's own.
func UserFor(ctx context.Context, user string) string {
	fallback, _ := ctx.Value(defaultUserKey{}).(string)
	for _, name := range []string{user, fallback} {
		if name != "" && name != "False" { // As in Salt, `runas: False` names nobody.
			return name
		}
	}
	return ""
}

// Which returns the path of a program, or "".
func Which(name string) string { return which(name, os.Getenv("PATH"), "") }

func which(name, path, dir string) string {
	if strings.Contains(name, "/") {
		file := name
		if !filepath.IsAbs(name) {
			file = filepath.Join(dir, name)
		}
		if isProgram(file) {
			return name
		}
		return ""
	}
	for _, dir := range filepath.SplitList(path + ":" + systemPath) {
		if candidate := filepath.Join(dir, name); filepath.IsAbs(dir) && isProgram(candidate) {
			return candidate
		}
	}
	return ""
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil
}

func (c Command) prepare(ctx context.Context) (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	if info, err := os.Stat(filepath.Join(c.Root, c.Dir)); c.Dir != "" && (err != nil || !info.IsDir()) {
		return nil, fault.Missing.Errorf("Desired working directory \"%s\" is not available", c.Dir)
	}
	cmd := &exec.Cmd{Args: c.Argv, Dir: c.Dir, SysProcAttr: &syscall.SysProcAttr{Setsid: true, Chroot: c.Root}}
	if !c.CleanEnv {
		cmd.Env = os.Environ()
	}
	if !c.KeepLocale {
		cmd.Env = slices.DeleteFunc(cmd.Env, func(pair string) bool { return strings.HasPrefix(pair, "LC_ALL=") })
	}
	c.User = UserFor(ctx, c.User)
	if c.User != "" || c.Group != "" {
		if err := c.switchUser(ctx, cmd); err != nil {
			return nil, err
		}
	}
	if !c.KeepLocale {
		cmd.Env = append(cmd.Env, locale.C...)
	}
	// Of two pairs with one name, exec keeps the later.
	cmd.Env = append(append([]string{}, cmd.Env...), c.Env...)
	path := envValue(cmd.Env, "PATH")
	if c.PrependPath != "" {
		path = c.PrependPath + ":" + cmp.Or(path, systemPath)
		cmd.Env = append(cmd.Env, "PATH="+path)
	}
	cmd.Path = c.Argv[0]
	if c.Root == "" {
		if cmd.Path = which(c.Argv[0], path, c.Dir); cmd.Path == "" {
			return nil, fault.Missing.Errorf("the program %s is not installed, or cannot be run", c.Argv[0])
		}
	}
	if c.Umask != "" {
		cmd.Args = append([]string{"sh", "-c", `umask "$0" && exec "$@"`, c.Umask, cmd.Path}, c.Argv[1:]...)
		cmd.Path = "/bin/sh"
	}
	return cmd, nil
}

func envValue(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if text, ok := strings.CutPrefix(pair, name+"="); ok {
			return text
		}
	}
	return ""
}

func (c Command) switchUser(ctx context.Context, cmd *exec.Cmd) error {
	user, found, err := account.FindUser(cmp.Or(c.User, strconv.Itoa(os.Geteuid())))
	if err != nil {
		return err
	} else if !found {
		return fault.Missing.Errorf("User '%s' is not available", c.User)
	}
	gid := user.GID
	if c.Group != "" {
		group, found, err := account.FindGroup(c.Group)
		if err != nil {
			return err
		} else if !found {
			return fault.Missing.Errorf("Group '%s' is not available", c.Group)
		}
		gid = group.GID
	}
	if user.UID == os.Geteuid() && (c.Group == "" || gid == os.Getegid()) {
		return nil
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf("only root can run a command as %s; set sudo: True for this host", user.Name)
	}
	gids, err := user.GIDs()
	if err != nil {
		return err
	}
	as := &syscall.Credential{Uid: uint32(user.UID), Gid: uint32(gid)}
	for _, gid := range gids {
		as.Groups = append(as.Groups, uint32(gid))
	}
	cmd.SysProcAttr.Credential = as
	cmd.Dir = cmp.Or(cmd.Dir, "/")
	if c.Login && !c.CleanEnv {
		if env := loginEnvironment(ctx, user); env != nil {
			cmd.Env = env
		}
	}
	cmd.Env = append(cmd.Env, "HOME="+user.Home, "USER="+user.Name, "LOGNAME="+user.Name)
	return nil
}

// loginEnvironment returns what a login gives the user, such as the PATH that
// ~/.profile sets, or nil on a host where su cannot tell.
func loginEnvironment(ctx context.Context, user account.User) []string {
	const marker = "pinch-environment:"
	shell := cmp.Or(Which("bash"), "/bin/sh")
	su := Command{
		Argv:       []string{"su", "-s", shell, "-", user.Name, "-c", "printf " + marker + "; exec env -0"},
		KeepLocale: true, Timeout: profileTime,
	}
	out, err := su.Output(WithDefaultUser(ctx, ""))
	if _, pairs, ok := strings.Cut(out, marker); ok && err == nil {
		return strings.Split(strings.TrimSuffix(pairs, "\x00"), "\x00")
	}
	return nil
}
