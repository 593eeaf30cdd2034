// Package graincache remembers each host's grains between runs, so that targets
// can match on them without connecting. It touches only its files under cachedir.
package graincache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/platform/atomicfile"
)

const (
	// format is the version of the file's layout.
	format = int64(1)
	// maxSize bounds what one host can make the controller store.
	maxSize = 4 << 20
)

// Cache is the controller's cachedir.
type Cache string

func (c Cache) path(id string) (string, error) {
	if !filepath.IsLocal(id) || id == "." || strings.Contains(id, "/") {
		return "", fmt.Errorf("%q cannot name a folder in the cache", id)
	}
	return filepath.Join(string(c), "minions", id, "grains.json"), nil
}

// Load returns a host's grains, or nil if none are remembered. A file that
// cannot be read is an error: "no grains" would change which hosts match.
func (c Cache) Load(id string) (*value.Dict, error) {
	path, err := c.path(id)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	data, err := pyjson.Load(string(text))
	file, _ := data.(*value.Dict)
	switch {
	case err == nil && file.Has("format") && file.At("format") != format:
		return nil, fmt.Errorf("%s has format %s, and this pinch reads format %d; run grains.items on the host to write it again", path, value.Repr(file.At("format")), format)
	case err != nil || file.DictAt("grains") == nil:
		return nil, fmt.Errorf("%s is damaged; run grains.items on the host to write it again", path)
	}
	return file.DictAt("grains"), nil
}

// Save replaces what is remembered of a host.
func (c Cache) Save(id string, grains *value.Dict) error {
	path, err := c.path(id)
	if err != nil {
		return err
	}
	asText := func(v value.Value) value.Value { return value.Str(v) }
	text, err := pyjson.Dump(value.DictOf("format", format, "grains", grains), pyjson.Options{Default: asText})
	if err != nil {
		return err
	}
	if len(text) > maxSize {
		return fmt.Errorf("the grains of %s take more than the limit of %d bytes", id, maxSize)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	f.Disposable = true
	return f.Fill(strings.NewReader(text + "\n"))
}
