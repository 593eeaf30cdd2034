package file

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/place"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// stampLayout ends the name of a backup, with _ for each space and for the dot.
const stampLayout = " Mon Jan 02 15:04:05.000000 2006"

func backupPath(h *host.Host, path string) string {
	return filepath.Join(h.Files.CacheDir(), "file_backup", filepath.Clean("/"+path))
}

// keepBackup copies a file that is about to be replaced to file_backup in the cache.
func keepBackup(h *host.Host, mode, path string) error {
	mode = cmp.Or(mode, bind.Settings[settings](h.Opts).BackupMode)
	if mode != "minion" && mode != "both" {
		return nil
	}
	info, err := place.LstatIfExists(path)
	if err != nil || info == nil || !info.Mode().IsRegular() {
		return err
	}
	backup := backupPath(h, path) + strings.NewReplacer(" ", "_", ".", "_").Replace(time.Now().Format(stampLayout))
	if err := os.MkdirAll(filepath.Dir(backup), 0o700); err != nil {
		return err
	}
	return place.Copy(path, backup, place.Of(info))
}

// A backup is one copy that keepBackup has made.
type backup struct {
	location string
	made     time.Time
	size     int64
}

// backupsIn returns the backups of the files of a folder by their names, the newest first.
func backupsIn(h *host.Host, dir string) (map[string][]backup, error) {
	dir = backupPath(h, dir)
	entries, err := os.ReadDir(dir)
	if err != nil && !isNotExist(err) {
		return nil, err
	}
	found := map[string][]backup{}
	for _, entry := range entries {
		end := len(entry.Name()) - len(stampLayout)
		if end < 1 || !entry.Type().IsRegular() {
			continue
		}
		name, stamp := entry.Name()[:end], []byte(strings.ReplaceAll(entry.Name()[end:], "_", " "))
		stamp[strings.Index(stampLayout, ".")] = '.'
		made, err := time.Parse(stampLayout, string(stamp))
		if err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		found[name] = append(found[name], backup{filepath.Join(dir, entry.Name()), made, info.Size()})
	}
	for _, backups := range found {
		sort.Slice(backups, func(i, j int) bool { return backups[i].made.After(backups[j].made) })
	}
	return found, nil
}

// backupsOf follows a symlink, as the states that make backups do.
func backupsOf(h *host.Host, name string) (path string, backups []backup, err error) {
	if path, _, err = place.Follow(name); err != nil {
		return "", nil, err
	}
	found, err := backupsIn(h, filepath.Dir(path))
	return path, found[filepath.Base(path)], err
}

// listBackups returns the copies of a file that `backup: minion` has kept, by number. The newest is 0.
//
//	file.list_backups /etc/motd
//
//	file.list_backup /etc/motd limit=1
type listBackups struct {
	onePath
	Limit bind.Optional[int] `arg:"limit"` // List only this many copies of a file.
}

func (f listBackups) Run(_ context.Context, h *host.Host) (value.Value, error) {
	_, backups, err := backupsOf(h, f.path())
	return f.numbered(backups), err
}

func (f listBackups) numbered(backups []backup) *value.Dict {
	numbered := value.NewDict()
	for i, b := range backups {
		if i < f.Limit.Or(len(backups)) {
			numbered.Set(int64(i), value.DictOf("Backup Time", b.made.Format("Mon Jan 02 2006 15:04:05.000000"), "Size", b.size, "Location", b.location))
		}
	}
	return numbered
}

// listBackupsDir is file.list_backups for each file in the folder that holds a path. End the path with a slash to
// mean that folder itself.
//
// Unlike Salt, it also lists files that have _ in their names.
//
//	file.list_backups_dir /etc/nginx/
type listBackupsDir struct{ listBackups }

func (f listBackupsDir) Run(_ context.Context, h *host.Host) (value.Value, error) {
	found, err := backupsIn(h, filepath.Dir(f.path()))
	var names []string
	for name := range found {
		names = append(names, name)
	}
	slices.Sort(names)
	files := value.NewDict()
	for _, name := range names {
		files.Set(name, f.numbered(found[name]))
	}
	return files, err
}

// oneBackup names a copy of a file.
type oneBackup struct {
	onePath
	ID string `arg:"backup_id,required"` // The number that file.list_backups gives the copy.
}

// use returns result and comment, as Salt does for a failure too.
func (f oneBackup) use(h *host.Host, act func(path, location string) (comment string, err error)) (value.Value, error) {
	path, backups, err := backupsOf(h, f.path())
	if err != nil {
		return nil, err
	}
	var comment string
	switch n, invalid := strconv.Atoi(f.ID); {
	case invalid != nil:
		err = fmt.Errorf("Invalid backup_id '%s'", f.ID)
	case n < 0 || n >= len(backups):
		err = fmt.Errorf("backup_id '%s' does not exist for %s", f.ID, f.Path)
	default:
		comment, err = act(path, backups[n].location)
	}
	if err != nil {
		return host.Unsuccessful(value.DictOf("result", false, "comment", err.Error()), err)
	}
	return value.DictOf("result", true, "comment", comment), nil
}

// restoreBackup gives a file the content of one of its backups, and keeps what it held as the newest.
//
// Unlike Salt, it also restores a file that is gone, with the owner and mode that it had.
//
//	file.restore_backup /etc/motd 0
type restoreBackup struct{ oneBackup }

func (f restoreBackup) Run(_ context.Context, h *host.Host) (value.Value, error) {
	return f.use(h, func(path, location string) (string, error) {
		info, err := os.Stat(location)
		if err != nil {
			return "", err
		}
		var perms place.Perms
		if !exists(path) {
			perms = ownerIfAllowed(info)
		}
		if err := keepBackup(h, "minion", path); err != nil {
			return "", err
		}
		return "Successfully restored " + location + " to " + f.path(), place.Copy(location, path, perms)
	})
}

// deleteBackup removes one of a file's backups.
//
//	file.delete_backup /etc/motd 0
//
//	file.remove_backup /etc/motd 0
type deleteBackup struct{ oneBackup }

func (f deleteBackup) Run(_ context.Context, h *host.Host) (value.Value, error) {
	return f.use(h, func(_, location string) (string, error) {
		return "Successfully removed " + location, os.Remove(location)
	})
}
