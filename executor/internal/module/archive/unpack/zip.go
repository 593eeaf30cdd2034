package unpack

import (
	"archive/zip"
	"compress/bzip2"
	"compress/flate"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"strings"

	"pinch/internal/salt/bind"
)

const (
	methodBzip2   = 12
	flagEncrypted = 1
	// flagLateSum marks an entry whose checksum follows its data.
	flagLateSum = 8
)

// ErrPassword says that a zip is encrypted and no password was given.
var ErrPassword = errors.New("it is password-protected, but no password was specified. Please set the 'password' argument.")

func walkZip(f io.ReaderAt, size int64, password string, visit func(Entry) error) error {
	r, err := zip.NewReader(f, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	for _, member := range r.File {
		if member.Flags&flagEncrypted != 0 && password == "" {
			return ErrPassword
		}
		e := Entry{Kind: File, Name: member.Name, size: int64(member.UncompressedSize64), open: func() (io.Reader, error) { return openMember(member, password) }}
		if mode := member.ExternalAttrs >> 16; mode != 0 {
			e.mode = bind.Some(bind.Mode(mode & 0o7777))
		}
		if strings.HasSuffix(member.Name, "/") {
			e.Kind = Dir
		} else if member.Mode()&fs.ModeSymlink != 0 {
			content, err := e.open()
			if err != nil {
				return err
			}
			target, err := io.ReadAll(io.LimitReader(content, maxPathBytes))
			if err != nil {
				return err
			}
			e.Kind, e.link = Symlink, string(target)
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}

func openMember(member *zip.File, password string) (io.Reader, error) {
	r, err := member.OpenRaw()
	if err == nil && member.Flags&flagEncrypted != 0 {
		r, err = decrypted(r, member, password)
	}
	switch {
	case member.Method != zip.Store && member.Method != zip.Deflate && member.Method != methodBzip2:
		return nil, fmt.Errorf("zip method %d is not supported by pinch", member.Method)
	case err != nil:
		return nil, err
	case member.Method == zip.Deflate:
		r = flate.NewReader(r)
	case member.Method == methodBzip2:
		r = bzip2.NewReader(r)
	}
	return &checked{Reader: r, member: member}, nil
}

// checked fails for content that has not the size and checksum of its entry.
type checked struct {
	io.Reader
	member *zip.File
	size   uint64
	sum    uint32
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.size, c.sum = c.size+uint64(n), crc32.Update(c.sum, crc32.IEEETable, p[:n])
	tooLong := c.size > c.member.UncompressedSize64
	isWhole := c.size == c.member.UncompressedSize64 && c.sum == c.member.CRC32
	if tooLong || (errors.Is(err, io.EOF) && !isWhole) {
		return 0, zip.ErrChecksum
	}
	return n, err
}

// cipher is the traditional encryption of section 6.1 of the zip specification.
type cipher struct {
	io.Reader
	keys [3]uint32
}

func (c *cipher) update(b byte) {
	step := func(sum uint32, b byte) uint32 { return crc32.IEEETable[byte(sum)^b] ^ sum>>8 }
	c.keys[0] = step(c.keys[0], b)
	c.keys[1] = (c.keys[1]+c.keys[0]&0xff)*134775813 + 1
	c.keys[2] = step(c.keys[2], byte(c.keys[1]>>24))
}

func (c *cipher) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	for i := range p[:n] {
		key := c.keys[2] | 2
		p[i] ^= byte(key * (key ^ 1) >> 8)
		c.update(p[i])
	}
	return n, err
}

func decrypted(r io.Reader, member *zip.File, password string) (io.Reader, error) {
	c := &cipher{r, [3]uint32{0x12345678, 0x23456789, 0x34567890}}
	for _, b := range []byte(password) {
		c.update(b)
	}
	var header [12]byte
	if _, err := io.ReadFull(c, header[:]); err != nil {
		return nil, err
	}
	check := byte(member.CRC32 >> 24)
	if member.Flags&flagLateSum != 0 {
		check = byte(member.ModifiedTime >> 8)
	}
	if header[len(header)-1] != check {
		return nil, errors.New("the password is wrong")
	}
	return c, nil
}
