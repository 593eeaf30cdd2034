package transfer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"pinch/internal/proto/wire"
)

const (
	modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
	// maxPathBytes is Linux's limit. It also bounds how deep a sender can go.
	maxPathBytes = 4096
)

// Store is the files of a receiver. It is used by several goroutines at once.
type Store interface {
	// Admit returns the entry as this store takes it. It may change the mode, or make the entry a CopySpecial.
	Admit(entry wire.CopyEntry) wire.CopyEntry
	// Find returns what a write to path would reach, and its info, which is nil if nothing is there.
	// Without follow, a link at the end of path is never followed.
	Find(path string, follow bool) (string, fs.FileInfo, error)
	// Writable tells why path could not be written, or not be given that mode, which may be nil.
	Writable(path string, mode *fs.FileMode) error
	Open(path string) (io.ReadCloser, error)
	Readlink(path string) (string, error)

	// Write and Symlink replace what is there in one step. Without a mode, a file keeps its own.
	Write(path string, content io.Reader, mode *fs.FileMode) error
	Symlink(target, path string) error
	// Mkdir also makes the folders above path.
	Mkdir(path string, perm fs.FileMode) error
	Chmod(path string, mode fs.FileMode) error
	Chtimes(path string, accessed, modified time.Time) error
}

// A file is an entry, and its place in the store.
type file struct {
	wire.CopyEntry
	// shown is its path before a link is followed.
	path, shown string
	old         fs.FileInfo
	need        wire.CopyNeed
}

func (f file) mode() fs.FileMode { return fs.FileMode(f.Mode) & modeBits }

func (f file) outcome(size int64) wire.CopyOutcome {
	outcome := wire.CopyOutcome{Path: f.shown, Kind: f.Kind, Change: wire.CopyUpdated, Size: size}
	if f.old == nil {
		outcome.Change = wire.CopyNew
	}
	return outcome
}

func (f file) unchanged() wire.CopyOutcome { return wire.CopyOutcome{Path: f.shown, Kind: f.Kind} }

type folder struct {
	file
	// renames marks the top, when the only source takes the destination's own name.
	renames bool
	// made says that this copy has made it, and failed that nothing can go into it.
	made, failed bool
}

// enterDest follows scp: a folder that is there gets the sources, and any other path is the new name of the only one.
func (r *Receiver) enterDest() error {
	o := r.Order
	if o.Dest == "" { // The store is one folder.
		r.folders = []folder{{}}
		return nil
	}
	path, info, err := r.Store.Find(o.Dest, true)
	if err != nil {
		return err
	}
	top := folder{file: file{CopyEntry: wire.CopyEntry{Kind: wire.CopyFolder}, path: path, shown: o.Dest}}
	switch {
	case info != nil && info.IsDir():
	case info != nil && o.Into:
		return fmt.Errorf("%s is not a folder", o.Dest)
	case info != nil:
		top.renames = true
	case o.Into && !o.MakeDest && !o.MakeParents:
		return fmt.Errorf("the folder %s does not exist\nhint: end it with a slash to have it made", o.Dest)
	default:
		top.renames = !o.Into
		err = r.makeDest(top)
	}
	r.folders = []folder{top}
	return err
}

func (r *Receiver) makeDest(top folder) error {
	parent := filepath.Dir(top.path)
	_, info, err := r.Store.Find(parent, true)
	switch {
	case err != nil:
		return err
	case info != nil && !info.IsDir():
		return fmt.Errorf("%s is not a folder", parent)
	case info == nil && !r.Order.MakeParents:
		return fmt.Errorf("the folder %s does not exist\nhint: --makedirs makes it", parent)
	case info != nil && top.renames:
		return nil
	case top.renames:
		top.path, top.shown = parent, parent
	}
	if r.Order.Preview {
		err = r.Store.Writable(top.path, nil)
	} else {
		err = r.Store.Mkdir(top.path, 0o777)
	}
	if err == nil {
		r.report(top.outcome(0), nil)
	}
	return err
}

// take does all for an entry that does not need its content.
func (r *Receiver) take(entry wire.CopyEntry) file {
	r.leave(entry.Depth + 1)
	parent := r.folders[entry.Depth]
	f := file{CopyEntry: r.Store.Admit(entry), path: parent.path, shown: parent.shown}
	if parent.failed { // That outcome stands for all within it.
		r.enter(f, false, errors.ErrUnsupported)
		return f
	}
	if !parent.renames {
		f.path, f.shown = filepath.Join(f.path, f.Name), filepath.Join(f.shown, f.Name)
	}
	var err error
	switch {
	case f.Kind == wire.CopySpecial:
		r.report(wire.CopyOutcome{Path: f.shown, Kind: f.Kind, Change: wire.CopyLeftOut, Why: f.Text}, nil)
		return f
	case f.Kind == wire.CopyUnreadable:
		r.report(wire.CopyOutcome{Kind: f.Kind}, errors.New(f.Text))
		return f
	case len(f.path) >= maxPathBytes:
		f.path, f.shown, err = "", parent.shown, syscall.ENAMETOOLONG
	case !parent.made:
		// A link in the place of a folder's file is replaced: it may be from an earlier copy, and lead to another of its files.
		f.path, f.old, err = r.Store.Find(f.path, f.Named || f.Kind == wire.CopyFolder)
	}
	if err == nil {
		err = refuseOtherKind(f)
	}
	switch {
	case err != nil:
		r.report(f.outcome(0), err)
		r.enter(f, false, err)
	case f.Kind == wire.CopyFolder:
		r.takeFolder(f)
	case f.Kind == wire.CopyLink:
		r.takeLink(f)
	case f.old != nil && f.old.Mode().IsRegular() && f.old.Size() == f.Size:
		f.need = wire.NeedContentIfOther
	default:
		f.need = wire.NeedContent
	}
	return f
}

