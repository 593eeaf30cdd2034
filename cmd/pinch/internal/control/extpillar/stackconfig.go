package extpillar

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/internal/lang/textcodec"
	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

// listedFiles renders the config, and returns the files that its entries match.
func (r *stackRun) listedFiles(ctx context.Context) ([]string, error) {
	if err := checkStackID(r.ID); err != nil {
		return nil, err
	}
	source, err := r.readText(ctx, r.config)
	if err != nil {
		return nil, err
	}
	r.written = []string{source}
	out, err := r.render(ctx, r.config, source, map[string]value.Value{})
	if err != nil {
		return nil, err
	}
	entries, isYAML := entriesOf(out.Text)
	if err := r.checkComputed(out.Computed(), isYAML); err != nil {
		return nil, atPath(r.config, err)
	}
	var paths []string
	for _, entry := range entries {
		found, err := r.expand(ctx, entry)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	return paths, nil
}

// entriesOf reads a config as a YAML list or, if it is none, as an entry on each line.
func entriesOf(text string) (entries []value.Value, isYAML bool) {
	parsed, err := yaml.Load(text)
	if list, isList := parsed.(*value.List); isList && err == nil {
		return list.Items, true
	}
	return value.ListOf(textcodec.SplitLines(text)...).Items, false
}

// expand returns the files that one entry matches.
func (r *stackRun) expand(ctx context.Context, item value.Value) ([]string, error) {
	entry, isText := item.(string)
	if !isText {
		return nil, atPath(r.config, fmt.Errorf("an entry must be a path, but one is of type %s", value.TypeName(item)))
	}
	if strings.TrimSpace(entry) == "" {
		return nil, nil
	}
	// roles/../minions/db.yml stays in the folder, but not where the author of roles/{{ role }}.yml meant.
	spellsOut := func(text string) bool { return strings.Contains(text, entry) }
	if slices.Contains(strings.Split(entry, "/"), "..") && !slices.ContainsFunc(r.written, spellsOut) {
		return nil, atPath(r.config, fmt.Errorf("the entry %q is refused: one that a template puts together cannot hold '..'", entry))
	}
	paths, err := r.disk.glob(ctx, r.folder, entry)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		return nil, r.Renderer.Tolerate(r.slipIn(ctx, entry))
	}
	for _, path := range paths {
		if relative, err := filepath.Rel(r.folder, path); err != nil || !filepath.IsLocal(relative) {
			return nil, atPath(r.config, fmt.Errorf("the entry %q is outside the config's folder", entry))
		}
	}
	return paths, nil
}

// slipIn explains an entry that matches nothing only because of how it is laid out. Salt leaves its files out without a word.
func (r *stackRun) slipIn(ctx context.Context, entry string) error {
	meant, reason := strings.TrimSpace(entry), "the blanks around it count as a part of the name"
	if item, isItem := strings.CutPrefix(meant, "- "); isItem {
		meant, reason = strings.Trim(item, ` '"`), "the config as a whole is not a valid YAML list"
	}
	if meant == entry {
		return nil
	}
	// What cannot be read is no evidence of a slip.
	if paths, _ := r.disk.glob(ctx, r.folder, meant); len(paths) == 0 {
		return nil
	}
	return atPath(r.config, fmt.Errorf("the entry %q matches no file: %s", entry, reason))
}
