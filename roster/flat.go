package roster

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
)

// bracketedAddress finds `host: [::1]`, which is no valid YAML without quotes.
var bracketedAddress = regexp.MustCompile(`(?m)^( *host: +)(\[[[:xdigit:]]*:[[:xdigit:]:.]+(?:%[\w.-]+)?\](?::\d+)?)( *(?:#.*)?)$`)

func (r *Roster) render(ctx context.Context, path string) (value.Value, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text = bracketedAddress.ReplaceAllString(text, `$1"$2"$3`)
	if r.renderer == nil {
		return loadYAML(path, text)
	}
	data, err := r.renderer(ctx, path, text)
	if err != nil {
		err = fault.WithoutExcerpts(err) // A roster's lines may hold passwords.
	}
	return data, err
}

func (r *Roster) readFlat(ctx context.Context) ([]entry, error) {
	return r.eachFile(func(path string) ([]entry, error) {
		if isProgram(path) {
			return r.readProgram(ctx, path)
		}
		data, err := r.render(ctx, path)
		if err != nil {
			return nil, noteINI(path, err)
		}
		return flatEntries(path, data)
	})
}

const hintAnsibleInventory = "for an Ansible inventory use --roster=ansible"

// noteINI adds to the error of a file that has a line such as [web].
func noteINI(path string, err error) error {
	text, _ := readFile(path) // Without the text there is no hint.
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "[") && strings.HasSuffix(strings.TrimSpace(line), "]") {
			return fault.Of(err).WithHint(hintAnsibleInventory)
		}
	}
	return err
}

func flatEntries(path string, data value.Value) ([]entry, error) {
	hosts, ok := data.(*value.Dict)
	if !ok && data != nil {
		return nil, fault.Place{File: path, Line: 1}.Errorf("a roster maps each host's ID to its fields, but this is a %s", value.TypeName(data)).
			WithHint(hintAnsibleInventory)
	}
	entries := make([]entry, 0, hosts.Len())
	for id, given := range hosts.All() {
		e := entry{id: value.Str(id), fields: given, at: fault.Place{File: path, Line: hosts.Line(id)}}
		// A field that lost its indent would otherwise become a host.
		_, isField := fields[e.id]
		_, isDict := given.(*value.Dict)
		if isField && !isDict && len(entries) > 0 {
			return entries, e.at.Errorf("%q is a field, not a host: indent it under its host", e.id)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// readDir reads one file for each host, named by its ID.
func (r *Roster) readDir(ctx context.Context) ([]entry, error) {
	files, err := filesIn(cmp.Or(homedir.ExpandLikeSSH(r.settings.Dir), filepath.Join(r.settings.ConfigDir, "roster.d")))
	var entries []entry
	for _, path := range files {
		data, err := r.render(ctx, path)
		if err != nil {
			entries = append(entries, entry{id: filepath.Base(path), at: fault.Place{File: path}, fault: err})
			continue
		}
		if data == nil {
			data = value.NewDict()
		}
		id := filepath.Base(path)
		given, isDict := data.(*value.Dict)
		if isDict && !given.Has("host") && r.settings.Domain != "" {
			given.Set("host", id+"."+r.settings.Domain)
		}
		entries = append(entries, entry{id: id, fields: data, at: fault.Place{File: path}})
	}
	return entries, err
}
