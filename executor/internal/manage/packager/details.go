package packager

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/executor/internal/system/pkgversion"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

// UsesRPM reports whether the packages are rpm's.
func (m *Manager) UsesRPM() bool { return m.Name == "dnf" || m.Name == "yum" || m.Name == "zypper" }

func (m *Manager) query(ctx context.Context, argv ...string) (string, error) {
	return Tool{m.host}.query(ctx, argv)
}

// Verify describes the files of the named packages, or of all, that are not as they were installed.
// options are rpm's, without their dashes.
func (m *Manager) Verify(ctx context.Context, names, options []string) (*value.Dict, error) {
	if !m.UsesRPM() {
		return nil, fmt.Errorf("verifying packages is not supported with %s", m.Name)
	}
	argv := []string{"rpm", "--verify"}
	for _, option := range options {
		argv = append(argv, "--"+option)
	}
	r, err := proc.Command{Argv: slices.Concat(argv, proc.Flag(len(names) == 0, "--all"), []string{"--"}, names)}.Run(ctx)
	altered := parseVerification(r.Stdout)
	// The status is not 0 for a file that differs, nor for a dependency that is not met.
	isExplained := altered.Len() > 0 || strings.Contains(r.Stdout, "Unsatisfied dependencies")
	if err == nil && r.Retcode != 0 && (!isExplained || strings.Contains(r.Stdout, " is not installed\n")) {
		err = fmt.Errorf("Failed to verify package(s): %s", strings.TrimSpace(r.Stdout+r.Stderr))
	}
	return altered, err
}

// parseVerification reads lines of nine flags or "missing", perhaps a letter for the kind of file, and a path.
func parseVerification(out string) *value.Dict {
	aspects := []string{"size", "mode", "md5sum", "device major/minor number", "readlink path", "user", "group", "mtime", "capabilities"}
	kinds := map[string]string{"c": "config", "d": "doc", "g": "ghost", "l": "license", "r": "readme"}
	altered := value.NewDict()
	for _, line := range lines(out) {
		head, path, found := strings.Cut(line, " /")
		flags, kind, _ := strings.Cut(head, " ")
		if !found || (flags != "missing" && len(flags) != len(aspects)) {
			continue
		}
		file := value.DictOf("missing", true)
		if flags != "missing" {
			var mismatch []string
			for i, aspect := range aspects {
				if flags[i] != '.' && flags[i] != '?' {
					mismatch = append(mismatch, aspect)
				}
			}
			file = value.DictOf("mismatch", mismatch)
		}
		if name := kinds[strings.TrimSpace(kind)]; name != "" {
			file.Set("type", name)
		}
		altered.Set("/"+path, file)
	}
	return altered
}

// Attributes returns, by name, a dict for each installed version of an rpm package. Inventory must have been called.
func (m *Manager) Attributes(ctx context.Context) (map[string][]*value.Dict, error) {
	out, err := m.query(ctx, "rpm", "--query", "--all", "--queryformat", `%{NAME} %{EPOCH} %{VERSION} %{RELEASE} %{ARCH} %{INSTALLTIME}\n`)
	all := map[string][]*value.Dict{}
	for _, line := range lines(out) {
		words := strings.Fields(line)
		if len(words) != 6 || words[0] == "gpg-pubkey" {
			continue
		}
		seconds, _ := strconv.ParseInt(words[5], 10, 64)
		attributes := value.DictOf("epoch", nil, "version", words[2], "release", words[3], "arch", words[4],
			"install_date", time.Unix(seconds, 0).UTC().Format(isoTime), "install_date_time_t", seconds)
		if words[1] != "(none)" && words[1] != "0" {
			attributes.Set("epoch", words[1])
		}
		all[words[0]] = append(all[words[0]], attributes)
	}
	return all, err
}

// Records returns the fields of each version that apt knows of the named packages.
func (m *Manager) Records(ctx context.Context, names []string) ([]*value.Dict, error) {
	a, isApt := m.backend.(*apt)
	if !isApt {
		return nil, fmt.Errorf("showing a package's record is not supported with %s", m.Name)
	}
	r, err := a.Run(ctx, proc.Command{Argv: a.command("apt-cache", Options{}, append([]string{"show", "--"}, names...)...)}, "")
	if strings.Contains(r.Stderr, "No packages found") {
		return nil, nil
	}
	var records []*value.Dict
	for paragraph := range strings.SplitSeq(r.Stdout, "\n\n") {
		record := value.NewDict()
		for _, line := range lines(paragraph) {
			if key, text, found := strings.Cut(line, ":"); found && line[0] != ' ' {
				record.Set(key, strings.TrimSpace(text))
			}
		}
		if record.Has("Package") && record.Has("Version") {
			records = append(records, record)
		}
	}
	return records, err
}

