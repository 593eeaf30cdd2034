package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/render"
)

// load reads a file on the host: its text, or what the renderers make of it.
func (r *request) load(ctx context.Context, h *host.Host, file bind.Path, rendered bool, pipeline string) (value.Value, error) {
	text, err := os.ReadFile(string(file))
	if err != nil || !rendered {
		return string(text), err
	}
	renderer, err := h.Renderer(ctx)
	if err != nil {
		return nil, err
	}
	source := render.Source{Text: string(text), LocalPath: string(file), Saltenv: h.Saltenv(""), Vars: value.DeepCopy(r.TemplateDict.Copy())}
	result, err := renderer.Data(ctx, source, cmp.Or(pipeline, renderer.DefaultPipeline()))
	if text, isText := result.(string); isText && strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "#!/") {
		_, result, _ = strings.Cut(text, "\n") // The line that names the renderers is not sent.
	}
	return result, err
}

// body returns what is sent, and its type if the body decides that.
func (r *request) body(ctx context.Context, h *host.Host) (body, contentType string, err error) {
	data := r.Data
	if r.DataFile != "" {
		if data, err = r.load(ctx, h, r.DataFile, r.DataRender, r.DataRenderer); err != nil {
			return "", "", err
		}
	}
	if fields, ok := data.(*value.Dict); ok {
		body = form(fields)
	} else if data != nil {
		body = value.Str(data)
	}
	if r.FormData {
		return r.asUpload(body)
	}
	return body, "", nil
}

func (r *request) asUpload(content string) (body, contentType string, err error) {
	if r.FormField == "" {
		return "", "", errors.New("formdata_fieldname is required when formdata=True")
	}
	var text strings.Builder
	parts := multipart.NewWriter(&text)
	var part io.Writer
	if r.FormFile == "" {
		part, err = parts.CreateFormField(r.FormField)
	} else {
		part, err = parts.CreateFormFile(r.FormField, r.FormFile)
	}
	if err != nil {
		return "", "", err
	}
	_, err = io.WriteString(part, content)
	err = errors.Join(err, parts.Close())
	return text.String(), parts.FormDataContentType(), err
}

func (r *request) setHeaders(ctx context.Context, h *host.Host, header http.Header) error {
	named, lines := r.HeaderDict, r.HeaderList
	if r.HeaderFile != "" {
		loaded, err := r.load(ctx, h, r.HeaderFile, r.HeaderRender, r.HeaderRenderer)
		if err != nil {
			return err
		}
		switch loaded := loaded.(type) {
		case *value.Dict:
			named = loaded
		case string:
			lines = strings.Split(loaded, "\n")
		default:
			return fmt.Errorf("%s must render to a dict or a text, not %s", r.HeaderFile, value.TypeName(loaded))
		}
	}
	for name, v := range named.All() {
		header.Set(value.Str(name), value.Str(v))
	}
	for _, line := range lines {
		if name, text, ok := strings.Cut(line, ":"); ok {
			header.Set(strings.TrimSpace(name), strings.TrimSpace(text))
		}
	}
	return nil
}
