package extpillar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/base/fault"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
	"pinch/internal/salt/saltjinja"
	"pinch/internal/salt/yaml"
)

// A stackRun reads one config of stack, and the files that it lists, for one host.
type stackRun struct {
	Request
	config, folder string
	// data is what has been merged so far, from earlier configs too.
	data *value.Dict
	// written has the text of the config, and of what has been imported.
	written []string
}

func (r *stackRun) mergeAll(ctx context.Context) error {
	paths, err := r.listedFiles(ctx)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := r.mergeFile(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

func (r *stackRun) mergeFile(ctx context.Context, path string) error {
	loaded, err := r.load(ctx, path)
	if err != nil || loaded == nil {
		return err
	}
	data, isDict := loaded.(*value.Dict)
	if !isDict {
		// A glob may well catch a README, which Salt passes over.
		return r.Renderer.Tolerate(fault.Place{File: path}.Errorf("stack takes nothing from this file: it holds a %s, not a mapping", value.TypeName(loaded)))
	}
	r.data, err = stackDicts(r.data, data, 0)
	if err != nil {
		return fault.InFile(path, err)
	}
	return nil
}

// load returns a file's data, which is the host's own to change.
func (r *stackRun) load(ctx context.Context, path string) (value.Value, error) {
	text, err := r.readText(ctx, path)
	if err != nil {
		return nil, err
	}
	if data, encrypted, err := r.Decrypt(ctx, path, text, false); encrypted {
		return data, err
	}
	out, err := r.render(ctx, path, text, map[string]value.Value{"ymlpath": path})
	if err != nil {
		return nil, err
	}
	var data value.Value
	isTemplate := len(out.Computed()) > 0
	if isTemplate {
		data, err = yaml.Load(out.Text)
	} else {
		data, err = r.documents.Get(ctx, out.Text, func() (value.Value, error) { return yaml.Load(out.Text) })
		data = value.DeepCopy(data)
	}
	if err != nil {
		return nil, invalidYAML(path, text, out, err)
	}
	return data, nil
}

func invalidYAML(path, source string, out jinja.Output, err error) error {
	f := fault.InFile(path, err)
	line := max(1, f.Line)
	f.Err = fmt.Errorf("invalid YAML: %w", f.Err)
	f.Excerpt = saltjinja.Excerpt(out.Text, line, !strings.HasPrefix(source, out.Text))
	if lines := out.SourceLines(); len(lines) > 0 {
		f.Line = lines[min(line, len(lines))-1]
	}
	return f
}

func (r *stackRun) readText(ctx context.Context, path string) (string, error) {
	text, err := r.disk.read(ctx, path)
	if err != nil {
		return "", err
	}
	// A config in UTF-16 would otherwise list only names that match nothing.
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", atPath(path, errors.New("it is not text in UTF-8"))
	}
	return strings.TrimPrefix(text, "\ufeff"), nil
}

var traverse = jinja.Define("data, key, default=None, delimiter=':'", func(c *jinja.Call) value.Value {
	key := c.Args[1]
	if text, isText := jinja.Text(key); isText {
		key = text
	}
	if found, ok := nested.Traverse(c.Args[0], key, c.Text(3)); ok {
		return found
	}
	return c.Args[2]
})

// render adds to vars those that every template sees.
func (r *stackRun) render(ctx context.Context, path, text string, vars map[string]value.Value) (jinja.Output, error) {
	vars["stack"] = r.data
	vars["pillar"] = value.From(r.SoFar)
	vars["minion_id"] = r.ID
	vars["pillarenv"] = r.Renderer.Opts.At("pillarenv")
	vars["__opts__"] = stackOpts(r.Request)
	vars["__grains__"] = value.From(r.Renderer.Grains)
	vars["__stack__"] = value.DictOf("traverse", traverse, "cfg_path", r.config)
	load := func(name string) (jinja.File, error) { return r.imported(ctx, name) }
	file := jinja.File{Name: path, Text: text}
	out, err := saltjinja.RenderBare(ctx, file, vars, r.Renderer.Functions, load)
	return out, r.judge(err, text, func() error { return saltjinja.ParseBare(file) })
}

// imported finds a template from the config's folder, whichever file asks for it.
func (r *stackRun) imported(ctx context.Context, name string) (jinja.File, error) {
	if slices.Contains(strings.Split(name, "/"), "..") {
		return jinja.File{}, fault.Reword(fs.ErrNotExist, fmt.Sprintf("template '%s' not found: stack allows no '..' in the name of one", name))
	}
	path := filepath.Join(r.folder, name)
	text, err := r.readText(ctx, path)
	if isAbsent(err) {
		return jinja.File{}, fault.Reword(fs.ErrNotExist, fmt.Sprintf("template '%s' not found in %s", name, r.folder))
	}
	if err != nil {
		return jinja.File{}, err
	}
	if _, encrypted, _ := r.Decrypt(ctx, path, text, false); encrypted {
		return jinja.File{}, fmt.Errorf("'%s' is encrypted by sops, and cannot be imported; list it in the config, and take its values from the variable stack", name)
	}
	r.written = append(r.written, text)
	return jinja.File{Name: path, Text: text}, nil
}
