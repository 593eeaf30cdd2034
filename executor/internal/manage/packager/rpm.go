package packager

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/executor/internal/system/pkgversion"
	"pinch/internal/lang/value"
)

const rpmFormat = `%{NAME} %|EPOCH?{%{EPOCH}}:{0}|:%{VERSION}-%{RELEASE} %{ARCH}`

// rpmFamilies are the architectures that rpm knows. A package is at home on a host of its family.
var rpmFamilies = [][]string{
	{"x86_64", "x86_64_v2", "x86_64_v3", "x86_64_v4", "amd64", "ia32e", "em64t"},
	{"i386", "i486", "i586", "i686", "athlon", "geode", "pentium3", "pentium4"},
	{"armv6hl", "armv7hl", "armv7hnl", "armv8hl"}, {"armv5tel", "armv5tejl", "armv6l", "armv7l", "armv8l"},
	{"ppc64", "ppc64p7"}, {"ppc"}, {"ppc64le"}, {"aarch64"}, {"s390"}, {"s390x"}, {"riscv64"}, {"loongarch64"},
	{"mips"}, {"mipsel"}, {"mips64"}, {"mips64el"}, {"sparc64"}, {"noarch"},
}

func familyOf(arch string) int {
	return slices.IndexFunc(rpmFamilies, func(family []string) bool { return slices.Contains(family, arch) })
}

// rpm reads the database under dnf, yum and zypper.
type rpm struct {
	Tool
	arch string
}

func (*rpm) compare(a, b string) int { return pkgversion.RPM(a, b) }

// database leaves out the lock and index files, which a query touches too. While another
// program has the database open, a transaction changes only its write-ahead log.
func (*rpm) database() []string {
	var globs []string
	for _, dir := range []string{"/var/lib/rpm/", "/usr/lib/sysimage/rpm/"} {
		globs = append(globs, dir+"rpmdb.sqlite", dir+"Packages", dir+"Packages.db")
		if log, err := os.Stat(dir + "rpmdb.sqlite-wal"); err == nil && log.Size() > 0 {
			globs = append(globs, dir+"rpmdb.sqlite-wal")
		}
	}
	return globs
}

func splitArch(name string) (bare, arch string) {
	if i := strings.LastIndexByte(name, '.'); i >= 0 && familyOf(name[i+1:]) >= 0 {
		return name[:i], name[i+1:]
	}
	return name, ""
}

func (r *rpm) isNative(arch string) bool {
	return arch == "noarch" || familyOf(arch) < 0 || familyOf(arch) == familyOf(r.arch)
}

func (r *rpm) normalize(name string) string {
	if bare, arch := splitArch(name); r.isNative(arch) {
		return bare
	}
	return name
}

// newPackage makes a Package as Salt names it: without an epoch of 0, or the host's own architecture.
func (r *rpm) newPackage(name, version, arch string) Package {
	if !r.isNative(arch) {
		name += "." + arch
	}
	return Package{Name: name, Version: strings.TrimPrefix(version, "0:"), Arch: arch}
}

func (r *rpm) inventory(ctx context.Context) (Inventory, error) {
	out, err := r.query(ctx, []string{"rpm", "--query", "--all", "--nodigest", "--nosignature", "--queryformat", rpmFormat + `[ %{PROVIDENAME}]\n`})
	var rows [][]string
	for _, line := range lines(out) {
		if words := strings.Fields(line); len(words) >= 3 && words[0] != "gpg-pubkey" {
			rows = append(rows, words)
			if words[0] == "rpm" {
				r.arch = words[2]
			}
		}
	}
	if r.arch == "" {
		r.arch = r.Host.Grain("cpuarch")
	}
	inv := Inventory{}
	for _, words := range rows {
		p := r.newPackage(words[0], words[1], words[2])
		p.Provides = words[3:]
		inv.add(p)
	}
	return inv, err
}

// nevra writes an item as rpm and dnf take it.
func nevra(item Item) string {
	if item.File != "" || item.Version == "" {
		return cmp.Or(item.File, item.Name)
	}
	bare, arch := splitArch(item.Name)
	return strings.TrimSuffix(bare+"-"+item.Version+"."+arch, ".")
}

func (r *rpm) info(ctx context.Context, p Package) (*value.Dict, error) {
	fields := [][2]string{
		{"name", "NAME"}, {"epoch", "EPOCH"}, {"version", "VERSION"}, {"release", "RELEASE"}, {"arch", "ARCH"}, {"vendor", "VENDOR"},
		{"group", "GROUP"}, {"source", "SOURCERPM"}, {"size", "SIZE"}, {"license", "LICENSE"}, {"packager", "PACKAGER"}, {"url", "URL"},
		{"build_host", "BUILDHOST"}, {"build_date", "BUILDTIME"}, {"install_date", "INSTALLTIME"}, {"summary", "SUMMARY"}, {"description", "DESCRIPTION"},
	}
	var format []string
	for _, f := range fields {
		format = append(format, "%{"+f[1]+"}")
	}
	out, err := r.query(ctx, []string{"rpm", "--query", "--queryformat", strings.Join(format, `\n`), "--", nevra(Item{Name: p.Name, Version: pkgversion.WithoutEpoch(p.Version)})})
	info := value.NewDict()
	for i, text := range strings.SplitN(out, "\n", len(fields)) {
		key := fields[i][0]
		if seconds, err := strconv.ParseInt(text, 10, 64); err == nil && strings.HasSuffix(key, "_date") {
			info.Set(key, time.Unix(seconds, 0).UTC().Format(isoTime))
			info.Set(key+"_time_t", seconds)
		} else if text != "(none)" {
			info.Set(key, text)
		}
	}
	return info, err
}

func (r *rpm) inspect(ctx context.Context, file string) (Package, error) {
	out, err := r.query(ctx, []string{"rpm", "--query", "--nosignature", "--queryformat", rpmFormat, "--package", "--", file})
	words := append(strings.Fields(out), "", "", "")
	return r.newPackage(words[0], words[1], words[2]), err
}

func (r *rpm) owner(ctx context.Context, path string) (string, error) {
	out, err := r.query(ctx, []string{"rpm", "--query", "--queryformat", `%{NAME}\n`, "--file", "--", path}, 1)
	name, _, _ := strings.Cut(out, "\n")
	if strings.Contains(name, " ") {
		name = "" // "file ... is not owned by any package"
	}
	return name, err
}

func (r *rpm) files(ctx context.Context, name string) ([]string, error) {
	out, err := r.query(ctx, []string{"rpm", "--query", "--list", "--", name})
	return slices.DeleteFunc(lines(out), func(line string) bool { return line[0] != '/' }), err
}

// addOffer adds a version to what is offered under a package's name.
func addOffer(offers map[string]Offer, p Package) {
	o := offers[p.Name]
	o.Versions = append(o.Versions, p.Version)
	offers[p.Name] = o
}

// findProviders fills in the providers of the names that no package has.
func findProviders(offers map[string]Offer, names []string, ask func(name string) ([]string, error)) error {
	for _, name := range names {
		if len(offers[name].Versions) > 0 || strings.Contains(name, "*") {
			continue
		}
		providers, err := ask(name)
		if err != nil {
			return err
		}
		offers[name] = Offer{Providers: providers}
	}
	return nil
}
