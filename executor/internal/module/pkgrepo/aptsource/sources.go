package aptsource

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A block is a line, or a stanza with the blank lines after it.
type block struct {
	text    string
	read    []Entry  // What the text holds.
	entries []*Entry // What it is to hold.
}

func (b *block) isEdited() bool {
	return !slices.EqualFunc(b.read, b.entries, func(read Entry, e *Entry) bool { return read.equal(*e) })
}

type file struct {
	path, text string
	blocks     []*block
}

// Sources is all of apt's lists.
type Sources struct{ files []*file }

// IsDeb822 reports whether apt reads a file as stanzas.
func IsDeb822(path string) bool { return strings.HasSuffix(path, ".sources") }

// Parts returns the files of a folder such as sources.list.d that apt reads, given the extensions that it wants there.
func Parts(dir string, extensions ...string) []string {
	entries, _ := os.ReadDir(dir) // apt needs none of these folders.
	var paths []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		if err == nil && info.Mode().IsRegular() && IsPartName(entry.Name(), extensions...) {
			paths = append(paths, path)
		}
	}
	return paths
}

// IsPartName reports whether apt reads a file of this name in one of its folders.
func IsPartName(name string, extensions ...string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyz0123456789_-:."
	return slices.Contains(extensions, filepath.Ext(name)) && name[0] != '.' && strings.Trim(strings.ToLower(name), allowed) == ""
}

// Load reads the lists in a folder such as /etc/apt, and any others that are named.
func Load(dir string, others ...string) (*Sources, error) {
	s := &Sources{}
	for _, path := range slices.Concat([]string{dir + "/sources.list"}, Parts(dir+"/sources.list.d", ".list", ".sources"), others) {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		f := s.file(path)
		f.text = string(text)
		f.parse()
	}
	return s, nil
}

func (f *file) parse() {
	f.blocks = nil
	ended := true
	for line := range strings.Lines(f.text) {
		startsStanza := len(f.blocks) == 0 || (ended && !isBlank(line))
		if !IsDeb822(f.path) || startsStanza {
			f.blocks = append(f.blocks, &block{})
		}
		f.blocks[len(f.blocks)-1].text += line
		ended = isBlank(line)
	}
	for _, b := range f.blocks {
		if IsDeb822(f.path) {
			b.read = splitStanza(b.text).entries()
		} else if e, err := ParseLine(b.text); err == nil {
			b.read = []Entry{e}
		}
		for _, e := range b.read {
			e.File = f.path
			b.entries = append(b.entries, &e)
		}
	}
}

func (s *Sources) file(path string) *file {
	if i := slices.IndexFunc(s.files, func(f *file) bool { return f.path == path }); i >= 0 {
		return s.files[i]
	}
	s.files = append(s.files, &file{path: path})
	return s.files[len(s.files)-1]
}

// Entries returns every entry. What is assigned through the pointers is an edit.
func (s *Sources) Entries() []*Entry {
	var entries []*Entry
	for _, f := range s.files {
		for _, b := range f.blocks {
			entries = append(entries, b.entries...)
		}
	}
	return entries
}

// add appends an entry to its file.
func (s *Sources) add(e *Entry) {
	f := s.file(e.File)
	f.blocks = append(f.blocks, &block{entries: []*Entry{e}})
}

// replace puts entries in the place of old.
func (s *Sources) replace(old *Entry, with ...*Entry) {
	for _, b := range s.file(old.File).blocks {
		if i := slices.Index(b.entries, old); i >= 0 {
			b.entries = slices.Replace(b.entries, i, i+1, with...)
		}
	}
}

// Narrow leaves an entry with only these components, and removes it if there are none.
func (s *Sources) Narrow(e *Entry, comps []string) {
	e.Comps = comps
	if len(comps) == 0 {
		s.replace(e)
	}
}

// isolate leaves an entry with those of its components that are among comps, and
// gives the others an entry of their own with the same settings.
func (s *Sources) isolate(e *Entry, comps []string) {
	rest := *e
	rest.Comps = without(e.Comps, comps)
	if len(rest.Comps) > 0 {
		e.Comps = common(e.Comps, comps)
		s.replace(e, &rest, e)
	}
}

// Edited returns the new text of each file that was edited.
func (s *Sources) Edited() map[string]string {
	texts := map[string]string{}
	for _, f := range s.files {
		if text := f.render(); text != f.text {
			texts[f.path] = text
		}
	}
	return texts
}

func (f *file) render() string {
	// The comments in a stanza outlive it, unless they are all that is left.
	isGone := func(b *block) bool { return len(b.entries) == 0 && b.isEdited() }
	if !slices.ContainsFunc(f.blocks, func(b *block) bool { return !isGone(b) }) {
		return ""
	}
	text := ""
	for _, b := range f.blocks {
		next := b.text
		if b.isEdited() {
			next = b.render(IsDeb822(f.path))
		}
		if next == "" {
			continue
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += "\n"
		}
		stanzaEnded := isBlank(text) || strings.HasSuffix(text, "\n\n") || strings.HasSuffix(text, "\n\r\n")
		if IsDeb822(f.path) && !stanzaEnded {
			text += "\n"
		}
		text += next
	}
	return text
}

func (b *block) render(deb822 bool) string {
	if deb822 {
		var old Entry
		if len(b.read) > 0 {
			old = b.read[0]
		}
		return rewriteStanza(b.text, old, b.entries)
	}
	text := ""
	for _, e := range b.entries {
		text += e.Line() + "\n"
	}
	return text
}
