package file

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/place"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/salt/bind"
)

// content is what a file should hold: that of source, or else text.
type content struct {
	source *fileclient.File
	text   string
	inline bool // Written in the state, not taken from a source.
}

func (c *content) open(ctx context.Context) (io.ReadCloser, error) {
	switch {
	case c == nil:
		return io.NopCloser(strings.NewReader("")), nil
	case c.source == nil:
		return io.NopCloser(strings.NewReader(c.text)), nil
	}
	return c.source.Open(ctx)
}

// head returns enough of the content to tell whether it is too large for a diff, and all of it if it is not.
func (c *content) head(ctx context.Context) (string, error) {
	r, err := c.open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, place.MaxDiffBytes+1))
	return string(text), err
}

func (c *content) sameAs(ctx context.Context, path string, info fs.FileInfo) (bool, error) {
	if atomicfile.IsKernelFile(path, info) {
		return c.sameAsSetting(ctx, path)
	}
	if c.source != nil {
		return c.source.SameAs(ctx, path)
	}
	if info.Size() != int64(len(c.text)) {
		return false, nil
	}
	old, err := os.ReadFile(path)
	return string(old) == c.text, err
}

// sameAsSetting is for a file in /proc or /sys, which has no true size and ends its value with a newline.
func (c *content) sameAsSetting(ctx context.Context, path string) (bool, error) {
	old, err := readHead(path, place.MaxDiffBytes)
	if err != nil {
		return false, nil //nolint:nilerr // Some can only be written.
	}
	r, err := c.open(ctx)
	if err != nil {
		return false, err
	}
	defer r.Close()
	text, err := io.ReadAll(io.LimitReader(r, place.MaxDiffBytes))
	// Some list their choices, with the current one in brackets.
	isChosen := slices.Contains(strings.Fields(old), "["+strings.TrimSpace(string(text))+"]")
	return isChosen || slices.Equal(strings.Fields(old), strings.Fields(string(text))), err
}

// diff reads a source that is small enough into c.text, so that it is fetched only once.
func (c *content) diff(ctx context.Context, path string, info fs.FileInfo) (string, error) {
	size := int64(len(c.text))
	if c.source != nil {
		size = c.source.Size
		if fileclient.IsRemote(c.source.URL) {
			cached, err := c.source.Cache(ctx)
			if err != nil {
				return "", err
			}
			download, err := os.Stat(cached)
			if err != nil {
				return "", err
			}
			size = download.Size()
		}
	}
	old, err := readHead(path, place.MaxDiffBytes)
	switch {
	case err != nil && atomicfile.IsKernelFile(path, info):
		return "Write to a file that cannot be read", nil
	case err != nil:
		return "", err
	case max(size, info.Size()) <= place.MaxDiffBytes:
	case place.IsText(old):
		return place.TooLarge, nil
	default:
		return "Replace binary file", nil
	}
	if c.source != nil {
		r, err := c.source.Open(ctx)
		if err != nil {
			return "", err
		}
		defer r.Close()
		text, err := io.ReadAll(r)
		if err != nil {
			return "", err
		}
		c.source, c.text = nil, string(text)
	}
	return place.Diff(old, c.text), nil
}

func readHead(path string, limit int64) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, limit))
	return string(text), err
}

// A placement is one file as it should be. file.managed, file.recurse and
// file.serialize each come down to these.
type placement struct {
	name     string
	content  *content // Without it, a file that exists keeps what it holds and a new one is empty.
	perms    place.Perms
	makeDirs bool
	dirMode  bind.Optional[bind.Mode]
	hideDiff bool
	diffsNew bool // Whether a new file has a diff too.
	noFollow bool
	backup   string
	check    checker
	labels   labels
}

// stat returns the path that will be written and what is there now, or nil.
func (p placement) stat() (path string, info fs.FileInfo, err error) {
	if p.noFollow {
		info, err = place.LstatIfExists(p.name)
		return p.name, info, err
	}
	return place.Follow(p.name)
}

// plan returns nil when the file is as it should be.
func (p placement) plan(ctx context.Context, h *host.Host) (*state.Step, error) {
	path, info, err := p.stat()
	switch {
	case err != nil:
		return nil, err
	case info == nil:
		return p.create(ctx, h, path)
	case info.IsDir():
		return nil, fmt.Errorf("Specified target %s is a directory", p.name)
	}
	return p.update(ctx, h, path, info)
}

// update is plan for what exists. Without content, that may be a folder.
func (p placement) update(ctx context.Context, h *host.Host, path string, info fs.FileInfo) (*state.Step, error) {
	diff, err := p.diff(ctx, h, path, info)
	if err != nil {
		return nil, err
	}
	changes := value.NewDict()
	if diff != "" {
		changes.Set("diff", diff)
		if err := place.NeedWritable(path); err != nil {
			return nil, err
		}
	}
	changes.Update(p.perms.Changes(info))
	relabel, err := p.labels.changes(ctx, path, info)
	changes.Update(relabel)
	if err != nil || changes.Len() == 0 {
		return nil, err
	}
	unshown := func(ctx context.Context) state.Unshown { return p.unshown(ctx, path, info, diff != "") }
	return &state.Step{Predicted: p.pending(changes), Unshown: unshown, Run: func(ctx context.Context) (state.Outcome, error) {
		var err error
		if diff != "" {
			err = p.write(ctx, h, path)
		} else {
			err = p.perms.Apply(path)
		}
		if err != nil {
			return state.Outcome{}, err
		}
		for _, key := range relabel.Keys() {
			changes.Delete(key)
		}
		return p.finish(ctx, path, changes)
	}}, nil
}

