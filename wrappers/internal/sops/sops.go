// Package sops decrypts the files that sops has encrypted. It is for the controller alone. It starts the sops
// program, which finds the keys by its own rules, and passes text to and from it only through pipes.
package sops

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"pinch/internal/base/fault"
	"pinch/internal/base/memo"
	"pinch/internal/base/role"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/platform/program"
	"pinch/internal/salt/secret"
	"pinch/internal/salt/yaml"
)

// slots bounds sops in the whole process: each takes some tens of megabytes.
var slots = make(chan struct{}, max(runtime.NumCPU(), 4))

// Files decrypts each file once. It is safe for concurrent use.
type Files struct {
	Role    role.Role
	Timeout time.Duration
	// Secrets is given each string that was encrypted.
	Secrets *secret.Set

	known memo.Map[question, value.Value]
}

type question struct {
	text string
	// whole says what to make of a file that sops took for one piece of text, as it does any whose ending it does not know.
	whole wholeFile
}

type wholeFile int

const (
	never wholeFile = iota
	asYAML
	asText
)

// errNotEncrypted is a file that only mentions what sops writes.
var errNotEncrypted = errors.New("sops has not encrypted this")

// Decrypt returns a file's data. It reports false for a file that sops has not encrypted.
// One that was encrypted as a whole, such as a.sls or key.pem, is read as YAML or, with keepText, gives its text.
func (f *Files) Decrypt(ctx context.Context, path, text string, keepText bool) (data value.Value, encrypted bool, err error) {
	if !strings.Contains(text, "sops") || !strings.Contains(text, "mac") {
		return nil, false, nil
	}
	q := question{text, asYAML}
	if strings.HasSuffix(path, ".json") {
		q.whole = never
	} else if keepText {
		q.whole = asText
	}
	data, err = f.known.Get(ctx, q, func() (value.Value, error) { return f.decrypt(ctx, q) })
	switch {
	case errors.Is(err, errNotEncrypted):
		return nil, false, nil
	case err != nil:
		return nil, true, fault.Place{File: path}.Errorf("%w", err)
	}
	return value.DeepCopy(data), true, nil
}

func (f *Files) decrypt(ctx context.Context, q question) (value.Value, error) {
	text, format := strings.TrimPrefix(q.text, "\ufeff"), "json"
	parsed, err := pyjson.Load(text)
	if err != nil {
		format = "yaml"
		parsed, _ = yaml.Load(text) // What does not parse is not sops's, and may be a template.
	}
	sealed, _ := parsed.(*value.Dict)
	if !secret.IsSopsFile(sealed) {
		return nil, errNotEncrypted
	}
	sealed.Delete("sops")
	if err := f.Role.Reach("sops"); err != nil {
		return nil, err
	}
	data, err := f.run(ctx, format, text)
	if err != nil {
		return nil, err
	}
	var plain value.Value = data
	whole, isText := data.At("data").(string)
	if format == "yaml" {
		applyMergeKeys(data)
	} else if isText && data.Len() == 1 && q.whole != never {
		plain, err = q.whole.read(whole)
	}
	f.hide(sealed, plain)
	return plain, err
}

func (w wholeFile) read(text string) (value.Value, error) {
	if strings.ContainsRune(text, utf8.RuneError) {
		return nil, errors.New("what sops encrypted is not text in UTF-8, and would not come out unchanged; encrypt its Base64")
	}
	if w == asText {
		return text, nil
	}
	data, err := yaml.LoadOrdered(text)
	if err != nil {
		// The parser's own words could quote a secret, which is not known as one yet.
		return nil, fmt.Errorf("line %d of what sops decrypted is not valid YAML; no Jinja runs on it", fault.Of(err).Line)
	}
	return data, nil
}

// run asks for JSON, in which a string cannot be taken for a number or a date.
func (f *Files) run(ctx context.Context, format, text string) (*value.Dict, error) {
	slots <- struct{}{}
	defer func() { <-slots }()
	ctx, cancel := program.Within(ctx, f.Timeout, "ext_pillar_timeout")
	defer cancel()
	command := program.Command(ctx, "sops", "--decrypt", "--input-type", format, "--output-type", "json", "/dev/stdin")
	command.Stdin = strings.NewReader(text)
	printed, err := program.Output(ctx, command)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("it is encrypted by sops, which is not installed on the controller")
	} else if err != nil {
		return nil, fmt.Errorf("sops could not decrypt it: %w", err)
	}
	parsed, _ := pyjson.Load(printed) // Its error could quote a secret.
	data, isDict := parsed.(*value.Dict)
	if !isDict {
		return nil, errors.New("what sops printed for it is not a mapping")
	}
	return data, nil
}

// hide makes a secret of each string that the encrypted file does not show.
func (f *Files) hide(sealed, plain value.Value) {
	shown := map[string]bool{}
	eachString(sealed, func(text string) { shown[text] = true })
	eachString(plain, func(text string) {
		if !shown[text] {
			f.Secrets.Add(text)
		}
	})
}

// applyMergeKeys does what YAML's << asks for, which sops passes on as a key like any other.
func applyMergeKeys(data value.Value) {
	items, _ := value.Items(data)
	dict, isDict := data.(*value.Dict)
	if isDict {
		items = dict.Values()
	}
	for _, item := range items {
		applyMergeKeys(item)
	}
	if !dict.Has("<<") {
		return
	}
	merged, _ := dict.Delete("<<")
	for _, source := range value.OneOrMany(merged) {
		defaults, _ := source.(*value.Dict)
		for key, v := range defaults.All() {
			if !dict.Has(key) {
				dict.Set(key, v)
			}
		}
	}
}
