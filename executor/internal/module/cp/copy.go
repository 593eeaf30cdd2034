package cp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pinch/executor/internal/manage/place"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/platform/homedir"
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
		order.Dest = filepath.Clean(fromHome(order.Dest))
		receiver := transfer.Receiver{Pipe: pipe, Order: order, Store: hostFiles{}}
		return receiver.Receive(ctx)
	}
	var sources []transfer.Source
	for _, pattern := range order.Sources {
		sources = append(sources, expand(pattern)...)
	}
	sender := transfer.Sender{Pipe: pipe, Preview: order.Preview}
	return sender.Send(ctx, transfer.Walker{Follow: place.Follow}.Items(sources))
}

// fromHome takes a relative path as scp does.
func fromHome(path string) string {
	if path = homedir.Expand(path); filepath.IsAbs(path) {
		return path
	}
	return homedir.Expand("~/") + path
}

// expand is a shell's globbing, but a name that exists is taken as it is written. A match is offered
// under its path from the first wildcard on, so that /srv/*/log gives a/log and b/log.
func expand(written string) []transfer.Source {
	pattern := filepath.Clean(fromHome(written))
	wildcard := strings.IndexAny(pattern, "*?[")
	if _, err := os.Lstat(pattern); err == nil || wildcard < 0 {
		source := transfer.Source{Path: pattern, Names: transfer.NameOf(written)}
		if strings.HasPrefix(written, "~") && !strings.Contains(strings.TrimRight(written, "/"), "/") {
			source.Names = transfer.NameOf(pattern)
		}
		return []transfer.Source{source}
	}
	fixed := pattern[:strings.LastIndex(pattern[:wildcard], "/")+1]
	parts := strings.Split(pattern[len(fixed):], "/")
	matches, err := filepath.Glob(strings.ReplaceAll(pattern, "[!", "[^"))
	var sources []transfer.Source
	for _, match := range matches {
		names := strings.Split(match, "/")
		names = names[max(len(names)-len(parts), 0):]
		if !isHidden(names, parts) && (!strings.HasSuffix(written, "/") || place.IsDir(match)) {
			sources = append(sources, transfer.Source{Path: match, Names: names})
		}
	}
	if len(sources) > 0 {
		return sources
	}
	if err == nil {
		err = unix.Access(fixed, unix.R_OK|unix.X_OK)
	}
	if err != nil {
		return []transfer.Source{{Err: fmt.Errorf("nothing matches %s: %w", pattern, err)}}
	}
	return []transfer.Source{{Err: fmt.Errorf("nothing matches %s", pattern)}}
}

// isHidden reports whether a wildcard has matched the dot that starts a name.
func isHidden(names, patterns []string) bool {
	for i, name := range names {
		if strings.HasPrefix(name, ".") && !strings.HasPrefix(patterns[i], ".") {
			return true
		}
	}
	return false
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

// Writable goes up to the first folder that is there.
func (hostFiles) Writable(path string) error {
	for !place.IsDir(filepath.Dir(path)) {
		path = filepath.Dir(path)
	}
	return place.NeedWritable(path)
}

func (hostFiles) Open(path string) (io.ReadCloser, error) { return transfer.OpenRegular(path) }
func (hostFiles) Readlink(path string) (string, error)    { return os.Readlink(path) }

func (hostFiles) Write(path string, content io.Reader, mode *fs.FileMode) error {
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
