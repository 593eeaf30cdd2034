package fileserver

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
)

// IsEmpty reports whether it is sure that no saltenv has a file.
func (p *Private) IsEmpty() bool {
	for _, env := range p.config.Envs {
		for _, dir := range env.Dirs {
			if strings.Contains(dir, anySaltenv) || !isEmptyFolder(dir) {
				return false
			}
		}
	}
	return p.config.Backend == nil
}

// isEmptyFolder is also true of one that is not there.
func isEmptyFolder(path string) bool {
	folder, err := os.OpenFile(path, openFlags, 0)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return errors.Is(err, io.EOF)
}
