package atomicfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// kernelFileSystems are the types, from statfs(2), whose files are the kernel's settings.
var kernelFileSystems = []uint32{
	0x9fa0,     // proc
	0x62656572, // sysfs
	0x27e0eb,   // cgroup
	0x63677270, // cgroup2
	0x62656570, // configfs
	0x64626720, // debugfs
	0x74726163, // tracefs
	0x73636673, // securityfs
	0xf97cff8c, // selinuxfs
	0x42494e4d, // binfmt_misc
	0xde5e81e4, // efivarfs
}

// IsKernelFile reports whether path, which info describes, is a file such as those in /proc and /sys.
// Its size says nothing of its content.
func IsKernelFile(path string, info fs.FileInfo) bool {
	var system unix.Statfs_t
	takesNoSpace := info.Sys().(*syscall.Stat_t).Blocks == 0
	return takesNoSpace && unix.Statfs(path, &system) == nil && slices.Contains(kernelFileSystems, uint32(system.Type))
}

func (w *writer) writeSpecial(old fs.FileInfo, content io.Reader) error {
	if old.Mode().IsRegular() {
		// The kernel takes each write for a whole value.
		whole, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		content = bytes.NewReader(whole)
	}
	f, err := w.fs.OpenFile(w.name, throughFlags, 0)
	if err != nil {
		return err
	}
	w.old = old
	if _, err = io.Copy(f, content); err == nil {
		err = w.adjust(f, false)
	}
	return errors.Join(err, f.Close())
}

const throughFlags = os.O_WRONLY | os.O_TRUNC | syscall.O_NONBLOCK

func writeThrough(path string, content io.Reader) error {
	f, err := os.OpenFile(path, throughFlags, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}
