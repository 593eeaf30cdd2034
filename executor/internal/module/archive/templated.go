package archive

import (
	"context"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/bind/blank"
	"pinch/internal/salt/render"
)

// templateArg lets the paths of a function be templates.
type templateArg struct {
	Template blank.Text `arg:"template"` // The engine to render the paths with: jinja.
}

// render renders each of paths in place.
func (t templateArg) render(ctx context.Context, h *host.Host, paths ...*bind.Path) error {
	for _, path := range paths {
		if t.Template == "" || *path == "" {
			continue
		}
		text, err := h.RenderText(ctx, string(t.Template), render.Source{Text: string(*path), Saltenv: h.Saltenv("")})
		if err != nil {
			return err
		}
		*path = bind.Path(text)
	}
	return nil
}

// renderWith also reads sources, which is a list or one text with commas. That is cut only once it is rendered,
// since a template has commas of its own.
func (t templateArg) renderWith(ctx context.Context, h *host.Host, sources value.Value, others ...*bind.Path) (all paths, err error) {
	_, isList := value.Items(sources)
	for _, source := range value.Strings(value.OneOrMany(sources)) {
		path := bind.Path(source)
		if err := t.render(ctx, h, &path); err != nil {
			return nil, err
		}
		parts := []string{string(path)}
		if !isList {
			parts = strings.Split(string(path), ",")
		}
		for _, part := range parts {
			all = append(all, strings.TrimSpace(part))
		}
	}
	return all, t.render(ctx, h, others...)
}
