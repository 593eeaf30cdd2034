// Package selinux gives a file the type that the policy has for its final name, as
// restorecon would. The kernel cannot, since a file is made under a temporary name.
// Without SELinux, every function here does nothing.
//
// It reads the policy under /etc/selinux, and sets the label of the file that it is given.
package selinux

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Attribute is the extended attribute that holds a file's label.
const Attribute = "security.selinux"

// Enabled reports whether this system labels files. In a container the kernel's
// interface is missing or read-only, and the labels are not ours to choose.
var Enabled = sync.OnceValue(func() bool {
	err := unix.Access("/sys/fs/selinux/access", unix.W_OK)
	return err == nil || errors.Is(err, unix.EACCES)
})

// LabelFile labels an open file that has, or will have, the name final.
func LabelFile(f *os.File, final string) error {
	if !Enabled() {
		return nil
	}
	p, err := currentPolicy()
	if err != nil {
		return err
	}
	fd := int(f.Fd())
	return p.label(realName(final), 0,
		func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, Attribute, buffer) },
		func(text []byte) error { return unix.Fsetxattr(fd, Attribute, text, 0) })
}

// Label labels what is at path, and all that it holds, for the name final. Symlinks are not followed.
func Label(path, final string) error {
	if !Enabled() {
		return nil
	}
	p, err := currentPolicy()
	if err != nil {
		return err
	}
	path, final = filepath.Clean(path), realName(final)
	return filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		below, err := filepath.Rel(path, name)
		if err != nil {
			return err
		}
		return p.label(filepath.Join(final, below), entry.Type(),
			func(buffer []byte) (int, error) { return unix.Lgetxattr(name, Attribute, buffer) },
			func(text []byte) error { return unix.Lsetxattr(name, Attribute, text, 0) })
	})
}

func (p *policy) label(final string, kind fs.FileMode, get func([]byte) (int, error), set func([]byte) error) error {
	wanted, err := p.typeOf(final, kind)
	if err != nil || wanted == "" {
		return err
	}
	buffer := make([]byte, 4096)
	size, err := get(buffer)
	if err == nil {
		const typePart = 2 // Of user:role:type:range.
		parts := strings.SplitN(strings.TrimRight(string(buffer[:size]), "\x00"), ":", 4)
		if len(parts) <= typePart || parts[typePart] == wanted || p.customizable[parts[typePart]] {
			return nil
		}
		parts[typePart] = wanted
		err = set([]byte(strings.Join(parts, ":") + "\x00"))
	}
	// A mount may have one label for all its files, and a confined user may not choose any.
	notOursToChoose := errors.Is(err, unix.ENOTSUP) || errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0
	if err == nil || notOursToChoose {
		return nil
	}
	return fmt.Errorf("cannot give %s the SELinux type %s: %w", final, wanted, err)
}

// realName resolves the symlinks above path, as far as its folders exist.
func realName(path string) string {
	path, _ = filepath.Abs(path) // Without a current folder, no rule matches.
	dir := filepath.Dir(path)
	if dir == path || path == "" {
		return path
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		resolved = realName(dir)
	}
	return filepath.Join(resolved, filepath.Base(path))
}
