package api

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

// Limits on a request, beside max_request_body_size.
const (
	maxCommands = 100
	readTimeout = 30 * time.Second
)

// readBody returns the commands of a request, of which there is at least one.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) ([]*value.Dict, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.listening.MaxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d bytes", s.listening.MaxBody)
	}
	var data value.Value
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case err != nil:
	case kind == "application/json":
		data, err = pyjson.Load(string(body))
	case kind == "application/x-www-form-urlencoded":
		data, err = readForm(string(body))
	default:
		return nil, refuse(http.StatusUnsupportedMediaType, "send application/json or application/x-www-form-urlencoded")
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body cannot be read: %v", err)
	}
	var commands []*value.Dict
	for _, item := range value.OneOrMany(data) {
		fields, ok := item.(*value.Dict)
		if !ok {
			return nil, refuse(http.StatusBadRequest, "the body must be an object, or a list of them")
		}
		commands = append(commands, fields)
	}
	if len(commands) == 0 || len(commands) > maxCommands {
		return nil, refuse(http.StatusBadRequest, "the body must hold from 1 to %d commands", maxCommands)
	}
	return commands, nil
}

// readForm makes a list of a field that is repeated.
func readForm(body string) (value.Value, error) {
	form, err := url.ParseQuery(body)
	fields := map[string]value.Value{}
	for name, texts := range form {
		fields[name] = texts[0]
		if len(texts) > 1 {
			fields[name] = value.ListOf(texts...)
		}
	}
	return value.From(fields), err
}

// encode writes JSON, unless the caller asks for YAML.
func encode(r *http.Request, data *value.Dict) (contentType, text string, err error) {
	if strings.HasPrefix(r.Header.Get("Accept"), "application/x-yaml") {
		text, err = yaml.Dump(data, yaml.OutputterOptions())
		return "application/x-yaml", text, err
	}
	text, err = jobs.JSON(data)
	return "application/json", text + "\n", err
}
