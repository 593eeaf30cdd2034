package packager

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

const aptLists = "/var/lib/apt/lists"

type apt struct {
	dpkg
	Tool
}

func (*apt) configuration() []string {
	return []string{
		"/etc/apt/sources.list", "/etc/apt/sources.list.d/*", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d/*",
		"/etc/apt/keyrings/*", "/usr/share/keyrings/*", "/etc/apt/auth.conf", "/etc/apt/auth.conf.d/*",
		"/etc/apt/apt.conf", "/etc/apt/apt.conf.d/*", dpkgDir + "/arch",
	}
}

// command never lets apt take a name for a regular expression.
func (*apt) command(program string, o Options, args ...string) []string {
	argv := []string{program, "-q", "-o", "APT::Cmd::Pattern-Only=true"}
	if len(o.FromRepo) > 0 {
		argv = append(argv, "-o", "APT::Default-Release="+o.FromRepo[0])
	}
	return append(argv, args...)
}

func (a *apt) transaction(o Options, verb string, args ...string) []string {
	return a.command("apt-get", o, slices.Concat(
		[]string{"-y", "-o", "Dpkg::Use-Pty=0"},
		proc.Flag(o.NewConffiles, "-o", "DPkg::Options::=--force-confnew"),
		proc.Flag(!o.NewConffiles, "-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef"),
		proc.Flag(o.Recommends != nil && *o.Recommends, "--install-recommends"),
		proc.Flag(o.Recommends != nil && !*o.Recommends, "--no-install-recommends"),
		proc.Flag(o.SkipVerify || o.ForceYes, "--allow-unauthenticated"),
		proc.Flag(o.AllowDowngrades || o.ForceYes, "--allow-downgrades"),
		proc.Flag(o.ForceYes, "--allow-change-held-packages", "--allow-remove-essential"),
		proc.Flag(o.Reinstall, "--reinstall"),
		proc.Flag(o.OnlyUpgrade, "--only-upgrade"),
		proc.Flag(o.DownloadOnly, "--download-only"),
		o.aptArgs, []string{verb, "--"}, args)...)
}

func (a *apt) refresh(ctx context.Context, o Options) (*value.Dict, error) {
	out, err := a.query(ctx, a.command("apt-get", Options{}, "update"))
	result := value.NewDict()
	var failed []string
	for _, line := range lines(out) {
		kind, rest, _ := strings.Cut(line, ":")
		_, index, _ := strings.Cut(rest, " ")
		switch kind {
		case "Get":
			if i := strings.LastIndex(index, " ["); i >= 0 && strings.HasSuffix(index, "B]") {
				index = index[:i]
			}
			result.Set(index, true)
		case "Hit":
			result.Set(index, nil)
		case "Err":
			failed = append(failed, index)
			result.Set(index, false)
		case "Ign":
			result.Set(index, false)
		}
	}
	if err == nil && o.Strict && len(failed) > 0 {
		err = fmt.Errorf("Error getting repos: %s", strings.Join(failed, ", "))
	}
	return result, err
}

// policies is offers without the providers.
func (a *apt) policies(ctx context.Context, names []string, o Options) (map[string]Offer, error) {
	out, err := a.query(ctx, a.command("apt-cache", o, append([]string{"policy", "--"}, names...)...))
	return parsePolicy(out, a.normalize), err
}

func (a *apt) offers(ctx context.Context, names []string, o Options) (map[string]Offer, error) {
	offers, err := a.policies(ctx, names, o)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		offer, known := offers[a.normalize(name)]
		if known && offer.Candidate == "" {
			out, err := a.query(ctx, a.command("apt-cache", o, "showpkg", "--", name))
			if err != nil {
				return nil, err
			}
			_, providers, _ := strings.Cut(out, "\nReverse Provides:")
			for _, line := range lines(strings.TrimSpace(providers)) {
				provider, _, _ := strings.Cut(line, " ")
				offer.Providers = append(offer.Providers, provider)
			}
		}
		offers[name] = offer
	}
	return offers, nil
}

// isVersionLine reports whether a line of apt-cache policy has a version, which stands five columns in.
func isVersionLine(line string) bool {
	isIndented := strings.HasPrefix(line, "     ") || strings.HasPrefix(line, " *** ")
	return isIndented && len(line) > 5 && line[5] != ' '
}

// parsePolicy reads apt-cache policy.
func parsePolicy(out string, normalize func(string) string) map[string]Offer {
	offers, name := map[string]Offer{}, ""
	for _, line := range lines(out) {
		offer := offers[name]
		if candidate, ok := strings.CutPrefix(line, "  Candidate: "); ok && candidate != "(none)" {
			offer.Candidate = candidate
		} else if line[0] != ' ' {
			name, offer = normalize(strings.TrimSuffix(line, ":")), Offer{}
		} else if isVersionLine(line) {
			version, _, _ := strings.Cut(line[5:], " ")
			offer.Versions = append(offer.Versions, version)
		}
		offers[name] = offer
	}
	return offers
}

// simulate returns the packages that a command would act on in one way, with their new versions.
func (a *apt) simulate(ctx context.Context, o Options, verb, action string) (map[string]string, error) {
	out, err := a.query(ctx, a.command("apt-get", o, "--simulate", verb))
	versions := map[string]string{}
	for _, line := range lines(out) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == action {
			_, version, _ := strings.Cut(line, "(")
			versions[a.normalize(words[1])], _, _ = strings.Cut(version, " ")
		}
	}
	return versions, err
}

func upgradeVerb(o Options) string {
	if o.DistUpgrade {
		return "dist-upgrade"
	}
	return "upgrade"
}

func (a *apt) upgrades(ctx context.Context, o Options) (map[string]string, error) {
	return a.simulate(ctx, o, upgradeVerb(o), "Inst")
}

func (a *apt) orphans(ctx context.Context) ([]string, error) {
	versions, err := a.simulate(ctx, Options{}, "autoremove", "Remv")
	return sortedKeys(versions), err
}

func (a *apt) install(ctx context.Context, items []Item, have Inventory, o Options) error {
	for _, item := range items {
		isDowngrade := item.Version != "" && a.compare(item.Version, have.Version(item.Name)) < 0
		o.AllowDowngrades = o.AllowDowngrades || isDowngrade
	}
	return a.withSuffix(items, ".deb", func(items []Item) error {
		return a.change(ctx, o, a.transaction(o, "install", arguments(items, "=")...))
	})
}

func (a *apt) remove(ctx context.Context, items []Item, o Options) error {
	verb := "remove"
	if o.Purge {
		verb = "purge"
	}
	return a.change(ctx, o, a.transaction(o, verb, Names(items)...))
}

func (a *apt) upgrade(ctx context.Context, o Options) error {
	return a.change(ctx, o, a.transaction(o, upgradeVerb(o)))
}

func (*apt) holds(_ context.Context, have Inventory) ([]string, error) {
	var held []string
	for name, packages := range have {
		if packages[0].Selection == "hold" {
			held = append(held, name)
		}
	}
	slices.Sort(held)
	return held, nil
}

func (a *apt) setHold(ctx context.Context, names []string, held bool) error {
	return a.change(ctx, Options{}, slices.Concat([]string{"apt-mark"}, proc.Flag(held, "hold"), proc.Flag(!held, "unhold"), []string{"--"}, names))
}

func (a *apt) inspect(ctx context.Context, file string) (Package, error) {
	control, err := a.query(ctx, []string{"dpkg-deb", "--field", "--", file})
	return Package{Name: a.normalize(field(control, "Package") + ":" + field(control, "Architecture")), Version: field(control, "Version")}, err
}

func (a *apt) owner(ctx context.Context, path string) (string, error) {
	out, err := a.query(ctx, []string{"dpkg-query", "--search", "--", path}, 1)
	for _, line := range lines(out) {
		if owners, _, found := strings.Cut(line, ": "); found && !strings.Contains(owners, "diversion ") {
			first, _, _ := strings.Cut(owners, ",")
			return a.normalize(first), err
		}
	}
	return "", err
}

func (a *apt) files(ctx context.Context, name string) ([]string, error) {
	out, err := a.query(ctx, []string{"dpkg-query", "--listfiles", "--", name})
	return slices.DeleteFunc(lines(out), func(line string) bool { return line[0] != '/' }), err
}
