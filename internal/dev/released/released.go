// Package released holds today's names to those that earlier releases had, for tests.
// It reads testdata/released, and writes there under the flag -release.
//
// Each release has a folder of lists. A line is a name, and then what a user may
// count on about it, with tabs between. Names and facts may be added, but none may go,
// except for the facts that the folder's waived.txt repeats under a comment with the reason.
//
//	go test ./cmd/pinch ./executor/internal/module -run TestReleased -release v1.2.0
package released

import (
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var release = flag.String("release", "", "write today's names to testdata/released/`NAME`")

// Names maps each name to the facts about it, such as a signature or a position.
type Names map[string][]string

// Writing reports whether the lists of a new release are being written.
func Writing() bool { return *release != "" }

// Hold fails for each name or fact of a release's list that today lacks. top is the top of the repository.
func Hold(t *testing.T, top, list string, today Names) {
	t.Helper()
	if Writing() {
		write(t, filepath.Join(top, "testdata", "released", *release, list+".txt"), today)
	}
	waived := read(t, top, "waived")
	for release, names := range mustRead(t, top, list) {
		for _, name := range slices.Sorted(maps.Keys(names)) {
			facts, exists := today[name]
			if !exists {
				t.Errorf("%s, released in %s, is gone", name, release)
				continue
			}
			for _, fact := range names[name] {
				if !slices.Contains(facts, fact) && !slices.Contains(waived[release][name], fact) {
					t.Errorf("%s has changed since %s:\nthen: %s\n now: %s", name, release, fact, strings.Join(facts, ", "))
				}
			}
		}
	}
}

// Listed returns the names that any release has in a list.
func Listed(t *testing.T, top, list string) []string {
	t.Helper()
	all := Names{}
	for _, names := range mustRead(t, top, list) {
		maps.Copy(all, names)
	}
	return slices.Sorted(maps.Keys(all))
}

// read returns a list as each release has it.
func read(t *testing.T, top, list string) map[string]Names {
	t.Helper()
	dir := filepath.Join(top, "testdata", "released")
	releases, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	byRelease := map[string]Names{}
	for _, release := range releases {
		text, err := os.ReadFile(filepath.Join(dir, release.Name(), list+".txt"))
		if errors.Is(err, fs.ErrNotExist) { // The list is newer than the release.
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		names := Names{}
		for line := range strings.Lines(string(text)) {
			if !strings.HasPrefix(line, "#") {
				fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
				names[fields[0]] = append(names[fields[0]], fields[1:]...)
			}
		}
		byRelease[release.Name()] = names
	}
	return byRelease
}

func mustRead(t *testing.T, top, list string) map[string]Names {
	t.Helper()
	byRelease := read(t, top, list)
	if len(byRelease) == 0 {
		t.Fatalf("no release has the list %s", list)
	}
	return byRelease
}

func write(t *testing.T, path string, names Names) {
	t.Helper()
	if len(names) == 0 {
		t.Fatalf("there are no names for %s", path)
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(names)) {
		text.WriteString(strings.Join(append([]string{name}, names[name]...), "\t") + "\n")
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text.String()), 0o666)); err != nil {
		t.Fatal(err)
	}
}
