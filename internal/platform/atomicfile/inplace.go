package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"

	"pinch/internal/platform/selinux"
)

const maxSize = math.MaxInt64

// openOld opens the very file that Put looked at.
func (w *writer) openOld() (*os.File, error) {
	f, err := w.openSame(os.O_RDWR)
	if !errors.Is(err, fs.ErrPermission) || w.old.Mode()&0o200 != 0 {
		return f, err
	}
	// Its owner may edit a read-only file, as a rename would.
	reader, readErr := w.openSame(os.O_RDONLY)
	if readErr != nil {
		return nil, err
	}
	defer reader.Close()
	if reader.Chmod(w.old.Mode()|0o200) != nil {
		return nil, err
	}
	defer reader.Chmod(w.old.Mode()) //nolint:errcheck // It has just worked, and adjust sets the mode again.
	return w.openSame(os.O_RDWR)
}

func (w *writer) openSame(flag int) (*os.File, error) {
	f, err := w.fs.OpenFile(w.name, flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !os.SameFile(info, w.old) {
		f.Close()
		return nil, fmt.Errorf("%s was replaced while it was being written", w.path)
	}
	return f, nil
}

// overwrite edits target in place, and closes it.
func (w *writer) overwrite(target *os.File, content io.Reader) error {
	defer target.Close()
	r, err := saveRecovery(w.path, target, content)
	if err != nil {
		return err
	}
	defer r.close()
	if err = w.adjust(target, true); err == nil {
		err = copyContent(target, r.new)
	}
	if err == nil {
		err = w.adjust(target, false)
	}
	if err == nil && w.Relabel {
		err = selinux.LabelFile(target, w.path)
	}
	if err != nil {
		if undoErr := r.undo(target); undoErr != nil {
			return fmt.Errorf("%w; the old content could not be put back, and is kept in %s", err, r.old.Name())
		}
		unchanged := writer{path: w.path, old: w.old}
		err = errors.Join(err, unchanged.adjust(target, false))
	}
	r.discard()
	return err
}

// adjust sets what differs of owner and mode, since whoever may write a file need not own it.
// With narrow, the mode allows only what both the old and the new one do.
func (w *writer) adjust(f *os.File, narrow bool) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	uid, gid, mode := w.wanted(true)
	if narrow {
		mode = new(*mode & w.old.Mode())
	}
	const bits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
	if hasUID, hasGID := ownerOf(info); hasUID != uid || hasGID != gid {
		if err := w.chown(f, uid, gid); err != nil {
			return err
		}
	} else if info.Mode()&bits == *mode&bits {
		mode = nil
	}
	if narrow {
		return new(writer).finish(f, mode)
	}
	return w.finish(f, mode)
}

// copyContent gives target the content of source. The part that makes it longer goes
// first, so that a full disk shows before any old byte is touched.
func copyContent(target, source *os.File) error {
	had, err := sizeOf(target)
	if err != nil {
		return err
	}
	size, err := sizeOf(source)
	if err != nil {
		return err
	}
	shared := min(had, size)
	for _, part := range [][2]int64{{shared, size - shared}, {0, shared}} {
		if _, err := io.Copy(io.NewOffsetWriter(target, part[0]), io.NewSectionReader(source, part[0], part[1])); err != nil {
			return err
		}
	}
	if size < had {
		if err := target.Truncate(size); err != nil {
			return err
		}
	}
	return target.Sync()
}

func sizeOf(f *os.File) (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
