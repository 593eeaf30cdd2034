package startup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
)

// A bundle carries the extra files: for each a header with the lengths of its
// name (2 bytes) and content (8 bytes), then both. An empty name ends it.
const bundleHeader = 10

// ExtraFile is a file that is sent ahead into the target's cache.
type ExtraFile struct {
	// Name is "<saltenv>/<path>".
	Name      string
	LocalPath string
}

// ExtraDigest identifies a set of files, so that a target that has it is not sent it again.
func ExtraDigest(files []ExtraFile) (string, error) {
	if len(files) == 0 {
		return "", nil
	}
	hash := sha256.New()
	for _, file := range files {
		info, err := os.Stat(file.LocalPath)
		if err != nil {
			return "", err
		}
		if !filepath.IsLocal(file.Name) || !info.Mode().IsRegular() {
			return "", fmt.Errorf("%s is not a file inside a saltenv", file.Name)
		}
		fmt.Fprintf(hash, "%q %d %d\n", file.Name, info.Size(), info.ModTime().UnixNano())
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:16]), nil
}

// WriteBundle writes the files in the form that the executor unpacks.
func WriteBundle(to io.Writer, files []ExtraFile) error {
	w := bufio.NewWriterSize(to, 64<<10)
	for _, file := range files {
		if err := writeEntry(w, file); err != nil {
			return err
		}
	}
	_, _ = w.Write(make([]byte, bundleHeader))
	return w.Flush()
}

func writeEntry(w io.Writer, file ExtraFile) error {
	f, err := os.Open(file.LocalPath)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint16(nil, uint16(len(file.Name)))
	header = binary.BigEndian.AppendUint64(header, uint64(info.Size()))
	if _, err = w.Write(append(header, file.Name...)); err == nil {
		_, err = io.CopyN(w, f, info.Size())
	}
	return err
}

// placeExtra fills the cache from the bundle that SFTP brought, or else, unless
// this set was placed before, from the stream that ask returns.
func placeExtra(s Settings, workDir string, ask func() (io.Reader, error)) error {
	root, err := os.OpenRoot(workDir)
	if err != nil {
		return err
	}
	defer root.Close()
	const placed = BinFolder + "/extra"
	var bundle io.Reader
	if s.extraFile != "" {
		f, err := os.Open(s.extraFile)
		if err != nil {
			return err
		}
		defer f.Close()
		_ = os.Remove(s.extraFile)
		bundle = f
	} else if digest, _ := root.ReadFile(placed); string(digest) == s.ExtraDigest {
		return nil
	} else if bundle, err = ask(); err != nil {
		return err
	}
	if err := root.MkdirAll(BinFolder, 0o700); err != nil {
		return err
	}
	if err := unpack(root, bundle, BinFolder+"/extra-"+s.Nonce+TempSuffix); err != nil {
		return fmt.Errorf("placing the extra files: %w", err)
	}
	return root.WriteFile(placed, []byte(s.ExtraDigest), 0o600)
}

// unpack reads no byte past the bundle's end, where the tunnel may follow.
func unpack(root *os.Root, bundle io.Reader, temp string) error {
	defer func() { _ = root.Remove(temp) }()
	for {
		var header [bundleHeader]byte
		if _, err := io.ReadFull(bundle, header[:]); err != nil {
			return err
		}
		name := make([]byte, binary.BigEndian.Uint16(header[:]))
		if _, err := io.ReadFull(bundle, name); err != nil || len(name) == 0 {
			return err
		}
		if !filepath.IsLocal(string(name)) {
			return fmt.Errorf("the name %q leaves the cache", name)
		}
		f, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.CopyN(f, bundle, int64(binary.BigEndian.Uint64(header[2:])))
		dest := path.Join("files", string(name))
		if err = errors.Join(err, f.Close(), root.MkdirAll(path.Dir(dest), 0o700)); err == nil {
			err = root.Rename(temp, dest)
		}
		if err != nil {
			return err
		}
	}
}
