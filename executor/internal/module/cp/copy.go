package cp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"pinch/executor/internal/manage/place"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/proto/transfer"
	"pinch/internal/proto/wire"
)

// Copy is a host's end of pinch cp. The controller makes the result, from the outcomes.
func Copy(ctx context.Context, link *wire.Link) error {
	pipe, err := link.OpenPipe(ctx, wire.CopyPipe)
	if err != nil {
		return err
	}
	defer pipe.Close()
	var order wire.CopyOrder
	if err := pipe.Receive(&order); err != nil {
		return errors.New("only pinch cp starts this job")
	}
	if link.Job.Function == wire.CopyToHost {
		if order.Dest, err = fromHome(order.Dest); err != nil {
			return err
		}
		receiver := transfer.Receiver{Pipe: pipe, Order: order, Store: hostFiles{}}
		return receiver.Receive(ctx)
	}
	var sources []transfer.Source
	for _, pattern := range order.Sources {
		sources = append(sources, expand(pattern)...)
	}
	sender := transfer.Sender{Pipe: pipe, Preview: order.Preview}
	return sender.Send(ctx, transfer.Walker{Follow: place.Follow, MayGrow: true}.Items(sources))
}

// hostFiles writes as the file states do, and so follows the links that they follow.
type hostFiles struct{}

func (hostFiles) Admit(entry wire.CopyEntry) wire.CopyEntry { return entry }

func (hostFiles) Find(path string, follow bool) (string, fs.FileInfo, error) {
	if follow {
		return place.Follow(path)
	}
	info, err := place.LstatIfExists(path)
	return path, info, err
}

func (hostFiles) Writable(path string, mode *fs.FileMode) error {
	if os.Geteuid() == 0 {
		return nil
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
		// Another user's file keeps its owner, so it can only be edited in place.
		if owner, _ := place.IDs(info); owner != os.Geteuid() {
			err = unix.Access(path, unix.W_OK)
			if err == nil && mode != nil {
				err = fmt.Errorf("it belongs to another user, so its mode %04o cannot become %04o: %w", info.Mode().Perm(), mode.Perm(), unix.EPERM)
			}
			return err
		}
	}
	for !place.IsDir(filepath.Dir(path)) {
		path = filepath.Dir(path)
	}
	return place.NeedWritable(path)
}

func (hostFiles) Open(path string) (io.ReadCloser, error) {
	f, _, err := transfer.OpenRegular(path)
	return f, err
}

func (hostFiles) Readlink(path string) (string, error) { return os.Readlink(path) }

func (hostFiles) Write(path string, content io.Reader, mode *fs.FileMode) error {
	if info, err := os.Lstat(path); mode != nil && err == nil && atomicfile.IsKernelFile(path, info) {
		mode = nil
	}
	return atomicfile.Put(path, content, atomicfile.Options{Mode: mode, Perm: 0o666})
}

func (hostFiles) Symlink(target, path string) error {
	return place.Symlink(target, path, place.Perms{})
}
func (hostFiles) Mkdir(path string, perm fs.FileMode) error { return place.MkdirAll(path, perm) }
func (hostFiles) Chmod(path string, mode fs.FileMode) error { return os.Chmod(path, mode) }
func (hostFiles) Chtimes(path string, accessed, modified time.Time) error {
	return os.Chtimes(path, accessed, modified)
}
