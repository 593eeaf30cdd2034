package fileserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/internal/platform/atomicfile"
)

// Push stores content as <CacheDir>/minions/<ID>/files/<path>. A push that
// fails or is too large leaves an earlier file of that name as it was.
func (v *View) Push(_ context.Context, path string, content io.Reader) error {
	config := v.server.config
	if !config.Receive {
		return errors.New("the controller accepts no files: set file_recv: True in its config")
	}
	if !isPlainName(v.id) {
		return fmt.Errorf("the ID %q cannot be the name of a folder", v.id)
	}
	name := filepath.Clean(strings.TrimLeft(path, "/"))
	if !filepath.IsLocal(name) || name == "." || slices.Contains(strings.Split(path, "/"), "..") {
		return fmt.Errorf("%q is not a path within this host's folder", path)
	}
	dir := filepath.Join(config.CacheDir, "minions", v.id, "files")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := atomicfile.CreateIn(root, name, 0o600)
	if err != nil {
		return err
	}
	return f.Fill(&cappedReader{r: content, limit: config.ReceiveMaxBytes})
}

type cappedReader struct {
	r           io.Reader
	read, limit int64
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.read += int64(n)
	if c.read > c.limit {
		return 0, fmt.Errorf("the file is larger than file_recv_max_size (%d MB)", c.limit>>20)
	}
	return n, err
}
