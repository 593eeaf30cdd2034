package extpillar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/nested"
)

// fileTree makes a key of each file and folder under hosts/ID and nodegroups/NAME.
type fileTree struct {
	Root           string       `arg:"root_dir,required"` // A relative one is under the pillar_roots of the pillarenv.
	FollowDirLinks bool         `arg:"follow_dir_links"`
	_              bind.Inert   `arg:"debug"`
	KeepNewline    keptNewlines `arg:"keep_newline"`
	RenderDefault  string       `arg:"render_default"` // The renderers of a file that has no #! line.
	Forbidden      []string     `arg:"renderer_blacklist"`
	Allowed        []string     `arg:"renderer_whitelist"`
	Template       bool         `arg:"template"`
}

func (t fileTree) Read(ctx context.Context, request Request) (*value.Dict, error) {
	if err := checkPathElement(request.ID); err != nil {
		return nil, err
	}
	roots, err := t.roots(ctx, request)
	if err != nil {
		return nil, err
	}
	walk := treeWalk{fileTree: t, Request: request}
	pillar := value.NewDict()
	for _, root := range roots {
		folders, err := hostFolders(ctx, request, root)
		if err != nil {
			return nil, err
		}
		ofRoot := value.NewDict()
		for _, folder := range folders {
			data, err := walk.folder(ctx, folder, ".", nil)
			if err != nil {
				return nil, err
			}
			nested.Update(ofRoot, data, false)
		}
		nested.Update(pillar, ofRoot, false)
	}
	return pillar, nil
}

// roots returns the folders that root_dir stands for. Of several, some may be absent.
func (t fileTree) roots(ctx context.Context, request Request) ([]string, error) {
	candidates, err := t.candidates(request.settings())
	if err != nil {
		return nil, err
	}
	var roots []string
	for _, path := range candidates {
		exists, err := request.hasFolder(ctx, path)
		if err != nil {
			return nil, err
		}
		if exists {
			roots = append(roots, path)
		}
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("root_dir does not exist: %s", strings.Join(candidates, ", "))
	}
	return roots, nil
}

func (t fileTree) candidates(options settings) ([]string, error) {
	if t.Root == "" {
		return nil, errors.New("root_dir is empty")
	}
	if filepath.IsAbs(t.Root) {
		return []string{t.Root}, nil
	}
	env := options.Pillarenv
	if env == "" {
		return nil, fmt.Errorf("root_dir '%s' is relative to the pillar_roots of the pillarenv, but no pillarenv is set", t.Root)
	}
	bases, isNamed := options.PillarRoots.Get(env)
	// A host may ask for any pillarenv, so it must not lead out of the folders that __env__ stands for.
	if !isNamed && isPathElement(env) {
		bases = options.PillarRoots.At("__env__")
	}
	var paths []string
	for _, base := range value.Strings(value.OneOrMany(bases)) {
		if !isNamed {
			base = strings.ReplaceAll(base, "__env__", env)
		}
		paths = append(paths, filepath.Join(base, t.Root))
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("root_dir '%s' is relative, but pillar_roots has nothing for the pillarenv '%s'", t.Root, env)
	}
	return slices.Compact(paths), nil
}

// hostFolders returns the folders of a root that are the host's, the one that wins last.
func hostFolders(ctx context.Context, request Request, root string) ([]string, error) {
	groups := request.settings().Nodegroups
	entries, err := request.disk.list(ctx, filepath.Join(root, "nodegroups"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var folders []string
	for _, entry := range entries {
		path := filepath.Join(root, "nodegroups", entry.Name())
		if !groups.Has(entry.Name()) {
			request.Log.InfoContext(ctx, "file_tree: the setting nodegroups has no group for "+path)
			continue
		}
		isMember, err := request.isIn(entry.Name(), groups)
		if err != nil {
			return nil, err
		}
		if isMember {
			folders = append(folders, path)
		}
	}
	own := filepath.Join(root, "hosts", request.ID)
	exists, err := request.hasFolder(ctx, own)
	if exists {
		folders = append(folders, own)
	}
	return folders, err
}

// hasFolder fails for anything but a folder or nothing.
func (j *Job) hasFolder(ctx context.Context, path string) (bool, error) {
	info, err := j.disk.stat(ctx, path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case !info.IsDir():
		return false, atPath(path, errors.New("it is not a folder"))
	}
	return true, nil
}