// refuseOtherKind keeps a copy from removing a folder, or putting one in place of a file.
func refuseOtherKind(f file) error {
	switch {
	case f.old == nil || f.old.IsDir() == (f.Kind == wire.CopyFolder):
		return nil
	case f.old.IsDir():
		return errors.New("a folder of that name is in the way")
	}
	return errors.New("something of that name is in the way, and is not a folder")
}

func (r *Receiver) enter(f file, made bool, err error) {
	if f.Kind == wire.CopyFolder {
		r.folders = append(r.folders, folder{file: f, made: made, failed: err != nil})
	}
}

// takeFolder leaves a folder that is there as it is, as scp does: it may be /etc.
func (r *Receiver) takeFolder(f file) {
	var err error
	outcome := f.outcome(0)
	switch {
	case f.old != nil:
		outcome = f.unchanged()
	case r.Order.Preview:
		err = r.Store.Writable(f.path, nil)
	default:
		if err = r.Store.Mkdir(f.path, 0o700); err == nil {
			err = r.setFolderMode(f.path, f.mode()|0o700)
		}
	}
	r.report(outcome, err)
	r.enter(f, f.old == nil, err)
}

// setFolderMode keeps the set-group-ID bit that a new folder inherits.
func (r *Receiver) setFolderMode(path string, mode fs.FileMode) error {
	_, info, err := r.Store.Find(path, false)
	if err != nil || info == nil {
		return err
	}
	return r.Store.Chmod(path, mode|info.Mode()&fs.ModeSetgid)
}

// leave keeps so many folders.
func (r *Receiver) leave(keep int) {
	for len(r.folders) > keep {
		last := r.folders[len(r.folders)-1]
		r.folders = r.folders[:len(r.folders)-1]
		if last.made && !last.failed && !r.Order.Preview {
			r.left = append(r.left, last)
		}
	}
}

// finishFolders gives the new folders that are now full what would have kept them from being filled, or been lost by it.
func (r *Receiver) finishFolders(left []folder) {
	for _, f := range left {
		err := r.setTime(f.file)
		if err == nil && f.mode()&0o700 != 0o700 {
			err = r.setFolderMode(f.path, f.mode())
		}
		if err != nil {
			r.report(f.outcome(0), err)
		}
	}
}

func (r *Receiver) takeLink(f file) {
	if f.old != nil && f.old.Mode()&fs.ModeSymlink != 0 {
		if target, err := r.Store.Readlink(f.path); err == nil && target == f.Text {
			r.report(f.unchanged(), nil)
			return
		}
	}
	if r.Order.Preview {
		r.report(f.outcome(0), r.Store.Writable(f.path, nil))
	} else {
		r.report(f.outcome(0), r.Store.Symlink(f.Text, f.path))
	}
}

// newMode is nil where the mode stays. That of a device is not ours to change.
func (r *Receiver) newMode(f file) *fs.FileMode {
	isThere := f.old != nil && f.old.Mode()&fs.ModeSymlink == 0
	if r.Order.IgnoreModes || isThere && (!f.old.Mode().IsRegular() || f.old.Mode()&modeBits == f.mode()) {
		return nil
	}
	return new(f.mode())
}

func (r *Receiver) write(f file, content io.Reader) error {
	if f.old != nil {
		if err := r.Store.Writable(f.path, r.newMode(f)); err != nil {
			return err
		}
	}
	if err := r.Store.Write(f.path, content, r.newMode(f)); err != nil {
		return err
	}
	return r.setTime(f)
}

func (r *Receiver) setTime(f file) error {
	if !r.Order.KeepTimes {
		return nil
	}
	return r.Store.Chtimes(f.path, time.Time{}, time.Unix(0, f.Modified))
}

// adjust is for a file whose content is the same. File systems differ in how finely they keep a time.
func (r *Receiver) adjust(f file) {
	modeDiffers := r.newMode(f) != nil
	timeDiffers := r.Order.KeepTimes && f.old.ModTime().Unix() != time.Unix(0, f.Modified).Unix()
	outcome := f.unchanged()
	if modeDiffers || timeDiffers {
		outcome.Change = wire.CopyAdjusted
	}
	var err error
	if modeDiffers {
		err = r.Store.Writable(f.path, r.newMode(f))
	}
	if modeDiffers && !r.Order.Preview && err == nil {
		err = r.Store.Chmod(f.path, f.mode())
	}
	if timeDiffers && !r.Order.Preview && err == nil {
		err = r.setTime(f)
	}
	r.report(outcome, err)
}
