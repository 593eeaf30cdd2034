package extpillar

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"pinch/internal/base/fault"
	"pinch/internal/base/memo"
	"pinch/internal/lang/fnmatch"
)

// disk reads each file and folder once, so that all hosts of a job get one version of it. What it returns is shared, and must not be changed.
type disk struct {
	infos    memo.Map[string, fs.FileInfo]
	texts    memo.Map[string, string]
	listings memo.Map[string, []fs.DirEntry]
	globs    memo.Map[[2]string, []string]
}

// isAbsent tells a path that names nothing from one that cannot be read.
func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

// errBrokenLink is not taken for absent: what the link stood for would be missing from the pillar.
var errBrokenLink = errors.New("it is a link to nothing")

// atPath words an error of the system as PATH: CAUSE.
func atPath(path string, err error) error {
	if err == nil {
		return nil
	}
	var ofPath *fs.PathError
	if errors.As(err, &ofPath) {
		err = ofPath.Err
	}
	return fault.Place{File: path}.Errorf("%w", err)
}

// stat follows links.
func (d *disk) stat(ctx context.Context, path string) (fs.FileInfo, error) {
	return d.infos.Get(ctx, path, func() (fs.FileInfo, error) {
		info, err := os.Lstat(path)
		if err == nil && info.Mode()&fs.ModeSymlink != 0 {
			info, err = os.Stat(path)
			if isAbsent(err) {
				err = errBrokenLink
			}
		}
		return info, atPath(path, err)
	})
}

func (d *disk) read(ctx context.Context, path string) (string, error) {
	return d.texts.Get(ctx, path, func() (string, error) {
		info, err := d.stat(ctx, path)
		if err != nil {
			return "", err
		}
		// Opening a pipe would wait for ever.
		if !info.Mode().IsRegular() {
			return "", atPath(path, errors.New("it is not a regular file"))
		}
		content, err := os.ReadFile(path)
		return string(content), atPath(path, err)
	})
}

// list returns a folder's entries by name.
func (d *disk) list(ctx context.Context, path string) ([]fs.DirEntry, error) {
	return d.listings.Get(ctx, path, func() ([]fs.DirEntry, error) {
		entries, err := os.ReadDir(path)
		return entries, atPath(path, err)
	})
}

// glob is Python's glob.glob from a folder, sorted. Unlike that, it fails for a folder that it cannot read.
func (d *disk) glob(ctx context.Context, folder, pattern string) ([]string, error) {
	return d.globs.Get(ctx, [2]string{folder, pattern}, func() ([]string, error) {
		paths := []string{folder}
		if strings.HasPrefix(pattern, "/") {
			paths = []string{""}
		}
		for part := range strings.SplitSeq(strings.TrimPrefix(pattern, "/"), "/") {
			var deeper []string
			for _, parent := range paths {
				found, err := d.matching(ctx, parent+"/", part)
				if err != nil && !isAbsent(err) {
					return nil, err
				}
				deeper = append(deeper, found...)
			}
			paths = deeper
		}
		slices.Sort(paths)
		return paths, nil
	})
}

// matching returns the paths in a folder, which ends in a slash, that fit one element of a pattern.
func (d *disk) matching(ctx context.Context, folder, part string) ([]string, error) {
	if !fnmatch.HasMagic(part) {
		if _, err := d.stat(ctx, folder+part); err != nil {
			return nil, err
		}
		return []string{folder + part}, nil
	}
	entries, err := d.list(ctx, folder)
	var paths []string
	for _, entry := range entries {
		isHidden := strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(part, ".")
		if !isHidden && fnmatch.Match(part, entry.Name()) {
			paths = append(paths, folder+entry.Name())
		}
	}
	return paths, err
}
