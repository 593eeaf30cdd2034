package startup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// Candidates lists the folders that the named user may work in when the roster
// has no thin_dir, best first. They depend on nothing but that user.
func Candidates(userName string) []string {
	name := "/.pinch-" + FolderSuffix(userName)
	return []string{"/var/tmp" + name, "/tmp" + name, "~" + name, "/dev/shm" + name, "/run" + name}
}

// FolderSuffix is a user's name as it appears in the name of a work folder.
func FolderSuffix(userName string) string { return strings.ReplaceAll(userName, "/", "_") }

// noFolderError says why each work folder cannot be used.
type noFolderError []string

func (e noFolderError) Error() string { return strings.Join(e, "; ") }

func firstWorkDir(folders []string) (*folderLock, error) {
	var reasons []string
	for _, folder := range folders {
		if rest, ok := strings.CutPrefix(folder, "~/"); ok {
			folder = filepath.Join(os.Getenv("HOME"), rest)
		}
		folder, err := filepath.Abs(folder)
		var work *folderLock
		if err == nil {
			work, err = lockFolder(folder)
		}
		if err == nil {
			return work, nil
		}
		reasons = append(reasons, err.Error())
	}
	return nil, noFolderError(reasons)
}

// CheckWorkDir makes the folder if it is missing, and fails unless it is the
// current user's own, closed to others, and in a place where no other user can
// swap it. An empty folder that others can only read is closed.
func CheckWorkDir(path string) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		info, err = makeWorkDir(path)
	}
	switch {
	case err != nil:
		return fmt.Errorf("work folder %s: %w", path, err)
	case info.Mode()&fs.ModeSymlink != 0:
		return fmt.Errorf("work folder %s is a symbolic link", path)
	case !info.IsDir():
		return fmt.Errorf("work folder %s is not a folder", path)
	case owner(info) != os.Geteuid():
		return fmt.Errorf("work folder %s belongs to another user (uid %d)", path, owner(info))
	}
	if err := checkParents(path); err != nil {
		return err
	}
	if mode := info.Mode().Perm(); mode&0o077 != 0 {
		entries, err := os.ReadDir(path)
		isEmpty, othersMayWrite := err == nil && len(entries) == 0, mode&0o022 != 0
		if !isEmpty || othersMayWrite {
			return fmt.Errorf("work folder %s is open to other users (mode %o), and needs mode 700", path, mode)
		}
		return os.Chmod(path, 0o700)
	}
	return nil
}

// makeWorkDir returns what is at path afterwards. Another job, or another user, may have been first.
func makeWorkDir(path string) (fs.FileInfo, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.Lstat(path)
}

// checkParents trusts root, the current user, and the user who called sudo. It
// walks the path as written and as resolved, so that links on the way count too.
func checkParents(path string) error {
	written, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(written)
	if err != nil {
		return err
	}
	top, err := os.Lstat("/")
	if err != nil {
		return err
	}
	for _, folder := range []string{written, resolved} {
		for folder = filepath.Dir(folder); folder != "/"; folder = filepath.Dir(folder) {
			info, err := os.Lstat(folder)
			if err != nil {
				return err
			}
			uid := owner(info)
			isTrusted := uid == 0 || uid == owner(top) || uid == os.Geteuid() || calledSudo(uid)
			if !isTrusted {
				return fmt.Errorf("work folder %s is inside %s, which belongs to another user (uid %d)", path, folder, uid)
			}
			anyoneMayRename := info.Mode()&0o002 != 0 && info.Mode()&fs.ModeSticky == 0
			if info.IsDir() && anyoneMayRename {
				return fmt.Errorf("work folder %s is inside %s, where any user can replace it", path, folder)
			}
		}
	}
	return nil
}

func calledSudo(uid int) bool {
	if name := cmp.Or(os.Getenv(suCallerVariable), os.Getenv("DOAS_USER")); name != "" {
		u, err := user.Lookup(name)
		return err == nil && u.Uid == strconv.Itoa(uid)
	}
	return os.Getenv("SUDO_UID") == strconv.Itoa(uid)
}

func owner(info fs.FileInfo) int {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return int(stat.Uid)
	}
	return -1
}
