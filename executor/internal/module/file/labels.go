package file

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
	"pinch/internal/platform/selinux"
	"pinch/internal/salt/bind"
)

const noFollow = unix.O_NOFOLLOW | unix.O_NONBLOCK

// labels are a file's chattr flags and SELinux context.
type labels struct {
	attrs   bind.Optional[string]
	selinux selinuxContext
}

// selinuxContext is a user, role, type and range. An empty part is left alone.
type selinuxContext [4]string

// UnmarshalArg implements bind.Unmarshaler.
func (c *selinuxContext) UnmarshalArg(v value.Value) error {
	for _, item := range value.OneOrMany(v) {
		d, ok := item.(*value.Dict)
		if !ok {
			return fmt.Errorf("must be a dict, not %s", value.TypeName(item))
		}
		for key, part := range d.All() {
			i := slices.Index([]string{"seuser", "serole", "setype", "serange"}, value.Str(key))
			if i < 0 {
				return fmt.Errorf("takes seuser, serole, setype and serange, not %s", value.Repr(key))
			} else if part != nil {
				c[i] = value.Str(part)
			}
		}
	}
	return nil
}

func selinuxOf(path string) (c selinuxContext, err error) {
	buffer := make([]byte, 4096)
	n, err := unix.Getxattr(path, selinux.Attribute, buffer)
	if err != nil {
		return c, fmt.Errorf("Failed to get selinux attributes of %s: %w", path, err)
	}
	copy(c[:], strings.SplitN(strings.TrimRight(string(buffer[:n]), "\x00"), ":", len(c)))
	return c, nil
}

func (c selinuxContext) String() string { return strings.TrimSuffix(strings.Join(c[:], ":"), ":") }

// compare returns the whole context that path should have and Salt's entry for it, or nil.
func (c selinuxContext) compare(path string) (selinuxContext, *value.Dict, error) {
	if c == (selinuxContext{}) {
		return c, nil, nil
	}
	whole, err := selinuxOf(path)
	var before, after []string
	for i, label := range []string{"User: ", "Role: ", "Type: ", "Range: "} {
		if c[i] != "" && c[i] != whole[i] {
			before, after, whole[i] = append(before, label+whole[i]), append(after, label+c[i]), c[i]
		}
	}
	if err != nil || after == nil {
		return whole, nil, err
	}
	return whole, value.DictOf("Old", strings.Join(before, " "), "New", strings.Join(after, " ")), nil
}

// set labels a file, and records the label in the policy so that a relabelling keeps it.
func (c selinuxContext) set(ctx context.Context, path string) error {
	if err := unix.Setxattr(path, selinux.Attribute, []byte(c.String()), 0); err != nil {
		return fmt.Errorf("Failed to set selinux attributes of %s: %w", path, err)
	}
	if proc.Which("semanage") == "" {
		return nil
	}
	rule := []string{"-s", c[0], "-t", c[2], "--", regexp.QuoteMeta(path)}
	if c[3] != "" {
		rule = append([]string{"-r", c[3]}, rule...)
	}
	_, err := proc.Output(ctx, append([]string{"semanage", "fcontext", "-a"}, rule...)...)
	if err != nil {
		_, err = proc.Output(ctx, append([]string{"semanage", "fcontext", "-m"}, rule...)...)
	}
	return err
}

// attrChanges returns the flags that path has and chattr's arguments to change them.
func (l labels) attrChanges(ctx context.Context, path string) (old string, args []string, err error) {
	if !l.attrs.Set {
		return "", nil, nil
	}
	out, err := proc.Output(ctx, "lsattr", "-d", "--", path)
	old, _, _ = strings.Cut(out, " ")
	old = strings.ReplaceAll(old, "-", "")
	for _, flag := range l.attrs.Value {
		if !strings.ContainsRune(old, flag) {
			args = append(args, "+"+string(flag))
		}
	}
	for _, flag := range old {
		// The file system sets e, for extents, by itself.
		if flag != 'e' && !strings.ContainsRune(l.attrs.Value, flag) {
			args = append(args, "-"+string(flag))
		}
	}
	return old, args, err
}

func (l labels) changes(ctx context.Context, path string, info fs.FileInfo) (*value.Dict, error) {
	if l == (labels{}) || place.IsLink(info) {
		return nil, nil
	}
	changes := value.NewDict()
	if _, args, err := l.attrChanges(ctx, path); err != nil {
		return nil, err
	} else if args != nil {
		changes.Set("attrs", l.attrs.Value)
	}
	_, entry, err := l.selinux.compare(path)
	if entry != nil {
		changes.Set("selinux", entry)
	}
	return changes, err
}

func (l labels) apply(ctx context.Context, path string) (*value.Dict, error) {
	if l == (labels{}) {
		return nil, nil
	}
	if info, err := os.Lstat(path); err != nil || place.IsLink(info) {
		return nil, err
	}
	changes := value.NewDict()
	whole, entry, err := l.selinux.compare(path)
	if entry != nil {
		if err = whole.set(ctx, path); err == nil {
			changes.Set("selinux", entry)
		}
	}
	if err != nil {
		return changes, err
	}
	old, args, err := l.attrChanges(ctx, path)
	if err != nil || args == nil {
		return changes, err
	}
	if _, err := proc.Output(ctx, append(append([]string{"chattr"}, args...), path)...); err != nil {
		return changes, fmt.Errorf("Failed to change attributes to %s: %w", l.attrs.Value, err)
	}
	changes.Set("attrs", value.DictOf("old", old, "new", l.attrs.Value))
	return changes, nil
}
