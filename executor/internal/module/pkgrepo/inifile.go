package pkgrepo

import (
	"os"
	"slices"
	"strings"

	"pinch/executor/internal/manage/linefile"
	"pinch/internal/lang/value"
)

// An iniFile is a file of repositories, which is edited line by line.
type iniFile struct {
	path, manager string
	lines         []string
	edited        bool
}

func readINI(path, manager string) (*iniFile, error) {
	text, err := readFile(path)
	return &iniFile{path: path, manager: manager, lines: linefile.Split(text)}, err
}

// A section is a header at the line start, and its settings, the last of which ends before the line end.
type section struct {
	file       *iniFile
	id         string
	start, end int
	settings   []setting
}

// A setting is lines[start:end] of a file.
type setting struct {
	file       *iniFile
	name, text string
	start, end int
}

// continues reports whether an indented line belongs to the setting above it.
func (f *iniFile) continues(line string) bool {
	name, _, isSetting := strings.Cut(line, "=")
	switch f.manager {
	case "pacman":
		return false
	case "zypper":
		return line[0] != '[' && (!isSetting || strings.Contains(name, ":"))
	}
	return true
}

func (f *iniFile) sections() []section {
	var all []section
	var last *setting
	for i, raw := range f.lines {
		line := strings.TrimSpace(strings.TrimPrefix(raw, "\uFEFF"))
		name, text, isSetting := strings.Cut(line, "=")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
			continue
		case last != nil && raw[0] != line[0] && f.continues(line):
			last.text, last.end = last.text+"\n"+line, i+1
		case line[0] == '[':
			id, _, _ := strings.Cut(line[1:], "]")
			all, last = append(all, section{file: f, id: id, start: i}), nil
		case len(all) == 0:
			continue
		case isSetting:
			c := &all[len(all)-1]
			c.settings = append(c.settings, setting{file: f, name: strings.TrimSpace(name), text: strings.TrimSpace(text), start: i, end: i + 1})
			last = &c.settings[len(c.settings)-1]
		}
		all[len(all)-1].end = i + 1
	}
	return all
}

func (f *iniFile) replace(start, end int, lines ...string) {
	f.lines, f.edited = slices.Replace(f.lines, start, end, lines...), true
}

// save removes a .repo file that is left without a repository, even one that is commented out.
func (f *iniFile) save() error {
	isHeader := func(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, "\uFEFF#; \t"), "[") }
	if f.manager != "pacman" && !slices.ContainsFunc(f.lines, isHeader) {
		return os.Remove(f.path)
	}
	return writeFile(f.path, strings.Join(f.lines, "\n")+"\n")
}

// An iniRepo is one repository: the sections with its ID in some files, in the order in which they are read.
type iniRepo struct {
	id    string
	files []*iniFile
}

func (r iniRepo) sections() []section {
	var all []section
	for _, f := range r.files {
		all = append(all, slices.DeleteFunc(f.sections(), func(c section) bool { return c.id != r.id })...)
	}
	return all
}

func (r iniRepo) settings(name string) []setting {
	var all []setting
	for _, c := range r.sections() {
		all = append(all, slices.DeleteFunc(c.settings, func(s setting) bool { return s.name != name })...)
	}
	return all
}

func (r iniRepo) describe() *value.Dict {
	described := value.NewDict()
	for _, c := range r.sections() {
		for _, s := range c.settings {
			described.Set(s.name, s.text)
		}
	}
	described.Set("file", r.files[0].path)
	return described
}

// accumulates reports whether each line of a setting counts. Otherwise only the last one does.
func (r iniRepo) accumulates(name string) bool {
	return slices.Contains(map[string][]string{
		"pacman": {"Server", "CacheServer", "Include", "Usage"},
		"zypper": {"baseurl", "gpgkey"},
	}[r.files[0].manager], name)
}

// has reports whether a setting is as wanted. An empty one is wanted gone.
func (r iniRepo) has(name string, wanted value.Value) bool {
	settings, text := r.settings(name), settingText(wanted)
	if len(settings) == 0 {
		return text == ""
	}
	if !r.accumulates(name) {
		settings = settings[len(settings)-1:]
	}
	return slices.ContainsFunc(settings, func(s setting) bool {
		if flag, isBool := wanted.(bool); isBool {
			return s.text != "" && isTrue(s.text) == flag
		}
		return slices.Equal(strings.Fields(s.text), strings.Fields(text))
	})
}

// put replaces, adds or, given no text, deletes a setting. Before a list of several lines it adds one.
func (r iniRepo) put(name, text string) {
	separator := "="
	if r.files[0].manager == "pacman" {
		separator = " = "
	}
	lines := linefile.Split(name + separator + strings.ReplaceAll(text, "\n", "\n "))
	switch old := r.settings(name); {
	case text == "":
		for _, s := range slices.Backward(old) {
			s.file.replace(s.start, s.end)
		}
	case len(old) == 0:
		first := r.sections()[0]
		first.file.replace(first.end, first.end, lines...)
	case len(old) > 1 && r.accumulates(name):
		old[0].file.replace(old[0].start, old[0].start, lines...)
	default:
		last := old[len(old)-1]
		last.file.replace(last.start, last.end, lines...)
	}
}

// comment adds, after the settings, the comments that the file lacks below the header.
func (r iniRepo) comment(comments []string) (added bool) {
	c := r.sections()[0]
	end := len(c.file.lines)
	for _, next := range slices.Backward(c.file.sections()) {
		if next.start > c.start {
			end = next.start
		}
	}
	var lacking []string
	for _, comment := range linefile.Split(strings.Join(comments, "\n")) {
		line := "# " + strings.TrimSpace(strings.TrimLeft(comment, "#"))
		if !slices.Contains(c.file.lines[c.start:end], line) {
			lacking = append(lacking, line)
		}
	}
	if len(lacking) > 0 {
		c.file.replace(c.end, c.end, lacking...)
	}
	return len(lacking) > 0
}

// remove leaves the comments after a section's last setting, which introduce what follows.
func (r iniRepo) remove() {
	for _, c := range slices.Backward(r.sections()) {
		if c.end < len(c.file.lines) && strings.TrimSpace(c.file.lines[c.end]) == "" {
			c.end++
		}
		c.file.replace(c.start, c.end)
	}
}

func (r iniRepo) commentOut() {
	for _, c := range r.sections() {
		for i, line := range c.file.lines[c.start:c.end] {
			if line != "" && line[0] != '#' {
				c.file.replace(c.start+i, c.start+i+1, "#"+line)
			}
		}
	}
}

func (r iniRepo) save() error {
	for _, f := range r.files {
		if !f.edited {
			continue
		}
		if err := f.save(); err != nil {
			return err
		}
	}
	return nil
}
