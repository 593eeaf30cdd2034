package unpack

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"

	"pinch/internal/salt/bind"
)

// maxWindowBytes bounds the memory that compressed data may ask for, as the zstd program does.
const maxWindowBytes = 128 << 20

func decompressed(compressed io.Reader) (io.Reader, error) {
	r := bufio.NewReaderSize(compressed, 256<<10)
	head, _ := r.Peek(6) // What is shorter is no archive, and tar says so.
	switch starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case starts("\x1f\x8b"):
		return gzip.NewReader(r)
	case starts("BZh"):
		return bzip2.NewReader(r), nil
	case starts("\xfd7zXZ\x00"):
		return xz.NewReader(&xzGuard{source: r})
	case starts("\x5d\x00\x00"):
		return lzma.ReaderConfig{DictCap: maxWindowBytes}.NewReader(r)
	case starts("\x28\xb5\x2f\xfd"), len(head) > 3 && string(head[1:4]) == "\x2a\x4d\x18":
		// With one decoder it starts no goroutine, and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
	}
	return r, nil
}

func walkTar(compressed io.Reader, limit int64, visit func(Entry) error) error {
	content, err := decompressed(compressed)
	if err != nil {
		return err
	}
	r := tar.NewReader(content)
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		e := Entry{
			Name: header.Name, link: header.Linkname, size: header.Size, mode: bind.Some(bind.Mode(header.Mode & 0o7777)), time: header.ModTime,
			user: header.Uname, group: header.Gname, uid: header.Uid, gid: header.Gid, hasOwner: true,
			open: func() (io.Reader, error) { return r, nil },
		}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			continue
		case tar.TypeReg, tar.TypeCont, tar.TypeGNUSparse:
			e.Kind = File
		case tar.TypeDir:
			e.Kind = Dir
		case tar.TypeSymlink:
			e.Kind = Symlink
		case tar.TypeLink:
			e.Kind = Hardlink
		default:
			return fmt.Errorf("the entry %q is a device or another special file, which pinch does not extract", header.Name)
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	// The compression's checksum comes after the last entry. Padding may follow gzip data.
	if _, err = io.Copy(io.Discard, io.LimitReader(content, limit)); errors.Is(err, gzip.ErrHeader) {
		return nil
	}
	return err
}