// Offered is a version of a package in one repository.
type Offered struct{ Repository, Name, Version string }

// AllOffered lists what each repository has. With apt, which does not name its repositories, it is an error.
func (m *Manager) AllOffered(ctx context.Context, o Options) ([]Offered, error) {
	var argv []string
	d, isDnf := m.backend.(*dnf)
	switch m.Name {
	case "dnf":
		argv = d.command(o, "--quiet", "repoquery", "--queryformat", "%{repoid} %{name} %{evr} %{arch}\n")
	case "pacman":
		argv = pacman{}.command("-Sl", append([]string{"--"}, o.FromRepo...)...)
	default:
		return nil, fmt.Errorf("'byrepo' is not supported with %s", m.Name)
	}
	out, err := m.query(ctx, argv...)
	var all []Offered
	for _, line := range lines(out) {
		words := strings.Fields(line)
		if isDnf && len(words) == 4 && words[3] != "src" {
			p := d.newPackage(words[1], words[2], words[3])
			all = append(all, Offered{words[0], p.Name, p.Version})
		} else if !isDnf && len(words) >= 3 {
			all = append(all, Offered{words[0], words[1], words[2]})
		}
	}
	return all, err
}

// Locks returns the lines that hold a package with dnf 4 and yum, and elsewhere its name.
func (m *Manager) Locks(ctx context.Context, names []string) ([]string, error) {
	d, isDnf := m.backend.(*dnf)
	if !isDnf {
		return names, nil
	}
	locks, err := d.locks(ctx)
	var all []string
	for _, name := range names {
		all = append(all, locks[name]...)
	}
	return all, err
}

// IsDownloaded reports whether the package manager's cache, in its usual place, has a version of a package.
func (m *Manager) IsDownloaded(name, version string) bool {
	var globs []string
	bare, _ := splitArch(name)
	rpmFile := bare + "-" + pkgversion.WithoutEpoch(version) + ".*.rpm"
	switch m.Name {
	case "apt":
		bare, _, _ = strings.Cut(name, ":")
		globs = []string{"apt/archives/" + bare + "_" + strings.Replace(version, ":", "%3a", 1) + "_*.deb"}
	case "dnf", "yum":
		globs = []string{"*dnf*/*/packages/" + rpmFile, "yum/*/*/*/packages/" + rpmFile}
	case "zypper":
		globs = []string{"zypp/packages/*/*/" + rpmFile}
	case "pacman":
		globs = []string{"pacman/pkg/" + name + "-" + version + "-*.pkg.tar*"}
	}
	return slices.ContainsFunc(globs, func(glob string) bool {
		found, _ := filepath.Glob("/var/cache/" + glob) // A name that is no pattern has no file.
		return slices.ContainsFunc(found, func(path string) bool { return !strings.HasSuffix(path, ".part") })
	})
}

// minimalUpgrades reads the table of a transaction that it declines, since check-update knows only the newest versions.
func (d *dnf) minimalUpgrades(ctx context.Context, o Options) (map[string]string, error) {
	o.DownloadOnly = false
	argv := append(d.command(o, "upgrade-minimal"), proc.Flag(o.SecurityOnly, "--security")...)
	argv[slices.Index(argv, "--assumeyes")] = "--assumeno"
	r, err := d.Run(ctx, proc.Command{Argv: argv}, "")
	table, _, hasTable := strings.Cut(r.Stdout, "Transaction Summary")
	if !hasTable {
		return map[string]string{}, err
	}
	table, _, _ = strings.Cut(table, "\nSkipping ")
	table, _, _ = strings.Cut(table, "\nRemoving")
	versions, words := map[string]string{}, strings.Fields(table)
	for i := 1; i+2 < len(words); i++ {
		if words[i-1] != "replacing" && familyOf(words[i+1]) >= 0 && strings.Contains(words[i+2], "-") {
			p := d.newPackage(words[i], words[i+2], words[i+1])
			versions[p.Name] = p.Version
		}
	}
	return versions, nil
}

// EnableCopr has dnf's plugin add a project of Fedora's Copr as a repository.
func (m *Manager) EnableCopr(ctx context.Context, project string) error {
	d, isDnf := m.backend.(*dnf)
	if !isDnf {
		return fmt.Errorf("copr is not supported with %s", m.Name)
	}
	return d.change(ctx, Options{}, d.command(Options{}, "copr", "enable", project))
}
