package changed

import (
	"path"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
)

// addState takes a state that has made changes.
func (f *Files) addState(s result.State, changes *value.Dict) {
	if s.FullFunction() == "cp.sent" {
		for _, paths := range changes.Values() {
			f.named(texts(paths)...)
		}
		return
	}
	names := []string{s.Name}
	if expanded := expandedName(s); expanded != "" {
		names = append(names, expanded)
	}
	for _, name := range names {
		switch s.Module {
		case "file":
			f.addFileState(s, name, changes)
		case "archive":
			f.addArchive(name, changes)
		case "git":
			f.addGit(s, name, changes)
		case "acl", "apache", "ini", "virtualenv", "x509":
			f.named(name)
		case "selinux":
			f.named(value.Strings(changes.Keys())...)
		case "cmd", "test": // A command's name may be a path, and these report whatever they are told to.
		default:
			// The tree's own states often pass on what file.managed says.
			if changes.Has("diff") {
				f.named(name)
			}
		}
	}
}

// expandedName finds in the comment what a name that starts with ~ has stood for, or returns "".
func expandedName(s result.State) string {
	_, below, isInHome := strings.Cut(path.Clean(s.Name), "/")
	if !strings.HasPrefix(s.Name, "~") || !isInHome {
		return ""
	}
	for word := range strings.FieldsSeq(s.Comment()) {
		if word = path.Clean(strings.Trim(word, `"'`)); path.IsAbs(word) && strings.HasSuffix(word, "/"+below) {
			return word
		}
	}
	return ""
}

func texts(v value.Value) []string { return value.Strings(value.OneOrMany(v)) }

func (f *Files) addFileState(s result.State, name string, changes *value.Dict) {
	paths := slices.DeleteFunc(value.Strings(changes.Keys()), func(key string) bool { return !IsPath(key) })
	switch s.Function {
	case "accumulated", "cached", "not_cached": // Their names are not what they write.
	case "absent":
		if strings.HasPrefix(s.Comment(), "Removed file ") {
			f.named(name)
		} else {
			f.whole(name)
		}
	case "copy", "rename":
		// The changes map the new path, which under subdir is not the name, to the old one. no_log hides them.
		if len(paths) == 0 {
			f.whole(name)
		}
		for _, to := range paths {
			f.whole(to)
			if s.Function == "rename" {
				f.whole(changes.StringAt(to))
			}
		}
	case "directory", "recurse":
		f.named(name)
		f.named(paths...)
		f.whole(texts(changes.At("removed"))...)
	case "tidied":
		f.whole(texts(changes.At("removed"))...)
	case "pruned":
		f.named(texts(changes.At("deleted"))...)
	case "retention_schedule":
		for _, entry := range texts(changes.At("deleted")) {
			f.whole(path.Join(name, entry))
		}
	default:
		f.named(name)
	}
}

func (f *Files) addArchive(folder string, changes *value.Dict) {
	f.named(folder)
	if extracted, isList := changes.At("extracted_files").(*value.List); isList {
		entries := value.Strings(extracted.Items)
		for len(entries) > 0 {
			for _, entry := range entries {
				f.named(path.Join(folder, entry))
			}
			entries = stripped(entries)
		}
	}
	// Under clean_parent this is a sentence, which says that the folder was removed first.
	if _, isSentence := changes.At("removed").(string); isSentence {
		f.whole(folder)
	} else {
		f.whole(texts(changes.At("removed"))...)
	}
}

// stripped returns what --strip-components=1 makes of an archive's entries, or nil if that was not used. The result lists
// them under their names in the archive, so all that tells of it is a common top folder which is not listed itself.
func stripped(entries []string) (inner []string) {
	top, _, _ := strings.Cut(path.Clean(entries[0]), "/")
	for _, entry := range entries {
		rest, isBelow := strings.CutPrefix(path.Clean(entry), top+"/")
		if !isBelow {
			return nil
		}
		inner = append(inner, rest)
	}
	return inner
}

// addGit finds a new repository. The result of an update does not say where that is.
func (f *Files) addGit(s result.State, name string, changes *value.Dict) {
	if s.Function == "present" {
		f.named(name)
	} else if _, target, isClone := strings.Cut(changes.StringAt("new"), " => "); isClone {
		f.whole(target)
	}
}
