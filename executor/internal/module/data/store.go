package data

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/platform/atomicfile"
)

const (
	// format changes when an older pinch could misread a store.
	format = int64(1)
	// pairsKey marks a dict that is stored as a list of [key, value], since JSON has only text for keys.
	pairsKey     = "__pairs__"
	lockPollTime = 20 * time.Millisecond
)

// Store is a dict that lasts between jobs, as the private file NAME.json in the work folder.
type Store string

func (s Store) path(h *host.Host) string { return filepath.Join(h.WorkDir, string(s)+".json") }

// Load returns what is stored. It needs no lock, since the file is replaced as a whole.
func (s Store) Load(h *host.Host) (*value.Dict, error) {
	text, err := os.ReadFile(s.path(h))
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewDict(), nil
	} else if err != nil {
		return nil, err
	}
	parsed, _ := pyjson.Load(string(text)) // What is not JSON has no format, and is refused below.
	file, _ := parsed.(*value.Dict)
	if version, _ := file.At("format").(int64); version > format {
		return nil, fmt.Errorf("%s is in format %d, and this pinch reads format %d; use the newer pinch that wrote it", s.path(h), version, format)
	}
	content, isWhole := decode(file.At(string(s)))
	stored, isDict := content.(*value.Dict)
	if file.At("format") != format || !isWhole || !isDict {
		return nil, fmt.Errorf("%s is damaged; repair it, or remove it to start with nothing stored", s.path(h))
	}
	return stored, nil
}

// Edit lets change alter what is stored, while no other job can. It writes only if change returns true.
func (s Store) Edit(ctx context.Context, h *host.Host, change func(stored *value.Dict) bool) error {
	lock, err := os.OpenFile(filepath.Join(h.WorkDir, string(s)+".lock"), os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := acquire(ctx, h, lock); err != nil {
		return err
	}
	stored, err := s.Load(h)
	if err != nil || !change(stored) {
		return err
	}
	text, err := pyjson.Dump(value.DictOf("format", format, string(s), encode(stored)), pyjson.Options{})
	if err != nil {
		return fmt.Errorf("that cannot be stored: %w", err)
	}
	return atomicfile.Write(s.path(h), strings.NewReader(text+"\n"), 0o600)
}

func acquire(ctx context.Context, h *host.Host, lock *os.File) error {
	for {
		err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		if err := h.Sleep(ctx, lockPollTime); err != nil {
			return err
		}
	}
}

func needsPairs(key value.Value) bool {
	text, isText := key.(string)
	return !isText || text == pairsKey
}

func encode(v value.Value) value.Value {
	list := value.NewList()
	if dict, isDict := v.(*value.Dict); isDict {
		if !slices.ContainsFunc(dict.Keys(), needsPairs) {
			return dict.CopyWith(encode)
		}
		for key, item := range dict.All() {
			list.Append(value.ListOf(key, encode(item)))
		}
		return value.DictOf(pairsKey, list)
	}
	items, isList := value.Items(v)
	if !isList {
		return v
	}
	for _, item := range items {
		list.Append(encode(item))
	}
	return list
}

func decode(v value.Value) (decoded value.Value, isWhole bool) {
	isWhole = true
	part := func(item value.Value) value.Value {
		item, ok := decode(item)
		isWhole = isWhole && ok
		return item
	}
	if items, isList := value.Items(v); isList {
		list := value.NewList()
		for _, item := range items {
			list.Append(part(item))
		}
		return list, isWhole
	}
	dict, isDict := v.(*value.Dict)
	if !isDict {
		return v, true
	}
	if !dict.Has(pairsKey) {
		dict = dict.CopyWith(part)
		return dict, isWhole
	}
	joined := value.NewDict()
	for _, item := range value.OneOrMany(dict.At(pairsKey)) {
		pair, _ := value.Items(item)
		if len(pair) != 2 {
			return nil, false
		}
		key := pair[0]
		if items, isList := value.Items(key); isList {
			key = value.Tuple(items)
		}
		if value.CheckHashable(key) != nil {
			return nil, false
		}
		joined.Set(key, part(pair[1]))
	}
	return joined, isWhole
}
