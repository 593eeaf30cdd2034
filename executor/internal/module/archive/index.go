package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/module/archive/unpack"
)

// An index is what an archive held when it was last found extracted. It spares
// later runs the download and the reading.
type index struct {
	hash    string
	entries []unpack.Entry
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

func (s extractedState) indexPath(h *host.Host, source string) string {
	return filepath.Join(h.Files.CacheDir(), "archive_index", shortHash(filepath.Clean(string(s.Name)), source, s.Options))
}

// readIndex gives the zero index for a file that is missing or damaged.
func readIndex(path string) index {
	text, _ := os.ReadFile(path)
	hash, rest, _ := strings.Cut(string(text), "\n")
	x := index{hash: hash}
	for line := range strings.Lines(rest) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(fields) != 3 || len(fields[0]) != 1 {
			return index{}
		}
		name, nameErr := strconv.Unquote(fields[1])
		path, pathErr := strconv.Unquote(fields[2])
		if nameErr != nil || pathErr != nil {
			return index{}
		}
		x.entries = append(x.entries, unpack.Entry{Kind: unpack.Kind(fields[0][0]), Name: name, Path: path})
	}
	if x.entries == nil {
		return index{}
	}
	return x
}

func (x index) write(h *host.Host, path string) error {
	var text strings.Builder
	text.WriteString(x.hash + "\n")
	for _, e := range x.entries {
		fmt.Fprintf(&text, "%c\t%q\t%q\n", e.Kind, e.Name, e.Path)
	}
	return h.Files.Store(path, strings.NewReader(text.String()))
}
