package extpillar

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/base/fault"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
	"pinch/internal/salt/render"
)

// keptNewlines holds the globs of the files that keep their final newline.
type keptNewlines []string

// UnmarshalArg implements bind.Unmarshaler.
func (k *keptNewlines) UnmarshalArg(v value.Value) error {
	globs, isList := value.Items(v)
	switch {
	case isList:
		*k = value.Strings(globs)
	case v == true:
		*k = keptNewlines{"*"}
	case v != false:
		return errors.New("must be true, false or a list of globs")
	}
	return nil
}

func (k keptNewlines) has(name string) bool {
	return slices.ContainsFunc(k, func(glob string) bool { return fnmatch.Match(glob, name) })
}

// A treeWalk turns the folders of file_tree into data for one host.
type treeWalk struct {
	fileTree
	Request
}

// folder reads the folder at path. within is its place under the folder of the host or nodegroup, and parents are the folders on the way.
func (w treeWalk) folder(ctx context.Context, path, within string, parents []fs.FileInfo) (*value.Dict, error) {
	self, err := w.disk.stat(ctx, path)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, self) }) {
		return nil, atPath(path, errors.New("it is a link to a folder that holds it"))
	}
	entries, err := w.disk.list(ctx, path)
	if err != nil {
		return nil, err
	}
	data := value.NewDict()
	for _, entry := range entries {
		name, child := entry.Name(), filepath.Join(path, entry.Name())
		info, err := w.disk.stat(ctx, child)
		if err != nil {
			return nil, err
		}
		var content value.Value
		switch {
		case !info.IsDir():
			// To the globs of keep_newline, a file at the top is ./NAME, as in Salt.
			content, err = w.file(ctx, child, w.KeepNewline.has(within+"/"+name))
		case entry.IsDir() || w.FollowDirLinks:
			content, err = w.folder(ctx, child, filepath.Join(within, name), append(parents, self))
		default:
			content = value.NewDict()
		}
		if err != nil {
			return nil, err
		}
		data.Set(name, content)
	}
	return data, nil
}

func (w treeWalk) file(ctx context.Context, path string, keepNewline bool) (value.Value, error) {
	text, err := w.disk.read(ctx, path)
	if err != nil {
		return nil, err
	}
	plain, encrypted, err := w.Decrypt(ctx, path, text, true)
	if err != nil {
		return nil, err
	}
	if encrypted {
		var isText bool
		if text, isText = plain.(string); !isText {
			return plain, nil
		}
	}
	if !keepNewline {
		text = strings.TrimSuffix(text, "\n")
	}
	switch {
	case w.Template && !encrypted:
		return w.render(ctx, path, text)
	case !utf8.ValidString(text):
		return value.Bytes(text), nil
	}
	return text, nil
}

func (w treeWalk) render(ctx context.Context, path, text string) (value.Value, error) {
	if !utf8.ValidString(text) {
		return nil, atPath(path, errors.New("it is not text in UTF-8, so it cannot be a template"))
	}
	start := strings.TrimPrefix(text, "\ufeff")
	namesRenderers := strings.HasPrefix(start, "#!") && !strings.HasPrefix(start, "#!/")
	if !namesRenderers && w.RenderDefault == "" && strings.TrimSpace(text) != "" {
		// Salt's manual promises the setting renderer here, but Salt runs none.
		lost := fault.Place{File: path}.Errorf("file_tree gives {} for this file, as Salt does, since nothing names its renderers")
		return value.NewDict(), w.Renderer.Tolerate(lost.WithHint("set render_default, or start the file with a line such as #!jinja|yaml"))
	}
	renderer := *w.Renderer
	renderer.Files = w.StateFiles // As in Salt, and unlike the templates of the pillar.
	renderer.Opts = renderer.Opts.Copy()
	renderer.Opts.Update(value.DictOf("renderer_blacklist", w.Forbidden, "renderer_whitelist", w.Allowed))
	source := render.Source{Text: text, LocalPath: path, Saltenv: "base"}
	data, err := renderer.Data(ctx, source, w.RenderDefault)
	return data, w.judge(err, text, func() error {
		_, err := renderer.Check(ctx, source)
		return err
	})
}
