package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// maxLinks is how many symlinks in a row are followed, as in Linux.
const maxLinks = 40

// Follow returns what path names once the symlinks at its end are followed, and
// its info, which is nil if nothing is there. It refuses a link that another user
// could have planted to reach what is not theirs.
func Follow(path string) (string, fs.FileInfo, error) {
	for range maxLinks {
		link, err := os.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return path, nil, nil
		}
		if err != nil || link.Mode()&fs.ModeSymlink == 0 {
			return path, link, err
		}
		target, err := os.Readlink(path)
		if err != nil {
			return "", nil, err
		}
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if err != nil {
			return "", nil, err
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		target = filepath.Clean(target)
		if isUntrustedLink(link, dir, target) {
			return "", nil, fmt.Errorf("Refusing to follow the symlink %s: it belongs to another user, who does not own %s", path, target)
		}
		path = target
	}
	return "", nil, &fs.PathError{Op: "follow", Path: path, Err: syscall.ELOOP}
}

// isUntrustedLink reports whether another user could have made the link, and does not own what it leads to.
func isUntrustedLink(link fs.FileInfo, dir, target string) bool {
	owner, _ := ownerOf(link)
	if trusted(owner) {
		return false
	}
	if info, err := os.Stat(dir); err == nil && info.Mode().Perm()&0o022 == 0 {
		if uid, _ := ownerOf(info); trusted(uid) {
			return false
		}
	}
	for ; target != filepath.Dir(target); target = filepath.Dir(target) {
		if info, err := os.Stat(target); err == nil {
			uid, _ := ownerOf(info)
			return uid != owner
		}
	}
	return true
}

func trusted(uid int) bool { return uid == 0 || uid == os.Geteuid() }
