package mount

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/manage/linefile"
)

var (
	escapes   = strings.NewReplacer(`\ `, `\040`, " ", `\040`, "\t", `\011`)
	unescapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`, `\ `, " ")
)

// An entry is a line of fstab, by Salt's names for its fields.
type entry map[string]string

var fieldNames = []string{"device", "name", "fstype", "opts", "dump", "pass_num"}

// parseEntry returns nil for a comment.
func parseEntry(line string) entry {
	words := strings.Fields(line)
	if len(words) < 3 || words[0][0] == '#' {
		return nil
	}
	e := entry{"opts": "defaults", "dump": "0", "pass_num": "0"}
	for i, word := range words {
		if i > 2 && word[0] == '#' {
			e["comment"] = " " + strings.Join(words[i:], " ")
			break
		}
		if i < len(fieldNames) {
			e[fieldNames[i]] = unescapes.Replace(word)
		}
	}
	return e
}

func (e entry) String() string {
	field := func(name string) string { return escapes.Replace(e[name]) }
	return fmt.Sprintf("%s\t\t%s\t%s\t%s\t%s %s%s", field("device"), field("name"), field("fstype"), field("opts"), e["dump"], e["pass_num"], e["comment"])
}

func (e entry) agrees(other entry, fields ...string) bool {
	same := func(field string) bool {
		a, b := strings.Split(e[field], ","), strings.Split(other[field], ",")
		slices.Sort(a)
		slices.Sort(b)
		samePath := strings.HasPrefix(e[field], "/") && filepath.Clean(e[field]) == filepath.Clean(other[field])
		return slices.Equal(a, b) || samePath
	}
	return other != nil && !slices.ContainsFunc(fields, func(field string) bool { return !same(field) })
}

func (e entry) has(option string) bool { return slices.Contains(strings.Split(e["opts"], ","), option) }

// lineIn returns where fstab has this entry, or -1. As for mount and systemd, an entry is
// known by its mount point, since one device may be mounted in many places. Swap has none.
func (e entry) lineIn(lines []string) int {
	find := func(fits func(old entry) bool) int {
		return slices.IndexFunc(lines, func(line string) bool { return fits(parseEntry(line)) })
	}
	if e["fstype"] == "swap" || !strings.HasPrefix(e["name"], "/") {
		return find(func(old entry) bool { return e.agrees(old, "device") })
	}
	if at := find(func(old entry) bool { return e.agrees(old, "name", "device") }); at >= 0 {
		return at
	}
	// Devices that are mounted by hand may take turns at one place.
	return find(func(old entry) bool { return e.agrees(old, "name") && (!old.has("noauto") || !e.has("noauto")) })
}

// put brings the entry into fstab, and returns new, change or present. matchOn says which line is its own.
func (e entry) put(f *linefile.File, matchOn []string) (string, error) {
	at := e.lineIn(f.Lines)
	if len(matchOn) > 0 && matchOn[0] != "auto" {
		if i := slices.IndexFunc(matchOn, func(field string) bool { return !slices.Contains(fieldNames, field) }); i >= 0 {
			return "", fmt.Errorf("Unrecognized key in match_on: %s", matchOn[i])
		}
		if at < 0 || !e.agrees(parseEntry(f.Lines[at]), matchOn...) {
			at = slices.IndexFunc(f.Lines, func(line string) bool { return e.agrees(parseEntry(line), matchOn...) })
		}
	}
	switch {
	case slices.ContainsFunc(f.Lines, func(line string) bool { return e.agrees(parseEntry(line), fieldNames...) }):
		return "present", nil
	case at < 0:
		f.Lines = append(f.Lines, e.String())
		return "new", nil
	}
	e["comment"] = parseEntry(f.Lines[at])["comment"]
	f.Lines[at] = e.String()
	return "change", nil
}

// An activeMount is a file system that is mounted now.
type activeMount struct {
	point, device, fstype, root string
	options, superOptions       []string
}

func activeMounts() ([]activeMount, error) {
	f, err := linefile.Open("/proc/self/mountinfo")
	var all []activeMount
	for _, line := range f.Lines {
		words := strings.Split(line, " ")
		if at := slices.Index(words, "-"); at >= 6 && len(words) > at+3 {
			all = append(all, activeMount{point: unescapes.Replace(words[4]), device: unescapes.Replace(words[at+2]), fstype: words[at+1], root: words[3],
				options: strings.Split(words[5], ","), superOptions: strings.Split(words[at+3], ",")})
		}
	}
	return all, err
}

func resolved(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, filepath.Clean(path))
}

// mountAt returns the topmost mount on a folder, or nil.
func mountAt(point string) (*activeMount, error) {
	all, err := activeMounts()
	for _, m := range slices.Backward(all) {
		if m.point == resolved(point) {
			return &m, nil
		}
	}
	return nil, err
}

// devicePath follows UUID=, LABEL= and symlinks to the device itself.
func devicePath(device string) string {
	if kind, id, found := strings.Cut(device, "="); found && slices.Contains(deviceTags, kind) {
		device = "/dev/disk/by-" + strings.ToLower(kind) + "/" + strings.Trim(id, `"`)
	}
	return resolved(device)
}

// shownFlags are the options that the kernel always shows when they are in force.
var shownFlags = []string{"ro", "rw", "noexec", "nosuid", "nodev", "noatime", "nodiratime", "sync", "dirsync"}

// lacks returns the wanted options that are known not to be in force. Many
// options are never shown by the kernel, and cannot be judged.
func (m activeMount) lacks(wanted []string) []string {
	var lacking []string
	for _, option := range wanted {
		key, text, hasValue := strings.Cut(option, "=")
		shown := slices.Concat(m.options, m.superOptions)
		at := slices.IndexFunc(shown, func(o string) bool { return strings.HasPrefix(o, key+"=") })
		isQuantity := hasValue && (key == "size" || key == "mode")
		differs := false
		switch {
		case option == "ro" || option == "rw":
			differs = !slices.Contains(m.options, option)
		case slices.Contains(shownFlags, option):
			differs = !slices.Contains(shown, option)
		case slices.Contains(shownFlags, "no"+option):
			differs = option != "atime" && slices.Contains(shown, "no"+option)
		case isQuantity && at >= 0:
			want, ok := quantity(text)
			have, _ := quantity(shown[at][len(key)+1:])
			differs = ok && want != have
		}
		if differs {
			lacking = append(lacking, option)
		}
	}
	return lacking
}

// quantity reads a number that may end in k, m, g or t.
func quantity(text string) (int64, bool) {
	digits := strings.TrimRight(strings.ToLower(text), "kmgt")
	n, err := strconv.ParseInt(digits, 10, 64)
	if len(digits) < len(text) {
		n <<= 10 * (1 + strings.Index("kmgt", strings.ToLower(text[len(digits):len(digits)+1])))
	}
	return n, err == nil
}
