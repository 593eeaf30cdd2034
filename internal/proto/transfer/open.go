package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// OpenRegular is for a file that may have become a link or a pipe since it was seen.
func OpenRegular(path string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, nil, cmp.Or(err, errors.New("it is no longer a file"))
	}
	return f, info, nil
}

// A steadyFile fails at its end if it was written to meanwhile, since the copy would have a part of each content.
type steadyFile struct {
	file    *os.File
	opened  fs.FileInfo
	mayGrow bool
}

func openSteady(path string, mayGrow bool) (steadyFile, error) {
	f, info, err := OpenRegular(path)
	return steadyFile{f, info, mayGrow}, err
}

func (f steadyFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	now, err := f.file.Stat()
	if err != nil {
		return n, err
	}
	isSame := now.Size() == f.opened.Size() && now.ModTime().Equal(f.opened.ModTime())
	if isSame || f.mayGrow && now.Size() > f.opened.Size() {
		return n, io.EOF
	}
	return n, fmt.Errorf("%s changed while it was being read; run the copy again", f.file.Name())
}

func (f steadyFile) Close() error { return f.file.Close() }
