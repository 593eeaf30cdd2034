package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/module/archive/unpack"
)

// A comparison is how the folder differs from the archive. Contents are not compared.
type comparison struct {
	absent     bool
	mismatched []string // Paths that are of another type.
}

func (j *extractor) compare() (s comparison, err error) {
	// Of two entries for one path, the later is what gets extracted.
	kinds := map[string]unpack.Kind{}
	for _, e := range j.index.entries {
		kinds[e.Path] = e.Kind
	}
	for _, e := range j.index.entries {
		path := filepath.Join(j.dir, e.Path)
		info, err := place.LstatIfExists(path)
		switch kind := kinds[e.Path]; {
		case err != nil:
			return s, err
		case info == nil:
			s.absent = true
		case kind == unpack.Dir && j.isDir(e.Path, info):
		case kind == unpack.Symlink && place.IsLink(info):
		case kind == unpack.File && info.Mode().IsRegular():
		case kind == unpack.Hardlink && !info.IsDir():
		default:
			s.mismatched = append(s.mismatched, e.Path)
		}
	}
	return s, nil
}

// isDir also accepts a symlink to a folder within the destination, as /lib often is.
func (j *extractor) isDir(path string, info fs.FileInfo) bool {
	if !place.IsLink(info) {
		return info.IsDir()
	}
	root, err := os.OpenRoot(j.dir)
	if err != nil {
		return false
	}
	defer root.Close()
	info, err = root.Stat(path)
	return err == nil && info.IsDir()
}

func (j *extractor) tops() []unpack.Entry { return topsOf(j.index.entries, j.archive) }

// topsOf returns the entries at the top of an archive. As in Salt, a folder
// that is only implied counts in a zip, but not in a tar.
func topsOf(entries []unpack.Entry, a unpack.Archive) (tops []unpack.Entry) {
	seen := map[string]bool{}
	for _, e := range entries {
		first, _, deeper := strings.Cut(e.Path, "/")
		if deeper {
			e = unpack.Entry{Kind: unpack.Dir, Path: first}
		}
		if !seen[first] && (!deeper || a.Format == "zip") {
			tops, seen[first] = append(tops, e), true
		}
	}
	return tops
}

// hasOneTop lets an archive pass whose names all start with ./ since to Salt that is one folder.
func hasOneTop(tops []unpack.Entry) bool {
	dirs, files := 0, 0
	for _, top := range tops {
		switch {
		case strings.HasPrefix(top.Name, "./") && strings.Count(strings.Trim(top.Name, "/"), "/") <= 1:
		case top.Kind == unpack.Dir:
			dirs++
		case top.Kind != unpack.Symlink:
			files++
		}
	}
	return dirs <= 1 && files == 0
}

// wronglyOwned returns the paths that lack the wanted owner: the entries, and all that
// is in the archive's top folders.
func (j *extractor) wronglyOwned() (paths []string, err error) {
	if j.User == "" && j.Group == "" {
		return nil, nil
	}
	seen := map[string]bool{}
	check := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || seen[path] {
			return err
		}
		seen[path] = true
		info, err := place.LstatIfExists(path)
		if info != nil && j.owner.Changes(info) != nil {
			relative, _ := filepath.Rel(j.dir, path) // Both are absolute.
			paths = append(paths, relative)
		}
		return err
	}
	if j.EnforceOwnershipOn != "" {
		if err := filepath.WalkDir(filepath.Join(j.dir, j.ownedPath()), check); err != nil {
			return nil, fmt.Errorf("enforce_ownership_on: %w", err)
		}
		return paths, nil
	}
	for _, top := range j.tops() {
		err = errors.Join(err, filepath.WalkDir(filepath.Join(j.dir, top.Path), func(path string, entry fs.DirEntry, err error) error {
			if errors.Is(err, syscall.ENOENT) {
				return nil // A busy folder loses files while it is walked.
			}
			return check(path, entry, err)
		}))
	}
	for _, e := range j.index.entries {
		err = errors.Join(err, check(filepath.Join(j.dir, e.Path), nil, nil))
	}
	for dir := range j.newFolders {
		err = errors.Join(err, check(filepath.Join(j.dir, dir), nil, nil))
	}
	return paths, err
}

// missingFolders returns the folders that the entries imply and the host lacks. Those that it has, such as
// usr above usr/local/bin/tool, are not the archive's to give away.
func (j *extractor) missingFolders() map[string]bool {
	if j.User == "" && j.Group == "" || !j.hasCommonTop() {
		return nil
	}
	missing := map[string]bool{}
	for _, e := range j.index.entries {
		for dir := filepath.Dir(e.Path); dir != "." && !missing[dir] && !exists(filepath.Join(j.dir, dir)); dir = filepath.Dir(dir) {
			missing[dir] = true
		}
	}
	return missing
}

// hasCommonTop reports whether all entries are in one folder.
func (j *extractor) hasCommonTop() bool {
	tops := map[string]bool{}
	for _, e := range j.index.entries {
		top, _, _ := strings.Cut(e.Path, "/")
		tops[top] = true
	}
	return len(tops) == 1
}

func (j *extractor) setOwners() (changed bool, err error) {
	paths, err := j.wronglyOwned()
	if err != nil || paths == nil {
		return false, err
	}
	root, err := os.OpenRoot(j.dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	for _, path := range paths {
		if err := j.owner.ApplyIn(root, path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return changed, err
		}
		changed = true
	}
	return changed, nil
}
