package roster

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-multierror"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/yaml"
)

const (
	// maxInventory bounds an inventory file, and what an inventory program prints.
	maxInventory = 256 << 20
	// programTimeout bounds the run of an inventory program.
	programTimeout = 5 * time.Minute
)

// readFile reads text however an editor saved it: with a byte order mark, as UTF-16, or with CRLF.
func readFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("roster: %w", err)
	}
	defer f.Close()
	text, err := readAll(f)
	if err != nil {
		return "", fault.Place{File: path}.Errorf("%w", err)
	}
	return text, nil
}

func readAll(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxInventory+1))
	if len(data) > maxInventory {
		return "", fmt.Errorf("is larger than %d bytes", maxInventory)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// namedFiles reads roster_file. A comma divides names, unless it is part of a file's.
func (r *Roster) namedFiles() []string {
	var named []string
	for _, name := range r.settings.Files {
		if exists(homedir.ExpandLikeSSH(name)) {
			named = append(named, name)
		} else {
			named = append(named, commaList(name)...)
		}
	}
	return named
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// sources returns the inventory's files and folders: those of roster_file,
// which may lie in a folder of `rosters`; else the default one and all that `rosters` names.
func (r *Roster) sources() ([]string, error) {
	named := r.namedFiles()
	places := r.settings.Places
	standard := filepath.Join(r.settings.ConfigDir, "roster")
	if len(named) == 0 || slices.Equal(named, []string{standard}) {
		named = places
		if exists(standard) {
			named = append([]string{standard}, named...)
		} else if len(named) == 0 {
			r.missing = standard
		}
	}
	var sources []string
	for _, path := range named {
		path = homedir.ExpandLikeSSH(path)
		for _, place := range places {
			inPlace := filepath.Join(homedir.ExpandLikeSSH(place), path)
			if !exists(path) && exists(inPlace) {
				path = inPlace
			}
		}
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("roster file %s: %w", path, errors.Unwrap(err))
		}
		sources = append(sources, path)
	}
	return sources, nil
}

// files returns the sources, with each folder replaced by its files.
func (r *Roster) files() ([]string, error) {
	sources, err := r.sources()
	if err != nil {
		return nil, err
	}
	var files []string
	seen := map[string]bool{}
	for _, path := range sources {
		found := []string{path}
		if isDir(path) {
			if found, err = filesIn(path); err != nil {
				return nil, err
			}
		}
		for _, file := range found {
			if abs, _ := filepath.Abs(file); !seen[abs] {
				seen[abs] = true
				files = append(files, file)
			}
		}
	}
	return files, nil
}

// leftovers end the names of the copies that editors, patch and package managers leave.
var leftovers = []string{"~", ".bak", ".orig", ".rej", ".swp", ".dpkg-old", ".dpkg-dist", ".dpkg-new", ".rpmsave", ".rpmnew"}

// filesIn lists a folder's files, without hidden ones and leftovers, which may list retired hosts.
func filesIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("roster: %w", err)
	}
	var files []string
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		isLeftover := slices.ContainsFunc(leftovers, func(ending string) bool { return strings.HasSuffix(path, ending) })
		if !isDir(path) && e.Name()[0] != '.' && !isLeftover {
			files = append(files, path)
		}
	}
	return files, nil
}

// eachFile reads every inventory file, and goes on past a bad one.
func (r *Roster) eachFile(read func(path string) ([]entry, error)) ([]entry, error) {
	files, err := r.files()
	faults := multierror.Append(nil, err)
	var all []entry
	for _, path := range files {
		entries, err := read(path)
		all, faults = append(all, entries...), multierror.Append(faults, err)
	}
	return all, faults.ErrorOrNil()
}

func loadYAML(path, text string) (value.Value, error) {
	data, err := yaml.Load(text)
	return data, locateYAML(path, err)
}

func locateYAML(path string, err error) error {
	if errors.Is(err, fault.Data) {
		return fault.InFile(path, err)
	}
	return err
}
