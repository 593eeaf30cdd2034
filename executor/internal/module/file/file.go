// Package file holds the states and functions that manage files, folders and links.
// It reads and writes the paths that it is given and the cache, and fetches sources through the file client. It
// runs check_cmd, grep, lsattr, chattr and semanage.
package file

import (
	"pinch/executor/internal/core/host"
)

// settings are the settings that this module reads.
type settings struct {
	HideTemplates bool   `setting:"obfuscate_templates"`
	BackupMode    string `setting:"backup_mode"`
	Test          bool   `setting:"test"` // For the functions that a tree's own states call. No state reads it.
}

// States are the file states.
var States = host.States{
	"file.absent":       absentState{},
	"file.accumulated":  accumulatedState{},
	"file.append":       appendState{},
	"file.blockreplace": blockreplaceState{},
	"file.cached":       cachedState{},
	"file.comment":      commentState{},
	"file.copy":         copyState{},
	"file.decode":       decodeState{},
	"file.directory":    directoryState{},
	"file.exists":       existsState{},
	"file.hardlink":     hardlinkState{},
	"file.keyvalue":     keyvalueState{},
	"file.line":         lineState{},
	"file.managed":      managedState{},
	"file.missing":      missingState{},
	"file.not_cached":   notCachedState{},
	"file.prepend":      prependState{},
	"file.recurse":      recurseState{},
	"file.rename":       renameState{},
	"file.replace":      replaceState{},
	"file.serialize":    serializeState{},
	"file.symlink":      symlinkState{},
	"file.tidied":       tidiedState{},
	"file.touch":        touchState{},
	"file.uncomment":    uncommentState{},
}

// Functions are the file functions.
var Functions = host.Functions{
	"file.access":                access{},
	"file.append":                appendLines{},
	"file.basename":              basename{},
	"file.blockreplace":          blockreplace{},
	"file.check_hash":            checkHash{},
	"file.check_managed_changes": checkManagedChanges{},
	"file.check_perms":           checkPerms{},
	"file.chgrp":                 chgrp{},
	"file.chown":                 chown{},
	"file.comment":               comment{},
	"file.comment_line":          commentLine{},
	"file.contains":              contains{},
	"file.contains_regex":        containsRegex{},
	"file.copy":                  copyPath{},
	"file.directory_exists":      directoryExists{},
	"file.dirname":               dirname{},
	"file.diskusage":             diskusage{},
	"file.file_exists":           fileExists{},
	"file.find":                  find{},
	"file.get_diff":              getDiff{},
	"file.get_gid":               getGID{},
	"file.get_group":             getGroup{},
	"file.get_hash":              getHash{},
	"file.get_managed":           getManaged{},
	"file.get_mode":              getMode{},
	"file.get_selinux_context":   getSELinuxContext{},
	"file.get_source_sum":        getSourceSum{},
	"file.get_sum":               getSum{},
	"file.get_uid":               getUID{},
	"file.get_user":              getUser{},
	"file.gid_to_group":          gidToGroup{},
	"file.grep":                  grep{},
	"file.group_to_gid":          groupToGID{},
	"file.is_blkdev":             isKind{kind: "block"},
	"file.is_chrdev":             isKind{kind: "char"},
	"file.is_fifo":               isKind{kind: "pipe"},
	"file.is_hardlink":           isHardlink{},
	"file.is_link":               isLink{},
	"file.join":                  join{},
	"file.lchown":                lchown{},
	"file.line":                  line{},
	"file.link":                  link{},
	"file.lstat":                 lstat{},
	"file.makedirs":              makedirs{},
	"file.makedirs_perms":        makedirsPerms{},
	"file.manage_file":           manageFile{},
	"file.mkdir":                 mkdir{},
	"file.move":                  movePath{},
	"file.normpath":              normpath{},
	"file.pardir":                pardir{},
	"file.path_exists_glob":      pathExistsGlob{},
	"file.prepend":               prependLines{},
	"file.read":                  read{},
	"file.readdir":               readdir{},
	"file.readlink":              readlink{},
	"file.remove":                remove{},
	"file.rename":                renamePath{},
	"file.replace":               replace{},
	"file.rmdir":                 rmdir{},
	"file.search":                search{},
	"file.seek_read":             seekRead{},
	"file.set_mode":              setMode{},
	"file.source_list":           sourceList{},
	"file.stats":                 stats{},
	"file.symlink":               symlink{},
	"file.touch":                 touch{},
	"file.truncate":              truncate{},
	"file.uid_to_user":           uidToUser{},
	"file.uncomment":             uncomment{},
	"file.user_to_uid":           userToUID{},
	"file.write":                 writeLines{},
}
