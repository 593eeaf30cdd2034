package pkgrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/module/pkgrepo/aptsource"
	"pinch/executor/internal/module/pkgrepo/pgpkey"
	"pinch/internal/lang/value"
)

func keyIDs(given value.Value) ([]string, error) {
	var ids []string
	for _, item := range value.OneOrMany(given) {
		if !value.Truth(item) {
			continue
		}
		id := strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(value.Str(item), " ", "")), "0X")
		// YAML has read both 0x5072E1F5 and 12345678 as numbers.
		if number, isNumber := item.(int64); isNumber && len(id) != 8 && len(id) != 16 {
			id = fmt.Sprintf("%08X", number)
		}
		if len(id) < 8 || strings.Trim(id, "0123456789ABCDEF") != "" {
			return nil, fmt.Errorf("keyid %s is not 8 or more hexadecimal digits", value.Repr(item))
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// An aptKey is a key that is yet to be installed.
type aptKey struct {
	path string // Empty for apt's common keys.
	// have is what apt trusts for the entry now.
	have pgpkey.Ring
	// keepOthers adds the key to its file, instead of replacing what that holds.
	keepOthers bool
	get        func(ctx context.Context) (pgpkey.Ring, error)
}

func (k *aptKey) install(ctx context.Context) error {
	ring, err := k.get(ctx)
	if err != nil || k.have.Covers(ring...) {
		return err
	}
	if k.path != "" && k.keepOthers {
		others := slices.DeleteFunc(k.have, func(old pgpkey.Key) bool { return ring.Has(old.Fingerprints[0]) })
		ring = append(others, ring...)
	}
	if k.path != "" {
		return writeRing(k.path, ring)
	}
	for _, key := range ring {
		if k.have.Covers(key) {
			continue
		}
		if err := writeRing(filepath.Join(trustedDir, key.Fingerprints[0]+".gpg"), pgpkey.Ring{key}); err != nil {
			return err
		}
	}
	return nil
}

func parseKey(text, origin string) (pgpkey.Ring, error) {
	ring, err := pgpkey.Parse([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("cannot use the key from %s: %w", fileclient.Redact(origin), err)
	}
	return ring, nil
}

// keyPlace says where the key of an entry belongs: in the file that the state's own signed-by
// names, or else among the common keys. A keyring that only the host's entry names is not the state's to write.
func (s aptStore) keyPlace(ctx context.Context, l lookup) (key *aptKey, err error) {
	key = &aptKey{}
	if named := l.wanted.Keyrings(); len(named) > 0 {
		key.path = named[0]
	}
	key.keepOthers = slices.ContainsFunc(l.sources.Entries(), func(e *aptsource.Entry) bool {
		return !e.Disabled && e.Site() != l.wanted.Site() && slices.Contains(e.Keyrings(), key.path)
	})
	key.have, err = s.trusted(ctx, key.path)
	if matches := l.sources.Matches(l.wanted); key.path == "" && len(matches) > 0 {
		embedded, _ := pgpkey.Parse([]byte(matches[0].EmbeddedKey())) // Most entries have none.
		key.have = slices.Concat(key.have, embedded, readRings(matches[0].Keyrings()...))
	}
	return key, err
}

// keyToInstall returns nil if the host has the key.
func (s aptStore) keyToInstall(ctx context.Context, d definition, l lookup, entry *aptsource.Change) (key *aptKey, warnings []string, err error) {
	ids, err := keyIDs(d.KeyID)
	if err != nil || (!d.hasKey() && l.ppa == nil) {
		return nil, nil, err
	}
	if key, err = s.keyPlace(ctx, l); err != nil {
		return nil, nil, err
	}
	// As in Salt, arguments that cannot work do not matter while there is nothing to do.
	if key.path == "" && !d.AptKey && entry != nil {
		return nil, nil, errors.New("aptkey is False, so the entry needs a signed-by option that says where the key belongs")
	}
	given := d.KeyURL != "" || d.KeyText != ""
	lacking := slices.DeleteFunc(slices.Clone(ids), key.have.Has)
	switch {
	case l.ppa != nil && !given:
		isNew := entry != nil && entry.Old == nil
		if !isNew && (key.path == "" || len(key.have) > 0) {
			return nil, nil, nil
		}
		key.get = func(ctx context.Context) (pgpkey.Ring, error) { return l.ppa.key(ctx, s, d, ids) }
	case len(ids) > 0 && (d.KeyServer != "" || !given):
		if len(lacking) == 0 {
			return nil, nil, nil
		} else if d.KeyServer == "" {
			return nil, nil, errors.New("both keyserver and keyid options required.")
		}
		key.keepOthers = true
		key.get = func(ctx context.Context) (pgpkey.Ring, error) { return s.receive(ctx, d.KeyServer, lacking) }
	default:
		source := keySource{s.host, d, l.wanted.Site() + " " + l.wanted.Dist}
		read := func(text string) (pgpkey.Ring, error) { return givenKey(text, d, ids) }
		isInstalled := func(text string) (bool, error) {
			ring, err := read(text)
			return err == nil && key.have.Covers(ring...), err
		}
		key.get = func(ctx context.Context) (pgpkey.Ring, error) {
			text, err := source.text(ctx)
			if err != nil {
				return nil, err
			}
			return read(text)
		}
		// A key that is needed in any case is not fetched for a preview, when HTTPS may not work yet.
		if !source.isRemote() || (entry == nil && len(key.have) > 0) {
			installed, warnings, err := source.check(ctx, isInstalled)
			if installed || err != nil {
				return nil, warnings, err
			}
		}
	}
	return key, l.unusedKeyWarnings(key), nil
}

// unusedKeyWarnings warns of a common key that the entry's own signed-by keeps apt from using.
func (l lookup) unusedKeyWarnings(key *aptKey) []string {
	for _, e := range l.sources.Matches(l.wanted) {
		hasOwnKey := len(e.Keyrings()) > 0 || e.EmbeddedKey() != ""
		if key.path == "" && !e.Disabled && hasOwnKey {
			return []string{"the entry in " + e.File + " has a signed-by of its own, and apt uses no other key for it: name signed-by to replace that"}
		}
	}
	return nil
}

// givenKey reads the text of key_url or key_text, which must have the keys that keyid names.
func givenKey(text string, d definition, ids []string) (pgpkey.Ring, error) {
	ring, err := parseKey(text, cmp.Or(d.KeyURL, "key_text"))
	for _, id := range ids {
		if err == nil && !ring.Has(id) {
			return nil, fmt.Errorf("the key that was given is not %s", id)
		}
	}
	return ring, err
}
