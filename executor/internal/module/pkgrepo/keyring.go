package pkgrepo

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"pinch/executor/internal/module/pkgrepo/aptsource"
	"pinch/executor/internal/module/pkgrepo/pgpkey"
)

const (
	trustedFile = aptDir + "/trusted.gpg"
	trustedDir  = aptDir + "/trusted.gpg.d"
	// aptWithoutTrustedFile is the first version of apt that does not read trustedFile.
	aptWithoutTrustedFile = "2.9.24"
)

// commonKeyFiles returns the files whose keys are trusted for every repository without signed-by.
func commonKeyFiles(withTrustedFile bool) []string {
	paths := aptsource.Parts(trustedDir, ".gpg", ".asc")
	if withTrustedFile {
		paths = append(paths, trustedFile)
	}
	return paths
}

// trusted returns the keys that this host's apt reads from a signed-by file or, without one, from its common files.
func (s aptStore) trusted(ctx context.Context, path string) (pgpkey.Ring, error) {
	if path != "" {
		return readRings(path), nil
	}
	if _, err := os.Stat(trustedFile); os.IsNotExist(err) {
		return readRings(commonKeyFiles(false)...), nil
	}
	have, err := s.manager.Inventory(ctx)
	return readRings(commonKeyFiles(s.manager.Compare(have.Version("apt"), aptWithoutTrustedFile) < 0)...), err
}

// readRings skips, as apt does, what is no keyring or is not in the form that its name says.
func readRings(paths ...string) pgpkey.Ring {
	var all pgpkey.Ring
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		if pgpkey.IsText(data) == (filepath.Ext(path) == ".asc") {
			ring, _ := pgpkey.Parse(data)
			all = append(all, ring...)
		}
	}
	return all
}

// writeRing writes the form that apt expects of the file's name, and removes a file that is left empty.
func writeRing(path string, ring pgpkey.Ring) error {
	switch {
	case len(ring) == 0:
		return os.Remove(path)
	case filepath.Ext(path) == ".asc":
		return writeFile(path, string(ring.Armored()))
	}
	return writeFile(path, string(ring.Binary()))
}

// ringsWithout returns what remains of each of the files that has one of the keys.
func ringsWithout(ids, paths []string) map[string]pgpkey.Ring {
	if len(ids) == 0 {
		return nil
	}
	rings := map[string]pgpkey.Ring{}
	for _, path := range paths {
		if ring := readRings(path); slices.ContainsFunc(ids, ring.Has) {
			rings[path] = slices.DeleteFunc(ring, func(k pgpkey.Key) bool { return slices.ContainsFunc(ids, k.Is) })
		}
	}
	return rings
}

func primaryIDs(ring pgpkey.Ring) []string {
	var ids []string
	for _, key := range ring {
		ids = append(ids, key.Fingerprints[0])
	}
	return ids
}
