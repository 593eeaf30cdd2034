package packager

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

type zypper struct{ rpm }

// The statuses of zypper that need not mean failure. 107, a package's script that failed, does.
const (
	zypperReboot, zypperRestart = 102, 103
	zypperNotFound              = 104
	zypperRepositorySkipped     = 106
	zypperNoRepositories        = 6
)

func (*zypper) configuration() []string { return []string{"/etc/zypp/repos.d/*"} }

// command limits verb to the repositories of fromrepo with option.
func (*zypper) command(o Options, verb, option string, args ...string) []string {
	argv := slices.Concat([]string{"zypper", "--non-interactive", "--no-abbrev"}, proc.Flag(verb != "refresh", "--no-refresh"), proc.Flag(o.SkipVerify, "--no-gpg-checks"), []string{verb})
	for _, repo := range o.FromRepo {
		argv = append(argv, option+"="+repo)
	}
	return append(argv, args...)
}

func (z *zypper) refresh(ctx context.Context, o Options) (*value.Dict, error) {
	_, err := z.query(ctx, z.command(Options{SkipVerify: o.SkipVerify}, "refresh", ""), zypperNoRepositories)
	return nil, err
}

// table runs a command and returns the rows of its table, by the headings.
func (z *zypper) table(ctx context.Context, argv []string) ([]map[string]string, error) {
	out, err := z.query(ctx, argv, zypperNotFound, zypperNoRepositories, zypperRepositorySkipped)
	var headings []string
	var rows []map[string]string
	for _, line := range lines(out) {
		if cells := strings.Split(line, " | "); len(cells) > 1 && headings == nil {
			headings = cells
		} else if len(cells) == len(headings) {
			row := map[string]string{}
			for i, cell := range cells {
				row[strings.TrimSpace(headings[i])] = strings.TrimSpace(cell)
			}
			rows = append(rows, row)
		}
	}
	return rows, err
}

func (z *zypper) offers(ctx context.Context, names []string, o Options) (map[string]Offer, error) {
	search := func(args ...string) ([]map[string]string, error) {
		return z.table(ctx, z.command(o, "search", "--repo", append([]string{"--details", "--match-exact", "--case-sensitive", "--type=package"}, args...)...))
	}
	rows, err := search(names...)
	if err != nil {
		return nil, err
	}
	offers := map[string]Offer{}
	for _, row := range rows {
		addOffer(offers, z.newPackage(row["Name"], row["Version"], row["Arch"]))
	}
	if err := z.preferByPriority(ctx, offers, rows); err != nil {
		return nil, err
	}
	return offers, findProviders(offers, names, func(name string) (providers []string, err error) {
		rows, err := search("--provides", name)
		for _, row := range rows {
			providers = append(providers, row["Name"])
		}
		return providers, err
	})
}

// preferByPriority makes the newest version of the repositories with the lowest number each package's candidate.
func (z *zypper) preferByPriority(ctx context.Context, offers map[string]Offer, rows []map[string]string) error {
	if !slices.ContainsFunc(rows, func(row map[string]string) bool { return row["Repository"] != rows[0]["Repository"] }) {
		return nil
	}
	repositories, err := z.table(ctx, z.command(Options{}, "repos", "", "--priority"))
	priorities := map[string]int{}
	for _, repository := range repositories {
		priority, _ := strconv.Atoi(repository["Priority"])
		priorities[repository["Name"]], priorities[repository["Alias"]] = priority, priority
	}
	best := map[string]int{}
	for _, row := range rows {
		priority, known := priorities[row["Repository"]]
		p := z.newPackage(row["Name"], row["Version"], row["Arch"])
		offer := offers[p.Name]
		if known && (offer.Candidate == "" || cmp.Or(best[p.Name]-priority, z.compare(p.Version, offer.Candidate)) > 0) {
			offer.Candidate, best[p.Name] = p.Version, priority
			offers[p.Name] = offer
		}
	}
	return err
}

func (z *zypper) upgrades(ctx context.Context, o Options) (map[string]string, error) {
	rows, err := z.table(ctx, z.command(o, "list-updates", "--repo"))
	versions := map[string]string{}
	for _, row := range rows {
		p := z.newPackage(row["Name"], row["Available Version"], row["Arch"])
		versions[p.Name] = p.Version
	}
	return versions, err
}

func (z *zypper) transaction(ctx context.Context, o Options, verb, option string, args ...string) error {
	return z.change(ctx, o, z.command(o, verb, option, slices.Concat(
		proc.Flag(verb != "remove", "--auto-agree-with-licenses"),
		proc.Flag(o.Recommends != nil && *o.Recommends, "--recommends"),
		proc.Flag(o.Recommends != nil && !*o.Recommends, "--no-recommends"),
		proc.Flag(o.DownloadOnly, "--download-only"), args)...), zypperReboot, zypperRestart, zypperRepositorySkipped)
}

func (z *zypper) install(ctx context.Context, items []Item, _ Inventory, o Options) error {
	pinned := slices.ContainsFunc(items, func(item Item) bool { return item.Version != "" })
	return z.withSuffix(items, ".rpm", func(items []Item) error {
		return z.transaction(ctx, o, "install", "--from", slices.Concat(proc.Flag(pinned, "--oldpackage"), proc.Flag(o.Reinstall, "--force"), arguments(items, "="))...)
	})
}

func (z *zypper) remove(ctx context.Context, items []Item, o Options) error {
	return z.transaction(ctx, o, "remove", "", arguments(items, "=")...)
}

func (z *zypper) upgrade(ctx context.Context, o Options) error {
	if o.DistUpgrade {
		return z.transaction(ctx, o, "dist-upgrade", "--from", proc.Flag(o.KeepVendors, "--no-allow-vendor-change")...)
	}
	return z.transaction(ctx, o, "update", "--repo")
}

func (*zypper) holds(context.Context, Inventory) ([]string, error) {
	text, err := os.ReadFile("/etc/zypp/locks")
	if os.IsNotExist(err) {
		err = nil
	}
	var names []string
	for lock := range strings.SplitSeq(string(text), "\n\n") {
		if name, kind := field(lock, "solvable_name"), field(lock, "type"); name != "" && (kind == "" || kind == "package") {
			names = append(names, name)
		}
	}
	return names, err
}

func (z *zypper) setHold(ctx context.Context, names []string, held bool) error {
	verb := "removelock"
	if held {
		verb = "addlock"
	}
	return z.change(ctx, Options{}, z.command(Options{}, verb, "", names...))
}
