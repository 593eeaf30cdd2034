// Package unpack lists and extracts tar and zip archives. Nothing that it
// extracts can land outside the destination.
// It reads the archive, writes below the destination and looks up the owners that a tar names. For options that
// it lacks it runs GNU tar or unzip, whose own care then applies to symlinks, and no limits.
package unpack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/salt/bind"
)

// An archive may expand to MaxRatio times its size, or to MinLimitBytes if that is more.
const (
	MaxRatio      = 200
	MinLimitBytes = 1 << 30
	MaxEntries    = 1_000_000
	maxPathBytes  = 4096
)

// Kind is the type of an entry.
type Kind byte

// The kinds of Entry.
const (
	File     Kind = 'f'
	Dir      Kind = 'd'
	Symlink  Kind = 'l'
	Hardlink Kind = 'h'
)

// Entry is one member of an archive.
type Entry struct {
	Kind Kind
	Name string // As the archive has it.
	Path string // Where it goes, relative to the destination.

	link        string
	size        int64
	mode        bind.Optional[bind.Mode]
	time        time.Time
	user, group string
	uid, gid    int
	hasOwner    bool
	open        func() (io.Reader, error)
}

// Archive is a local archive and how to read it.
type Archive struct {
	Path     string
	Format   string // tar or zip. A tar's compression is told from its content.
	Password string
	Options
}

// FormatOf guesses the format from a file's name, or returns "".
func FormatOf(name string) string {
	name = strings.ToLower(name)
	for _, ending := range strings.Fields("tar tar.gz tgz tar.bz2 tbz2 tbz tar.xz txz tar.lzma tlz tar.zst tar.zstd tzst") {
		if strings.HasSuffix(name, "."+ending) {
			return "tar"
		}
	}
	if ending := path.Ext(name); ending == ".zip" || ending == ".rar" {
		return ending[1:]
	}
	return ""
}

// destination returns where a name goes, or "" if stripping leaves nothing of it.
// As tar does, it takes an absolute name for a relative one.
func (o Options) destination(name string) (string, error) {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	if slices.Contains(parts, "..") {
		return "", fmt.Errorf("the entry %q leads out of the destination", name)
	} else if len(name) > maxPathBytes {
		return "", fmt.Errorf("an entry's name is longer than the limit of %d bytes", maxPathBytes)
	} else if len(parts) <= o.Strip {
		return "", nil
	} else if o.flatten {
		return parts[len(parts)-1], nil
	}
	return filepath.Join(parts[o.Strip:]...), nil
}

// covers reports whether a pattern fits a name or a folder above it.
func covers(pattern, name string) bool {
	pattern = strings.TrimSuffix(pattern, "/")
	return fnmatch.Match(pattern, strings.TrimSuffix(name, "/")) || fnmatch.Match(pattern+"/*", name)
}

func (o Options) selects(e Entry) bool {
	excludes := func(pattern string) bool {
		return covers(pattern, e.Name) || (!o.anchored && covers("*/"+pattern, e.Name))
	}
	includes := func(pattern string) bool { return covers(pattern, e.Name) }
	skipped := (o.flatten && e.Kind == Dir) || slices.Contains(o.Omit, e.Name) || slices.ContainsFunc(o.exclude, excludes)
	return !skipped && (o.members == nil || slices.ContainsFunc(o.members, includes))
}

// walk visits the entries that the options select, within the limits.
func (a Archive) walk(ctx context.Context, visit func(Entry) error) error {
	f, err := os.Open(a.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	limit := max(MinLimitBytes, MaxRatio*info.Size())
	room, count := limit, 0
	each := func(e Entry) (err error) {
		count++
		if count > MaxEntries {
			return fmt.Errorf("it has more than the limit of %d entries", MaxEntries)
		}
		room -= e.size
		if e.size < 0 || room < 0 {
			return fmt.Errorf("it expands to more than the limit of %d MB, which is %d times its size or at least %d MB", limit>>20, MaxRatio, MinLimitBytes>>20)
		}
		if e.Path, err = a.destination(e.Name); err != nil || e.Path == "" || !a.selects(e) {
			return err
		}
		if e.Path == "." && e.Kind != Dir {
			return fmt.Errorf("the entry %q would replace the destination", e.Name)
		}
		if e.Kind == Hardlink {
			if e.link, err = a.destination(e.link); err != nil {
				return err
			}
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		return visit(e)
	}
	switch a.Format {
	case "tar":
		return walkTar(f, limit, each)
	case "zip":
		return walkZip(f, info.Size(), a.Password, each)
	}
	return errors.New("the format " + a.Format + " is not supported by pinch, which has tar and zip")
}

// List returns the entries. It reads all of a tar, so a damaged one is found here.
func (a Archive) List(ctx context.Context) (entries []Entry, err error) {
	if a.UsesProgram() && a.Format == "tar" {
		return a.listWithTar(ctx, "--show-transformed-names")
	}
	err = a.walk(ctx, func(e Entry) error {
		entries = append(entries, Entry{Kind: e.Kind, Name: e.Name, Path: e.Path})
		return nil
	})
	return entries, err
}
