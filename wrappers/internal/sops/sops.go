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

	byText memo.Map[string, value.Value]
}

// errNotEncrypted is a file that only mentions what sops writes.
var errNotEncrypted = errors.New("sops has not encrypted this")

// Decrypt returns a file's data. It reports false for a file that sops has not encrypted.
func (f *Files) Decrypt(ctx context.Context, path, text string) (data value.Value, encrypted bool, err error) {
	if !holdsCiphertext(text) { // The mac is one, whatever else is.
		return nil, false, nil
	}
	data, err = f.byText.Get(ctx, text, func() (value.Value, error) { return f.decrypt(ctx, path, text) })
	switch {
	case errors.Is(err, errNotEncrypted):
		return nil, false, nil
	case err != nil:
		return nil, true, fault.Place{File: path}.Errorf("%w", err)
	}
	return value.DeepCopy(data), true, nil
}

func (f *Files) decrypt(ctx context.Context, path, text string) (value.Value, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	format := "json"
	parsed, err := pyjson.Load(text)
	if err != nil {
		format = "yaml"
		parsed, _ = yaml.Load(text) // What does not parse is not sops's, and may be a template.
	}
	sealed, _ := parsed.(*value.Dict)
	if !sealed.DictAt("sops").Has("mac") {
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
	// sops takes a file whose ending it does not know, such as .sls, for one piece of text.
	whole, isText := data.At("data").(string)
	var plain value.Value = data
	switch {
	case format == "yaml":
		applyMergeKeys(data)
	case isText && data.Len() == 1 && !strings.HasSuffix(path, ".json"):
		if plain, err = yaml.LoadOrdered(whole); err != nil {
			// The parser's own words could quote a secret, which is not known as one yet.
			return nil, fmt.Errorf("line %d of what sops decrypted is not valid YAML; no Jinja runs on it", fault.Of(err).Line)
		}
	}
	f.hide(sealed, plain)
	return plain, nil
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
	eachString(sealed, nil, func(_ []string, text string) { shown[text] = true })
	eachString(plain, nil, func(_ []string, text string) {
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
