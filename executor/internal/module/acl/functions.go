package acl

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

var errNoFiles = errors.New("you need to specify at least one file or directory to work with")

type files struct {
	Paths     []value.Value `arg:"*args"`     // The files and folders.
	Recursive bool          `arg:"recursive"` // Also all that is in the folders.
	_         bind.Inert    `arg:"raise_err"`
}

func (f files) set(ctx context.Context, options ...string) (value.Value, error) {
	if len(f.Paths) == 0 {
		return nil, errNoFiles
	}
	return true, setfacl(ctx, value.Strings(f.Paths), f.Recursive, options...)
}

// version returns the version of getfacl.
//
//	acl.version
type version struct{}

func (version) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	out, err := proc.Output(ctx, "getfacl", "--version")
	return strings.TrimSpace(strings.TrimPrefix(out, "getfacl")), err
}

// get returns the entries of each file, with the permissions that the mask leaves them.
//
//	acl.getfacl /srv/share recursive=True
//
// Unlike Salt, it fails for a file that cannot be read.
type get struct{ files }

func (f get) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	if len(f.Paths) == 0 {
		return nil, errNoFiles
	}
	all, err := getfacl(ctx, value.Strings(f.Paths), proc.Flag(f.Recursive, "-R")...)
	result := value.NewDict()
	for _, l := range all {
		result.Set(l.header.At("file"), l.describe())
	}
	return result, err
}

func (l listing) describe() *value.Dict {
	d := value.DictOf("comment", l.header, "user", value.NewList(), "group", value.NewList())
	for i, flag := range []string{"suid", "sgid", "sticky"} {
		if flags := l.header.StringAt("flags"); i < len(flags) && flags[i] != '-' {
			d.Set(flag, true)
		}
	}
	owners := value.DictOf("user", l.header.At("owner"), "group", l.header.At("group"))
	for _, e := range l.entries {
		into := d
		if e.isDefault {
			if !d.Has("defaults") {
				d.Set("defaults", value.NewDict())
			}
			into = d.DictAt("defaults")
		}
		list, found := into.At(e.tag).(*value.List)
		if !found {
			list = value.NewList()
			into.Set(e.tag, list)
		}
		p := e.effective
		bits := value.DictOf("read", p&read != 0, "write", p&write != 0, "execute", p&execute != 0)
		list.Append(value.DictOf(cmp.Or(e.name, owners.StringAt(e.tag)), value.DictOf("permissions", bits, "octal", int(p))))
	}
	return d
}

// modify adds or changes an entry of files.
//
//	acl.modfacl user ann rwx /srv/share
//
// Unlike Salt, it fails if setfacl does.
type modify struct {
	Kind  kind   `arg:"acl_type,required"` // user, group, mask or other, perhaps after `default:`.
	Name  string `arg:"acl_name"`          // The user or the group. By default the file's own.
	Perms string `arg:"perms"`             // Of r, w, x and X, or an octal digit.
	files
}

func (f modify) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	p, err := parsePerms(f.Perms)
	if err != nil {
		return nil, err
	}
	return f.set(ctx, "-m", f.Kind.key(f.Name)+":"+p.String())
}

// deleteEntry removes an entry from files.
//
//	acl.delfacl user ann /srv/share
//
// Unlike Salt, it fails if setfacl does.
type deleteEntry struct {
	Kind kind   `arg:"acl_type,required"` // user, group or mask, perhaps after `default:`.
	Name string `arg:"acl_name"`          // The user or the group.
	files
}

func (f deleteEntry) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return f.set(ctx, "-x", f.Kind.key(f.Name))
}

// wipe removes from files all entries but those of the owner, the owning group and others.
//
//	acl.wipefacls /srv/share recursive=True
//
// Unlike Salt, it fails if setfacl does.
type wipe struct{ files }

func (f wipe) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return f.set(ctx, "-b")
}
