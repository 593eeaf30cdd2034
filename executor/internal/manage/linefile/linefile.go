// Package linefile edits the small configuration files that have one entry a line.
// It reads and writes the file that its caller names, and makes the folders above it.
package linefile

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/manage/place"
	"pinch/internal/platform/atomicfile"
)

// File is a file's lines, without their line breaks. Change Lines, then Save.
type File struct {
	Path  string
	Lines []string

	read []string
	// failure is why it could not be read. Saving would then lose what it holds.
	failure error
}

// Open reads a file. One that is not there is empty.
func Open(path string) (*File, error) {
	text, err := fileclient.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	lines := Split(text)
	return &File{Path: path, Lines: lines, read: slices.Clone(lines), failure: err}, err
}

// Split cuts text into lines.
func Split(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// Join ends each line with a line break. A line cannot hold one, or it would be two entries.
func Join(lines []string) (string, error) {
	var text strings.Builder
	for _, line := range lines {
		if strings.Contains(line, "\n") {
			return "", fmt.Errorf("an entry cannot hold a line break: %q", line)
		}
		text.WriteString(line + "\n")
	}
	return text.String(), nil
}

// Changed reports whether Lines differ from what was read.
func (f *File) Changed() bool { return !slices.Equal(f.Lines, f.read) }

// Drop removes the lines that fit.
func (f *File) Drop(fits func(line string) bool) { f.Lines = slices.DeleteFunc(f.Lines, fits) }

// Put replaces the lines that fit with one line, in the place of the first, or else at the end.
func (f *File) Put(line string, fits func(line string) bool) {
	at := slices.IndexFunc(f.Lines, fits)
	f.Drop(fits)
	if at < 0 {
		at = len(f.Lines)
	}
	f.Lines = slices.Insert(f.Lines, at, line)
}

// Save writes the file if it has changed, and keeps its owner and mode.
func (f *File) Save() error {
	if f.failure != nil || !f.Changed() {
		return f.failure
	}
	text, err := Join(f.Lines)
	if err == nil {
		err = place.MkdirAll(filepath.Dir(f.Path), 0o755)
	}
	if err != nil {
		return err
	}
	return atomicfile.Edit(f.Path, strings.NewReader(text), 0o644)
}