func (p placement) pending(changes *value.Dict) state.Outcome {
	return state.Outcome{Changes: changes, Comment: "The file " + p.name + " is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."}
}

func (p placement) finish(ctx context.Context, path string, changes *value.Dict) (state.Outcome, error) {
	relabelled, err := p.labels.apply(ctx, path)
	changes.Update(relabelled)
	if changes.Has("new") {
		return state.Outcome{Changes: changes, Comment: "Empty file"}, err
	}
	return state.Outcome{Changes: changes, Comment: "File " + p.name + " updated"}, err
}

// diff returns "" when the content stays.
func (p placement) diff(ctx context.Context, h *host.Host, path string, info fs.FileInfo) (string, error) {
	if p.content == nil {
		return "", nil
	}
	if place.IsLink(info) {
		return "Replace symbolic link with regular file", nil
	}
	// A masked unit is a link to /dev/null, which must get neither its content nor its mode.
	if !info.Mode().IsRegular() {
		return "", fmt.Errorf("Specified target %s is not a regular file", path)
	}
	switch same, err := p.content.sameAs(ctx, path, info); {
	case err != nil || same:
		return "", err
	case bind.Settings[settings](h.Opts).HideTemplates:
		return "<Obfuscated Template>", nil
	case p.hideDiff:
		return place.Hidden, nil
	}
	return p.content.diff(ctx, path, info)
}

// newDiff is the diff from no content.
func (p placement) newDiff(ctx context.Context, h *host.Host) (string, error) {
	switch {
	case bind.Settings[settings](h.Opts).HideTemplates:
		return "<Obfuscated Template>", nil
	case p.hideDiff:
		return place.Hidden, nil
	}
	text, err := p.content.head(ctx)
	return cmp.Or(place.Diff("", text), "New file"), err
}

func (p placement) create(ctx context.Context, h *host.Host, path string) (*state.Step, error) {
	if !p.makeDirs {
		if err := place.NeedParent(path); err != nil {
			return nil, fault.Of(err).WithHint("make it with makedirs: True, or with file.directory")
		}
	}
	if err := place.NeedWritable(path); err != nil {
		return nil, err
	}
	predicted, diff := value.DictOf("newfile", p.name), "New file"
	if p.diffsNew && p.content != nil {
		var err error
		if diff, err = p.newDiff(ctx, h); err != nil {
			return nil, err
		}
		predicted = value.DictOf("diff", diff)
	}
	unshown := func(ctx context.Context) state.Unshown { return p.unshown(ctx, path, nil, true) }
	return &state.Step{Predicted: p.pending(predicted), Unshown: unshown, Run: func(ctx context.Context) (state.Outcome, error) {
		if err := p.write(ctx, h, path); err != nil {
			return state.Outcome{}, err
		}
		changes := value.DictOf("diff", diff)
		if p.content == nil {
			changes = value.DictOf("new", "file "+p.name+" created")
		}
		// Salt reports how a new file differs from a private one of its own user.
		reported := p.perms
		if !reported.Mode.Set && p.content != nil && !p.content.inline {
			reported = reported.WithMode(0o666 &^ place.Umask())
		}
		changes.Update(reported.ChangesFrom(os.Geteuid(), os.Getegid(), 0o600))
		return p.finish(ctx, path, changes)
	}}, nil
}

func (p placement) write(ctx context.Context, h *host.Host, path string) error {
	r, err := p.content.open(ctx)
	if err != nil {
		return err
	}
	defer r.Close()
	if len(p.check.commands) > 0 {
		if r, err = p.check.run(ctx, h, r, p.perms); err != nil {
			return err
		}
		defer r.Close()
	}
	if p.makeDirs {
		if err := place.MakeDirs(filepath.Dir(path), p.parentPerms()); err != nil {
			return err
		}
	}
	if err := keepBackup(h, p.backup, path); err != nil {
		return err
	}
	return place.Install(path, r, p.perms)
}

// parentPerms lets into new folders whoever may use the file, unless dir_mode is given.
func (p placement) parentPerms() place.Perms {
	if p.dirMode.Set || !p.perms.Mode.Set {
		return p.perms.With(p.dirMode)
	}
	mode := p.perms.Mode.Value & 0o777
	for _, search := range []bind.Mode{0o100, 0o010, 0o001} {
		if mode&(search*7) != 0 {
			mode |= search
		}
	}
	return p.perms.WithMode(mode)
}
