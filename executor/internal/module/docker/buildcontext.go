package docker

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A buildContext is a folder that is sent to the engine.
type buildContext struct {
	dir        string
	dockerfile string // Its name in the archive.
	outside    string // Its path, if it is not in the folder.
	ignore     []ignoreRule
}

// An ignoreRule is a line of .dockerignore.
type ignoreRule struct {
	parts []string
	keeps bool
}

func newBuildContext(dir, dockerfile string) (b buildContext, err error) {
	if b.dir, err = filepath.EvalSymlinks(dir); err != nil {
		return b, err
	}
	b.dockerfile, err = filepath.Rel(dir, dockerfile)
	if err != nil || !filepath.IsLocal(b.dockerfile) {
		b.dockerfile, b.outside = ".dockerfile.outside", dockerfile
	}
	text, err := os.ReadFile(filepath.Join(dir, ".dockerignore"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return b, err
	}
	// The engine needs these two, and drops them itself if they are to be ignored.
	b.ignore = ignoreRules(string(text) + "\n!.dockerignore\n!" + b.dockerfile)
	return b, nil
}

func ignoreRules(text string) []ignoreRule {
	var rules []ignoreRule
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		pattern, keeps := strings.CutPrefix(strings.TrimSpace(line), "!")
		if pattern != "" && !strings.HasPrefix(line, "#") {
			pattern = strings.TrimPrefix(path.Clean(strings.TrimSpace(pattern)), "/")
			rules = append(rules, ignoreRule{strings.Split(pattern, "/"), keeps})
		}
	}
	return rules
}

// covers reports whether a pattern matches a path or a folder above it.
func covers(pattern, parts []string) bool {
	switch {
	case len(pattern) == 0:
		return true
	case len(parts) == 0:
		return false
	case pattern[0] == "**":
		return covers(pattern[1:], parts) || covers(pattern, parts[1:])
	}
	// In **.log, the stars cross folders too.
	if rest, found := strings.CutPrefix(pattern[0], "**"); found {
		return covers(slices.Concat([]string{"**", "*" + strings.TrimLeft(rest, "*")}, pattern[1:]), parts)
	}
	matched, _ := path.Match(pattern[0], parts[0])
	return matched && covers(pattern[1:], parts[1:])
}

// ignores lets the last rule that matches decide. For a folder, whole says that no rule can keep anything in it.
func (b buildContext) ignores(name string) (ignored, whole bool) {
	parts := strings.Split(name, "/")
	whole = true
	for _, rule := range b.ignore {
		if covers(rule.parts, parts) {
			ignored, whole = !rule.keeps, true
		} else if rule.keeps && (len(rule.parts) > len(parts) || strings.Contains(path.Join(rule.parts...), "**")) {
			whole = false
		}
	}
	return ignored, whole
}

func (b buildContext) write(w io.Writer) error {
	archive := tar.NewWriter(w)
	err := filepath.WalkDir(b.dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == b.dir {
			return err
		}
		name, err := filepath.Rel(b.dir, file)
		if err != nil {
			return err
		}
		switch ignored, whole := b.ignores(name); {
		case ignored && whole && entry.IsDir():
			return filepath.SkipDir
		case ignored || entry.Type()&fs.ModeSocket != 0:
			return nil
		}
		return addFile(archive, file, name)
	})
	if err == nil && b.outside != "" {
		err = addFile(archive, b.outside, b.dockerfile)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

func addFile(archive *tar.Writer, file, name string) error {
	info, err := os.Lstat(file)
	if err != nil {
		return err
	}
	target, _ := os.Readlink(file)
	header, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return err
	}
	header.Name = name
	if err := archive.WriteHeader(header); err != nil || !info.Mode().IsRegular() {
		return err
	}
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(archive, content)
	return err
}
