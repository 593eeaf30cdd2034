package packager

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// dnf is dnf, or yum, whose commands it kept.
type dnf struct {
	rpm
	program string
}

const updatesWaiting = 100

func (*dnf) configuration() []string {
	return []string{"/etc/yum.repos.d/*", "/etc/yum.conf", "/etc/dnf/dnf.conf", "/etc/dnf/vars/*", "/etc/dnf/repos.override.d/*"}
}

// is5 reports whether the program is dnf 5, under whichever name.
func (d *dnf) is5() bool {
	path, _ := filepath.EvalSymlinks(proc.Which(d.program)) // Running it will say if it is gone.
	return filepath.Base(path) == "dnf5"
}

func (d *dnf) command(o Options, args ...string) []string {
	argv := []string{d.program, "--assumeyes", "--setopt=exit_on_lock=True"}
	if len(o.FromRepo) > 0 {
		o.DisableRepos, o.EnableRepos = []string{"*"}, o.FromRepo
	}
	for _, repo := range o.DisableRepos {
		argv = append(argv, "--disablerepo="+repo)
	}
	for _, repo := range o.EnableRepos {
		argv = append(argv, "--enablerepo="+repo)
	}
	for _, glob := range o.Excludes {
		argv = append(argv, "--exclude="+glob)
	}
	for _, setting := range o.SetOpts {
		argv = append(argv, "--setopt="+setting)
	}
	if o.DisableExcludes != "" && d.is5() {
		argv = append(argv, "--setopt=disable_excludes="+o.DisableExcludes) // dnf 5 has dropped the option.
	} else if o.DisableExcludes != "" {
		argv = append(argv, "--disableexcludes="+o.DisableExcludes)
	}
	return slices.Concat(argv, proc.Flag(o.SkipVerify, "--nogpgcheck"), args, proc.Flag(o.DownloadOnly, "--downloadonly"))
}

func (d *dnf) refresh(ctx context.Context, o Options) (*value.Dict, error) {
	if _, err := d.query(ctx, d.command(o, "--quiet", "clean", "expire-cache")); err != nil {
		return nil, err
	}
	_, err := d.query(ctx, d.command(o, "--quiet", "check-update"), updatesWaiting)
	return nil, err
}

// parseList reads rows of name.arch, version and repository, which long names wrap over two lines.
func (d *dnf) parseList(out string) []Package {
	var packages []Package
	words := strings.Fields(out)
	for i := 0; i+2 < len(words); i++ {
		if name, arch := splitArch(words[i]); arch != "" && strings.Contains(words[i+1], "-") {
			packages = append(packages, d.newPackage(name, words[i+1], arch))
			i += 2
		}
	}
	return packages
}

// list runs `dnf list`, for which finding nothing is no error.
func (d *dnf) list(ctx context.Context, o Options, args ...string) (string, error) {
	// The plugin would hide the versions that update_holds can move to. dnf 5 has no such
	// plugin, and when it is quiet it does not say that it fails for lack of a match.
	options := proc.Flag(!d.is5(), "--quiet", "--disableplugin=versionlock")
	r, err := d.Run(ctx, proc.Command{Argv: d.command(o, slices.Concat(options, []string{"list"}, args)...)}, "")
	output := strings.ToLower(r.Stderr + r.Stdout)
	if strings.Contains(output, "no matching packages") || strings.Contains(output, "no matches found.") {
		return "", nil
	}
	return r.Stdout, err
}

// preferByPriority sets the candidates. A listing of all versions has those too that a repository of higher priority overrules.
func (d *dnf) preferByPriority(ctx context.Context, offers map[string]Offer, listing string, o Options) error {
	installed, _, _ := strings.Cut(listing, "Available ")
	have := Inventory{}
	for _, p := range d.parseList(installed) {
		have.add(p)
	}
	var ambiguous []string
	for name, offer := range offers {
		newest := slices.MaxFunc(offer.Versions, d.compare)
		if slices.MinFunc(offer.Versions, d.compare) != newest && !slices.Contains(have.Versions(name), newest) {
			ambiguous = append(ambiguous, name)
		}
	}
	if len(ambiguous) == 0 {
		return nil
	}
	out, err := d.list(ctx, o, ambiguous...)
	for _, p := range d.parseList(out) {
		offer, asked := offers[p.Name]
		if asked && (offer.Candidate == "" || d.compare(p.Version, offer.Candidate) > 0) {
			offer.Candidate = p.Version
			offers[p.Name] = offer
		}
	}
	return err
}

