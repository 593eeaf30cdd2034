package fileserver

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// A pipe put in a file's place must not block the open.
const openFlags = os.O_RDONLY | syscall.O_NONBLOCK

var errChanged = errors.New("it has changed since this job listed the tree; a job serves one version of each file")

// A version tells one content of a file from the next, without reading it. The
// change time is part of it: unlike the modification time, it cannot be set.
type version struct {
	device, inode           uint64
	size, modified, changed int64
}

func versionOf(info fs.FileInfo) version {
	v := version{size: info.Size(), modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		v.device, v.inode, v.changed = uint64(stat.Dev), stat.Ino, changeTime(stat) //nolint:unconvert // Its type differs between systems.
	}
	return v
}

// A steadyFile gives the content that was listed, or fails instead of ending.
type steadyFile struct {
	file    *os.File
	version version
	// sum is set when only the content can tell whether it is the one that was listed.
	sum  hash.Hash
	want string
}

func open(at *place) (*steadyFile, error) {
	root, err := os.OpenRoot(at.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	file, err := root.OpenFile(at.path, openFlags, 0)
	if err != nil {
		return nil, err
	}
	f := &steadyFile{file: file, want: at.knownHash()}
	if err := f.compareWith(at); err != nil {
		file.Close()
		return nil, err
	}
	return f, nil
}

func (f *steadyFile) compareWith(at *place) error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	f.version = versionOf(info)
	switch {
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case f.version == at.listed && !at.unsettled:
	case f.want == "" || f.version.size != at.listed.size:
		return errChanged
	default: // It may only have been touched, or checked out again.
		f.sum = sha256.New()
	}
	return nil
}

func (f *steadyFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	if f.sum != nil {
		f.sum.Write(p[:n])
	}
	if errors.Is(err, io.EOF) && !f.wasSteady() {
		return n, errChanged
	}
	return n, err
}

func (f *steadyFile) wasSteady() bool {
	if f.sum != nil {
		return hex.EncodeToString(f.sum.Sum(nil)) == f.want
	}
	info, err := f.file.Stat()
	return err == nil && versionOf(info) == f.version
}
