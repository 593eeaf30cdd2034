package fileserver

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pinch/internal/platform/atomicfile"
)

// A file changed twice within one tick of its file system's clock keeps its
// change time, so the hash of a file this young is not remembered.
const settleTime = 2 * time.Second

func (v version) settled() bool { return time.Since(time.Unix(0, v.changed)) > settleTime }

func hashContent(r io.Reader, buffer []byte) (string, error) {
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, struct{ io.Reader }{r}, buffer); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// hash returns the SHA-256 of a file, or "". That of a large file is remembered
// between runs under its version.
func (s *Server) hash(at *place) string {
	f, err := open(at)
	if err != nil {
		return ""
	}
	defer f.file.Close()
	v := f.version
	if v.size <= eagerFileBytes || s.config.CacheDir == "" {
		sum, _ := hashContent(f, nil)
		return sum
	}
	name := sha256.Sum256([]byte(at.full()))
	record := filepath.Join(s.config.CacheDir, "hashes", hex.EncodeToString(name[:16]))
	identity := fmt.Sprintf("1 %d %d %d %d %d ", v.device, v.inode, v.size, v.modified, v.changed)
	if text, err := os.ReadFile(record); err == nil {
		if sum, ok := strings.CutPrefix(string(text), identity); ok && len(sum) == 2*sha256.Size {
			return sum
		}
	}
	settled := v.settled()
	sum, err := hashContent(f, make([]byte, 256<<10))
	if err == nil && settled && os.MkdirAll(filepath.Dir(record), 0o700) == nil {
		_ = atomicfile.Write(record, strings.NewReader(identity+sum), 0o600) // Without it, the next run hashes again.
	}
	return sum
}
