package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// maxAttributeBytes is Linux's limit on one extended attribute, and on the list of their names.
const maxAttributeBytes = 64 << 10

// copyAttributes gives f the extended attributes of path, ACLs and the SELinux label among them.
func copyAttributes(path string, f *os.File) error {
	size, err := unix.Listxattr(path, nil)
	if err != nil || size == 0 {
		return nil //nolint:nilerr // No file, or a file system without attributes: nothing to keep.
	}
	buffer := make([]byte, maxAttributeBytes)
	if size, err = unix.Listxattr(path, buffer); err != nil {
		return fmt.Errorf("cannot list the attributes of %s: %w", path, err)
	}
	// The list can be empty after all: overlayfs counts its own attributes, and then hides them.
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		// These vouch for the old content, and the kernel drops them on any write.
		if name == "security.ima" || name == "security.evm" || name == "security.capability" {
			continue
		}
		size, err := unix.Getxattr(path, name, buffer)
		if err == nil {
			err = unix.Fsetxattr(int(f.Fd()), name, buffer[:size], 0)
		}
		if err != nil && !errors.Is(err, unix.ENOTSUP) {
			return fmt.Errorf("cannot keep the attribute %s of %s: %w", name, path, err)
		}
	}
	return nil
}
