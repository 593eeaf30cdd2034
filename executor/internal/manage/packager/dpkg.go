package packager

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"pinch/executor/internal/system/pkgversion"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

const dpkgDir = "/var/lib/dpkg"

// dpkg reads the database under apt.
type dpkg struct{ arch string }

func (*dpkg) compare(a, b string) int { return pkgversion.Debian(a, b) }

func (*dpkg) database() []string { return []string{dpkgDir + "/status", dpkgDir + "/updates"} }

// field returns one field of a control paragraph, with its continuation lines.
func field(paragraph, name string) string {
	text, found := strings.CutPrefix(paragraph, name+":")
	if !found {
		_, text, _ = strings.Cut(paragraph, "\n"+name+":")
	}
	end := 0
	for line := range strings.Lines(text) {
		if end > 0 && line[0] != ' ' && line[0] != '\t' {
			break
		}
		end += len(line)
	}
	return strings.TrimSpace(text[:end])
}

func (d *dpkg) inventory(ctx context.Context) (Inventory, error) {
	status, err := os.ReadFile(dpkgDir + "/status")
	text := string(status)
	// While dpkg runs, and after it was cut short, the status file lags behind a journal.
	if journal, _ := os.ReadDir(dpkgDir + "/updates"); len(journal) > 0 {
		text, err = proc.Output(ctx, "dpkg-query", "--status")
	}
	if err != nil {
		return nil, err
	}
	return d.parse(text), nil
}

func (d *dpkg) parse(status string) Inventory {
	var packages []Package
	for record := range strings.SplitSeq(status, "\n\n") {
		words := strings.Fields(field(record, "Status"))
		if len(words) != 3 || words[2] == "not-installed" {
			continue
		}
		p := Package{
			Name: field(record, "Package"), Version: field(record, "Version"), Arch: field(record, "Architecture"),
			Selection: words[0], Status: Broken, Provides: bareNames(strings.Split(field(record, "Provides"), ",")), record: record,
		}
		switch words[2] {
		case "installed", "triggers-pending", "triggers-awaited":
			p.Status = Installed
		case "config-files":
			p.Status = ConfigFiles
		}
		if p.Name == "dpkg" && p.Status != ConfigFiles {
			d.arch = p.Arch
		}
		packages = append(packages, p)
	}
	inv := Inventory{}
	for _, p := range packages {
		if p.Arch != "" && d.arch != "" {
			p.Name = d.normalize(p.Name + ":" + p.Arch)
		}
		inv.add(p)
	}
	return inv
}

func (d *dpkg) normalize(name string) string {
	if bare, arch, _ := strings.Cut(name, ":"); arch == d.arch || arch == "all" || arch == "any" {
		return bare
	}
	return name
}

func (*dpkg) info(_ context.Context, p Package) (*value.Dict, error) {
	name, _, _ := strings.Cut(p.Name, ":")
	source, _, _ := strings.Cut(field(p.record, "Source")+" ", " ")
	if source == "" {
		source = name
	}
	info := value.DictOf("name", name, "source", source)
	for _, pair := range [][2]string{
		{"architecture", "Architecture"}, {"packager", "Maintainer"}, {"version", "Version"}, {"group", "Section"},
		{"vendor", "Origin"}, {"url", "Homepage"},
	} {
		if text := field(p.record, pair[1]); text != "" {
			info.Set(pair[0], text)
		}
	}
	info.Set("description", field(p.record, "Description")+"\n") // Salt's ends with a line break.
	for _, list := range []string{name, name + ":" + p.Arch} {
		if stat, err := os.Stat(filepath.Join(dpkgDir, "info", list+".list")); err == nil {
			info.Set("install_date", stat.ModTime().UTC().Format(isoTime))
		}
	}
	copyright, _ := os.ReadFile(filepath.Join("/usr/share/doc", name, "copyright")) // Slim images have none.
	var licenses []string
	for _, m := range regexp.MustCompile(`(?m)^License:(.*)$`).FindAllSubmatch(copyright, -1) {
		licenses = append(licenses, strings.TrimSpace(string(m[1])))
	}
	slices.Sort(licenses)
	if license := strings.Join(slices.Compact(licenses), ", "); license != "" {
		info.Set("license", license)
	}
	return info, nil
}
