package pkgrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/packager"
	"pinch/executor/internal/module/pkgrepo/aptsource"
	"pinch/internal/lang/value"
)

const (
	aptDir     = "/etc/apt"
	aptList    = aptDir + "/sources.list"
	aptListDir = aptDir + "/sources.list.d"
)

type aptStore struct {
	host    *host.Host
	manager *packager.Manager
}

func describe(e aptsource.Entry) *value.Dict {
	return value.DictOf("file", e.File, "comps", e.Comps, "disabled", e.Disabled, "dist", e.Dist, "type", e.Type, "uri", e.URI,
		"line", strings.TrimSpace(e.Line()), "architectures", e.Architectures(), "signedby", e.Option("signed-by"))
}

func (aptStore) list() (*value.Dict, error) {
	sources, err := aptsource.Load(aptDir)
	if err != nil {
		return nil, err
	}
	repos := value.NewDict()
	for _, e := range sources.Entries() {
		repos.Set(e.URI, append(value.OneOrMany(repos.At(e.URI)), describe(*e)))
	}
	return repos, nil
}

func splitList(items []string) []string {
	return strings.FieldsFunc(strings.Join(items, ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// A lookup is a wanted entry, and the sources that the host has.
type lookup struct {
	wanted  aptsource.Request
	ppa     *ppa
	sources *aptsource.Sources
}

func (s aptStore) find(ctx context.Context, d definition) (l lookup, err error) {
	if l.sources, err = aptsource.Load(aptDir, filepath.Clean(cmp.Or(d.File, aptList))); err != nil {
		return l, err
	}
	if l.ppa, err = ppaOf(s.host, d); err != nil {
		return l, err
	}
	w := &l.wanted
	if l.ppa != nil {
		w.Entry = l.ppa.entry(cmp.Or(d.Dist, l.ppa.codename), l.sources)
	} else if w.Entry, err = aptsource.ParseLine(d.name); err != nil {
		return l, err
	}
	w.DefaultFile, w.File = cmp.Or(w.File, aptList), ""
	if d.File != "" {
		w.File = filepath.Clean(d.File)
	}
	w.Dist, w.URI = cmp.Or(d.Dist, w.Dist), cmp.Or(d.URI, w.URI)
	if comment := strings.Join(strings.Fields(strings.Join(d.Comments, " ")), " "); comment != "" {
		w.Comment, w.SetComment = comment, true
	}
	if d.Enabled.Set || d.Disabled.Set {
		w.Disabled = !d.enabled()
	}
	if len(d.Comps) > 0 {
		comps := splitList(d.Comps)
		w.Retired = slices.DeleteFunc(slices.Clone(w.Comps), func(c string) bool { return slices.Contains(comps, c) })
		w.Comps = comps
	}
	if len(d.Architectures) > 0 {
		w.SetOption("arch", strings.Join(splitList(d.Architectures), ","))
	}
	if d.SignedBy != "" {
		w.SetOption("signed-by", d.SignedBy)
	}
	w.CleanFile, w.CommonKey = d.CleanFile && d.File != "", d.hasKey() && w.Option("signed-by") == ""
	w.Alone = w.CleanFile && statesWithFile(ctx, w.File) < 2
	w.HostArch, err = s.hostArch(ctx, l)
	return l, err
}

// statesWithFile counts the repositories that this run manages in a file. Were one of several to clean it each time, the run would never settle.
func statesWithFile(ctx context.Context, path string) (n int) {
	for _, low := range state.Current(ctx).All {
		if low.StringAt("state") == "pkgrepo" && low.StringAt("fun") == "managed" && filepath.Clean(low.StringAt("file")) == path {
			n++
		}
	}
	return n
}

// hostArch reads dpkg's database only if it matters: when an entry that has architectures meets one that has none.
func (s aptStore) hostArch(ctx context.Context, l lookup) (string, error) {
	matters := slices.ContainsFunc(l.sources.Entries(), func(e *aptsource.Entry) bool {
		return l.wanted.Overlaps(*e) && (e.Option("arch") == "") != (l.wanted.Option("arch") == "")
	})
	if !matters {
		return "", nil
	}
	have, err := s.manager.Inventory(ctx)
	if len(have["dpkg"]) == 0 {
		return "", err
	}
	return have["dpkg"][0].Arch, nil
}

func (s aptStore) get(ctx context.Context, d definition) (*value.Dict, error) {
	l, err := s.find(ctx, d)
	if err != nil {
		return nil, err
	}
	matches := l.sources.Matches(l.wanted)
	if len(matches) == 0 {
		return value.NewDict(), nil
	}
	return describe(*matches[0]), nil
}

// changes are Salt's for a change of the sources.
func (l lookup) changes(d definition, c *aptsource.Change) *value.Dict {
	changes := value.NewDict()
	if c == nil {
		return changes
	}
	if c.Old != nil {
		before := describe(*c.Old)
		for key, now := range describe(*c.New).All() {
			if !value.Equal(before.At(key), now) {
				changes.Set(key, state.Change(before.At(key), now))
			}
		}
	}
	if changes.Len() == 0 {
		changes.Set("repo", l.name(d))
	}
	return changes
}

func (l lookup) name(d definition) string {
	if l.ppa != nil {
		return l.ppa.String()
	}
	return d.name
}

func (s aptStore) set(ctx context.Context, d definition) (edit, error) {
	l, err := s.find(ctx, d)
	if err != nil {
		return edit{}, err
	} else if err := l.wanted.Check(); err != nil {
		return edit{}, err
	}
	e := edit{activate: s.refresher(d), warnings: noEffect("apt", d.withOptions(map[string]bool{"copr": d.Copr != "", "basedir": len(d.BaseDir) > 0}))}
	if d.PPA != "" && l.ppa == nil {
		e.warnings = append(e.warnings, "'ppa' has no effect on "+s.host.Grain("os"))
	}
	if d.CleanFile && d.File == "" {
		e.warnings = append(e.warnings, "'clean_file' has no effect without 'file'")
	}
	if d.Consolidate {
		e.warnings = append(e.warnings, "'consolidate' has no effect: other entries stay where they are")
	}
	if d.File != "" && d.File != aptList && !aptsource.IsPartName(filepath.Base(d.File), ".list", ".sources") {
		e.warnings = append(e.warnings, "apt ignores "+d.File+": it reads only .list and .sources files whose names hold letters, digits and _-:.")
	}
	entryChange := l.sources.Ensure(l.wanted)
	e.changes = l.changes(d, entryChange)
	key, warnings, err := s.keyToInstall(ctx, d, l, entryChange)
	e.warnings = append(e.warnings, warnings...)
	if key != nil && entryChange == nil {
		e.changes.Set("key", cmp.Or(key.path, trustedDir))
	}
	e.write = func(ctx context.Context) error {
		// The key goes first, so that a failure leaves no source that apt cannot verify.
		if key != nil {
			if err := key.install(ctx); err != nil {
				return err
			}
		}
		return save(l.sources, cmp.Or(l.wanted.File, l.wanted.DefaultFile))
	}
	return e, err
}

func (s aptStore) refresher(d definition) func(context.Context) error {
	if !d.Refresh.Or(true) {
		return nil
	}
	return func(ctx context.Context) error { return s.manager.RefreshOnce(ctx, packager.Options{}) }
}

// save begins with the file that an entry may have moved to, so that a failure does not lose it.
func save(sources *aptsource.Sources, first string) error {
	texts := sources.Edited()
	paths := slices.Sorted(maps.Keys(texts))
	if i := slices.Index(paths, first); i > 0 {
		paths[0], paths[i] = paths[i], paths[0]
	}
	for _, path := range paths {
		var err error
		if strings.TrimSpace(texts[path]) == "" && filepath.Dir(path) == aptListDir {
			err = os.Remove(path)
		} else {
			err = writeFile(path, texts[path])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeEntries returns warnings for the entries that look like the wanted one, and stay.
func (l lookup) removeEntries() (warnings []string, err error) {
	if l.ppa != nil {
		for _, entry := range l.sources.Entries() {
			if l.ppa.covers(*entry) {
				l.sources.Narrow(entry, nil)
			}
		}
		return nil, nil
	}
	spared, err := l.sources.Remove(l.wanted)
	for _, entry := range spared {
		warnings = append(warnings, fmt.Sprintf("an entry for this repository stays in %s, since its architectures differ", entry.File))
	}
	return warnings, err
}

func (s aptStore) remove(ctx context.Context, d definition) (edit, error) {
	e := edit{changes: value.NewDict(), activate: s.refresher(d)}
	l, err := s.find(ctx, d)
	_, badLine := aptsource.ParseLine(d.name)
	isBareID := badLine != nil && d.PPA == "" && !strings.ContainsAny(d.name, " :")
	if err != nil && isBareID {
		// Trees give hosts of every kind the ID of an RPM repository, which Salt finds absent.
		return edit{warnings: []string{"'" + d.name + "' is not an apt entry, so nothing was looked for"}}, nil
	}
	if err == nil {
		e.warnings, err = l.removeEntries()
	}
	if err != nil {
		return edit{}, fmt.Errorf("Failed to examine repo '%s': %w", d.name, err)
	}
	if len(l.sources.Edited()) > 0 {
		e.changes.Set("repo", l.name(d))
	}
	ids, err := keyIDs(d.KeyID)
	if d.KeyIDPPA && l.ppa != nil {
		ids = primaryIDs(readRings(l.ppa.keyring()))
	}
	files := append(commonKeyFiles(true), l.wanted.Keyrings()...)
	if l.ppa != nil {
		files = append(files, l.ppa.keyring())
	}
	rings := ringsWithout(ids, files)
	if len(rings) > 0 && d.KeyIDPPA {
		e.changes.Set("keyid", ids[0])
	} else if len(rings) > 0 {
		e.changes.Set("keyid", d.KeyID)
	}
	e.write = func(context.Context) error {
		if err := save(l.sources, ""); err != nil {
			return err
		}
		var errs []error
		for path, ring := range rings {
			errs = append(errs, writeRing(path, ring))
		}
		return errors.Join(errs...)
	}
	return e, err
}
