package treediff

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/gitfs/gitcache"
	"pinch/cmd/pinch/internal/report/diffreport"
	"pinch/fileserver"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// rootsOf returns the roots that exist, those of the states first. One with __env__ in it stands for the folder above that.
func rootsOf(cfg *config.Config) (roots []string) {
	for _, env := range slices.Concat[[]fileserver.Env](cfg.FileRoots(), cfg.PillarRoots()) {
		for _, dir := range env.Dirs {
			for strings.Contains(dir, "__env__") {
				dir = filepath.Dir(dir)
			}
			if exists(dir) && !slices.Contains(roots, dir) {
				roots = append(roots, dir)
			}
		}
	}
	return roots
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// findRepository chooses among the repositories that hold a root, themselves or through a submodule: the one that the
// user is in, else the one with the configuration, else the one with the top file, else the first.
func findRepository(ctx context.Context, cfg *config.Config) (gitcache.WorkTree, error) {
	type settings struct {
		Top     string        `setting:"state_top"`
		Remotes []value.Value `setting:"gitfs_remotes"`
	}
	s, roots := config.Read[settings](cfg), rootsOf(cfg)
	var holders, withTop []gitcache.WorkTree
	for _, root := range roots {
		if tree, found := gitcache.FindWorkTree(root); found {
			holders = append(holders, tree)
			if exists(filepath.Join(root, strings.TrimPrefix(s.Top, "salt://"))) {
				withTop = append(withTop, tree)
			}
		}
	}
	for _, place := range []string{".", cfg.Dir} {
		tree, found := gitcache.FindWorkTree(place)
		isHeld := func(holder gitcache.WorkTree) bool { return isPartOf(ctx, holder, tree) }
		if found && (slices.Contains(holders, tree) || slices.ContainsFunc(holders, isHeld)) {
			return tree, nil
		}
	}
	if all := append(withTop, holders...); len(all) > 0 {
		return all[0], nil
	}
	// Where all states come from remotes, the configuration says which commits are meant.
	if tree, found := gitcache.FindWorkTree(cfg.Dir); found && len(s.Remotes) > 0 {
		return tree, nil
	}
	if len(roots) == 0 {
		err := errors.New("no folder of file_roots or pillar_roots exists, so there is no git repository to take the revision from")
		return gitcache.WorkTree{}, fault.Of(err).WithHint("run it in the folder that has the master file or the folder salt, or name that folder with -c")
	}
	return gitcache.WorkTree{}, fmt.Errorf("no root is in a git repository, so there is no revision to compare with: %s; commit the tree to git first", strings.Join(roots, ", "))
}

// isPartOf reports whether inner is a submodule of outer, however deep.
func isPartOf(ctx context.Context, inner, outer gitcache.WorkTree) bool {
	if _, below := outer.Rel(inner.Top); !below {
		return false
	}
	for found := true; found && inner != outer; {
		inner, found = inner.Superproject(ctx)
	}
	return inner == outer
}

// openRevision loads the configuration as it is at the revision. If that is broken, it takes the working tree's for the revision's files.
func (c *comparison) openRevision(ctx context.Context, cfg *config.Config, workDir string) error {
	needsAll := false
	elsewhere := config.Elsewhere{
		Move: func(path string) string { return c.export.Move(ctx, path) }, NeedsAll: func() { needsAll = true }, WorkDir: workDir,
	}
	open := func() error {
		old, err := cfg.At(ctx, elsewhere)
		if err == nil {
			// What templates log, and what the settings are warned of, matters for the working tree alone.
			c.before, err = controller.NewSide(ctx, old, &c.secrets.Set, c.export.Original, slog.New(slog.DiscardHandler))
		}
		return err
	}
	// Without a master file and a folder salt, the revision would mean this machine's /srv/salt.
	master := filepath.Join(cfg.Dir, cfg.Kind.String())
	if exists(master) && !exists(elsewhere.Move(master)) && !exists(elsewhere.Move(filepath.Join(cfg.Dir, "salt"))) {
		elsewhere.KeepSettings = true
		c.notes = append(c.notes, fmt.Sprintf("The revision has no %s, so that of the working tree was used for both sides.", c.shown(master)))
	}
	err := open()
	if err != nil && c.export.Err() == nil && !elsewhere.KeepSettings {
		c.noteBroken("the configuration, so that of the working tree was taken", err)
		elsewhere.KeepSettings = true
		err = open()
	}
	if err == nil && needsAll {
		c.export.Complete(ctx)
	}
	return errors.Join(c.export.Err(), err)
}

// noteShared says what is the same on both sides, whatever has been done to it.
func (c *comparison) noteShared(cfg *config.Config) {
	isInside := func(root string) bool { _, inside := c.tree.Rel(root); return inside }
	c.note("These roots are outside the repository "+c.tree.Top+", and are the same on both sides", slices.DeleteFunc(rootsOf(cfg), isInside))
	c.note("The repository ignores these or does not track them, so they are the same on both sides", c.export.Borrowed)
	c.note("These submodules are not checked out, and are empty on both sides", c.export.Absent)
	if c.before.UsesGit() || c.after.UsesGit() {
		c.notes = append(c.notes, "Git remotes were read as they are now, at the branches and tags that each side's settings name.")
	}
}

// comparePythonPath names the files there that differ. Any host may import them.
func (c *comparison) comparePythonPath(cfg *config.Config) error {
	type settings struct {
		Folders []string `setting:"python_path"`
	}
	for _, folder := range config.Read[settings](cfg).Folders {
		folder, inside := c.tree.Rel(folder)
		if !inside {
			continue
		}
		changed, err := c.changedFiles()
		if err != nil {
			return err
		}
		for _, name := range changed {
			// A submodule is named as a whole.
			if gitcache.Overlaps(name, folder) && filepath.Ext(name) != ".pyc" {
				c.inPythonPath = append(c.inPythonPath, diffreport.File{Name: name, Change: diffreport.Changed, Note: "it is in python_path"})
			}
		}
	}
	return nil
}
