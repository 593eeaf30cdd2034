package fileclient

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pinch/internal/proto/startup"
)

const (
	// A cached file that no job has used for this long is removed.
	unusedTime = 30 * 24 * time.Hour
	// Pruning, and noting that a file was used, each happen at most this often.
	pruneInterval = 24 * time.Hour
)

// touch notes that a cached file was used.
func touch(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > pruneInterval {
		_ = os.Chtimes(path, time.Now(), time.Now()) // At worst it is fetched again.
	}
}

// Prune removes cached files that are no longer used, and what killed jobs left
// half written. A failure costs only space.
func (c *Client) Prune() {
	if len(c.listings)+len(c.downloaded) == 0 {
		return
	}
	marker := filepath.Join(c.cacheDir, "pruned")
	if info, err := os.Stat(marker); err == nil && time.Since(info.ModTime()) < pruneInterval {
		return
	}
	_ = os.WriteFile(marker, []byte("\n"), 0o600)
	for _, kind := range []string{"files", "extrn_files", "localfiles", listingsFolder, startup.KeysFolder} {
		_ = filepath.WalkDir(filepath.Join(c.cacheDir, kind), func(path string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return nil //nolint:nilerr // The rest can still be pruned.
			}
			limit := unusedTime
			if strings.HasPrefix(d.Name(), ".pinch-") {
				limit = pruneInterval
			}
			if info, err := d.Info(); err == nil && time.Since(info.ModTime()) > limit {
				_ = os.Remove(path)
			}
			return nil
		})
	}
}
