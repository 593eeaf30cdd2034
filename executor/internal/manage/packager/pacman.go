package packager

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/system/pkgversion"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
)

const pacmanLocal = "/var/lib/pacman/local"

type pacman struct{ Tool }

func (pacman) database() []string           { return []string{pacmanLocal} }
func (pacman) configuration() []string      { return []string{"/etc/pacman.conf", "/etc/pacman.d/*list"} }
func (pacman) compare(a, b string) int      { return pkgversion.Pacman(a, b) }
func (pacman) normalize(name string) string { return name }

// descField returns what stands under %NAME% in a desc file.
func descField(desc, name string) string {
	_, rest, _ := strings.Cut(desc, "%"+name+"%\n")
	text, _, _ := strings.Cut(rest, "\n\n")
	return strings.TrimSpace(text)
}

func (pacman) inventory(context.Context) (Inventory, error) {
	paths, _ := filepath.Glob(pacmanLocal + "/*/desc") // The pattern is our own.
	inv := Inventory{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		desc := string(data)
		inv.add(Package{
			Name: descField(desc, "NAME"), Version: descField(desc, "VERSION"), Arch: descField(desc, "ARCH"),
			Provides: bareNames(lines(descField(desc, "PROVIDES"))), record: desc,
		})
	}
	return inv, nil
}

func (pacman) info(_ context.Context, p Package) (*value.Dict, error) {
	return value.DictOf("name", p.Name, "version", p.Version, "arch", p.Arch, "description", descField(p.record, "DESC"),
		"url", descField(p.record, "URL"), "packager", descField(p.record, "PACKAGER"), "license", strings.Join(lines(descField(p.record, "LICENSE")), ", ")), nil
}

func (pacman) command(operation string, args ...string) []string {
	return append([]string{"pacman", operation, "--noconfirm"}, args...)
}

func (p pacman) inspect(ctx context.Context, file string) (Package, error) {
	out, err := p.query(ctx, p.command("-Qp", "--", file))
	name, version, _ := strings.Cut(strings.TrimSpace(out), " ")
	return Package{Name: name, Version: version}, err
}

func (p pacman) owner(ctx context.Context, path string) (string, error) {
	out, err := p.query(ctx, p.command("-Qqo", "--", path), 1)
	name, _, _ := strings.Cut(out, "\n")
	return name, err
}

func (p pacman) files(ctx context.Context, name string) ([]string, error) {
	out, err := p.query(ctx, p.command("-Qlq", "--", name))
	return lines(out), err
}

func (p pacman) refresh(ctx context.Context, _ Options) (*value.Dict, error) {
	_, err := p.query(ctx, p.command("-Sy"))
	return nil, err
}

// offers takes each package from the first repository that has it, as pacman does.
func (p pacman) offers(ctx context.Context, names []string, o Options) (map[string]Offer, error) {
	out, err := p.query(ctx, p.command("-Sl", append([]string{"--"}, o.FromRepo...)...))
	if err != nil {
		return nil, err
	}
	offers := map[string]Offer{}
	for _, line := range lines(out) {
		words := strings.Fields(line)
		if len(words) < 3 || !slices.ContainsFunc(names, func(name string) bool { return fnmatch.Match(name, words[1]) }) {
			continue
		}
		found := offers[words[1]]
		found.Versions = append(found.Versions, words[2])
		found.Candidate = found.Versions[0]
		offers[words[1]] = found
	}
	return offers, findProviders(offers, names, func(name string) ([]string, error) {
		out, err := p.query(ctx, p.command("-Sddp", "--print-format=%n", "--", name), 1)
		return slices.DeleteFunc(lines(out), func(line string) bool { return strings.Contains(line, " ") }), err
	})
}

func (p pacman) upgrades(ctx context.Context, _ Options) (map[string]string, error) {
	out, err := p.query(ctx, p.command("-Qu"), 1)
	versions := map[string]string{}
	for _, line := range lines(out) {
		// "name old -> new", with a fifth word if the package is ignored.
		if words := strings.Fields(line); len(words) == 4 {
			versions[words[0]] = words[3]
		}
	}
	return versions, err
}

func (p pacman) orphans(ctx context.Context) ([]string, error) {
	out, err := p.query(ctx, p.command("-Qdtq"), 1)
	return lines(out), err
}

func (p pacman) install(ctx context.Context, items []Item, _ Inventory, o Options) error {
	operation, targets := "-S", arguments(items, "=")
	for i, item := range items {
		if item.File != "" {
			operation = "-U"
		} else if len(o.FromRepo) > 0 {
			targets[i] = o.FromRepo[0] + "/" + targets[i]
		}
	}
	return p.change(ctx, o, p.command(operation, slices.Concat([]string{"--noprogressbar"}, proc.Flag(o.DownloadOnly, "--downloadonly"), []string{"--"}, targets)...))
}

func (p pacman) remove(ctx context.Context, items []Item, o Options) error {
	// As in Salt, a purge also takes the dependencies that nothing else needs.
	return p.change(ctx, o, p.command("-R", slices.Concat(proc.Flag(o.Purge, "--nosave", "--recursive"), []string{"--"}, Names(items))...))
}

func (p pacman) upgrade(ctx context.Context, o Options) error {
	return p.change(ctx, o, p.command("-Su", append(proc.Flag(o.DownloadOnly, "--downloadonly"), "--noprogressbar")...))
}