func (d *dnf) offers(ctx context.Context, names []string, o Options) (map[string]Offer, error) {
	listing, err := d.list(ctx, o, append([]string{"--showduplicates"}, names...)...)
	if err != nil {
		return nil, err
	}
	offers := map[string]Offer{}
	for _, p := range d.parseList(listing) {
		addOffer(offers, p)
	}
	if err := d.preferByPriority(ctx, offers, listing, o); err != nil {
		return nil, err
	}
	if d.program == "yum" {
		return offers, nil
	}
	return offers, findProviders(offers, names, func(name string) ([]string, error) {
		out, err := d.query(ctx, d.command(o, "--quiet", "repoquery", "--queryformat", "%{name}\n", "--whatprovides", name))
		return lines(out), err
	})
}

func (d *dnf) upgrades(ctx context.Context, o Options) (map[string]string, error) {
	if o.Minimal {
		return d.minimalUpgrades(ctx, o)
	}
	out, err := d.query(ctx, append(d.command(o, "--quiet", "check-update"), proc.Flag(o.SecurityOnly, "--security")...), updatesWaiting)
	out, _, _ = strings.Cut(out, "Obsoleting ")
	versions := map[string]string{}
	for _, p := range d.parseList(out) {
		versions[p.Name] = p.Version
	}
	return versions, err
}

func (d *dnf) orphans(ctx context.Context) ([]string, error) {
	if d.program == "yum" {
		return nil, errors.New("finding unneeded packages is not supported with yum")
	}
	out, err := d.query(ctx, d.command(Options{}, "--quiet", "repoquery", "--unneeded", "--queryformat", "%{name}\n"))
	return lines(out), err
}

func (d *dnf) install(ctx context.Context, items []Item, have Inventory, o Options) error {
	return d.withSuffix(items, ".rpm", func(items []Item) error {
		byVerb := map[string][]string{}
		for _, item := range items {
			verb, versions := "install", have.Versions(item.Name)
			switch {
			case len(versions) == 0:
			case o.Reinstall && (item.Version == "" || slices.Contains(versions, item.Version)):
				verb = "reinstall"
			case item.Version == "":
				verb = "upgrade"
			case d.program == "yum" && d.compare(item.Version, versions[0]) < 0:
				verb = "downgrade" // dnf's install does that too.
			}
			byVerb[verb] = append(byVerb[verb], nevra(item))
		}
		for _, verb := range sortedKeys(byVerb) {
			if err := d.change(ctx, o, d.command(o, append([]string{verb}, byVerb[verb]...)...)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *dnf) remove(ctx context.Context, items []Item, o Options) error {
	args := []string{"remove"}
	for _, item := range items {
		args = append(args, nevra(item))
	}
	return d.change(ctx, o, d.command(o, args...))
}

func (d *dnf) upgrade(ctx context.Context, o Options) error {
	verb := "upgrade"
	if o.Minimal {
		verb = "upgrade-minimal"
	}
	return d.change(ctx, o, append(d.command(o, verb), proc.Flag(o.SecurityOnly, "--security")...))
}

// lockedName reads a line of `versionlock list`: name-0:1.0-1.* from dnf,
// 0:name-1.0-1.* from yum, or "Package name: name" from dnf 5.
func lockedName(line string) string {
	if name, ok := strings.CutPrefix(line, "Package name: "); ok {
		return name
	}
	parts := strings.Split(line, "-")
	if len(parts) < 3 || strings.ContainsAny(line, " !") {
		return ""
	}
	name := strings.Join(parts[:len(parts)-2], "-")
	return name[strings.IndexByte(name, ':')+1:]
}

// locks returns each locked package's lines.
func (d *dnf) locks(ctx context.Context) (map[string][]string, error) {
	// dnf 5 reads no repository for this, and fails to disable them where there are none.
	o := Options{DisableRepos: proc.Flag(!d.is5(), "*")}
	r, err := d.Run(ctx, proc.Command{Argv: d.command(o, "--quiet", "versionlock", "list")}, "")
	if strings.Contains(r.Stderr+r.Stdout, "No such command") {
		return nil, fault.Missing.Errorf("holding packages needs %s's versionlock plugin", d.program)
	}
	locks := map[string][]string{}
	for _, line := range lines(r.Stdout) {
		if name := lockedName(line); name != "" {
			locks[name] = append(locks[name], strings.TrimPrefix(line, "Package name: "))
		}
	}
	return locks, err
}

func (d *dnf) holds(ctx context.Context, _ Inventory) ([]string, error) {
	locks, err := d.locks(ctx)
	return sortedKeys(locks), err
}

func (d *dnf) setHold(ctx context.Context, names []string, held bool) error {
	if held {
		return d.change(ctx, Options{}, d.command(Options{}, append([]string{"versionlock", "add"}, names...)...))
	}
	locks, err := d.locks(ctx)
	if err != nil {
		return fmt.Errorf("cannot list the holds: %w", err)
	}
	args := []string{"versionlock", "delete"}
	for _, name := range names {
		args = append(args, locks[name]...)
	}
	return d.change(ctx, Options{}, d.command(Options{}, args...))
}
