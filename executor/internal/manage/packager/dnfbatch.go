package packager

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/system/pkgversion"
)

// An rpmArrival is a package that dnf is about to install.
type rpmArrival struct {
	// provides has its files too, and needs what it recommends. Neither has versions.
	provides, needs []string
	// steers is as for apt, and supplements says that other packages may bring it without naming it.
	steers, supplements bool
}

// rpmSteeringWords are in the paths or the scripts of a package that may change what later transactions do.
var rpmSteeringWords = []string{"yum.repos.d", "yum.conf", "/etc/dnf", "dnf-plugins", "libdnf5/plugins", "config-manager", "rpm-gpg", "/etc/rpm"}

// propose downloads a transaction into dnf's cache, and reads its packages. It fails for one that does more than add packages.
func (d *dnf) propose(ctx context.Context, items []Item, have Inventory, o Options) (map[string]rpmArrival, error) {
	args := []string{"install"}
	for _, item := range items {
		if have.Version(item.Name) != "" {
			return nil, fmt.Errorf("%s would be replaced", item.Name)
		}
		args = append(args, nevra(item))
	}
	download := o
	download.DownloadOnly = true
	table, err := d.query(ctx, d.command(download, args...))
	if err != nil {
		return nil, err
	}
	table, _, _ = strings.Cut(table, "Transaction Summary")
	words := strings.Fields(table)
	var fileNames []string
	for i, word := range words {
		if slices.Contains([]string{"replacing", "Enabling", "Skipping"}, word) {
			return nil, fmt.Errorf("dnf says %q", word)
		}
		// A row is the name, the architecture and the version, and may be wrapped.
		if i == 0 || i+1 == len(words) || familyOf(word) < 0 || !strings.Contains(words[i+1], "-") {
			continue
		}
		if name := words[i-1]; have.Version(name) != "" || !d.isNative(word) {
			return nil, fmt.Errorf("%s would be replaced or removed, or is foreign", name)
		}
		fileNames = append(fileNames, words[i-1]+"-"+pkgversion.WithoutEpoch(words[i+1])+"."+word+".rpm")
	}
	files, err := d.locate(ctx, fileNames, o)
	if err != nil {
		return nil, err
	}
	return d.readArrivals(ctx, files)
}

// locate finds package files in dnf's cache or, for a repository on this host, where they lie.
func (d *dnf) locate(ctx context.Context, fileNames []string, o Options) (files []string, err error) {
	var uncached []string
	for _, name := range fileNames {
		if cached, _ := filepath.Glob("/var/cache/*dnf*/*/packages/" + name); len(cached) > 0 {
			files = append(files, cached[0])
		} else {
			uncached = append(uncached, strings.TrimSuffix(name, ".rpm"))
		}
	}
	if len(uncached) > 0 {
		var out string
		out, err = d.query(ctx, d.command(o, append([]string{"--quiet", "repoquery", "--location"}, uncached...)...))
		for _, line := range lines(out) {
			location, malformed := url.Parse(line)
			if malformed != nil || location.Scheme != "file" {
				continue
			}
			if i := slices.Index(uncached, strings.TrimSuffix(path.Base(location.Path), ".rpm")); i >= 0 {
				files, uncached = append(files, location.Path), slices.Delete(uncached, i, i+1)
			}
		}
	}
	if err == nil && (len(uncached) > 0 || len(files) == 0) {
		err = errors.New("its package files are not where dnf usually has them")
	}
	return files, err
}

func (d *dnf) readArrivals(ctx context.Context, files []string) (map[string]rpmArrival, error) {
	const record, part = "\x1e", "\x1f"
	format := record + strings.Join([]string{
		`%{NAME}`, `[%{PROVIDENAME}\n][%{FILENAMES}\n]`, `[%{REQUIRENAME}\n][%{RECOMMENDNAME}\n]`, `[%{SUPPLEMENTNAME}]`, `%{PREIN} %{POSTIN} %{POSTTRANS}`,
	}, part)
	out, err := d.query(ctx, append([]string{"rpm", "--query", "--nosignature", "--queryformat", format, "--package", "--"}, files...))
	arrivals := map[string]rpmArrival{}
	for _, text := range strings.Split(out, record)[1:] {
		parts := strings.SplitN(text+strings.Repeat(part, 4), part, 5)
		arrivals[parts[0]] = rpmArrival{
			provides: lines(parts[1]), needs: lines(parts[2]), supplements: parts[3] != "",
			steers: slices.ContainsFunc(rpmSteeringWords, func(word string) bool { return strings.Contains(text, word) }),
		}
	}
	return arrivals, err
}

// An rpmDivision is a division for dnf.
type rpmDivision struct {
	arrivals map[string]rpmArrival
	// installed are the capabilities that the host has, and providers the arrivals that bring each.
	installed map[string]bool
	providers map[string][]string
	// chosenFor has the capability for which an arrival was taken, where another package might have served.
	chosenFor map[string]string
	turn      int

	owner map[string]int
	cuts  map[int]bool
	// items are the orders', without those that an earlier order brings as a dependency, which they are to remain.
	items []Item
}

func divideRPM(arrivals map[string]rpmArrival, have Inventory, orders []Order) *rpmDivision {
	d := &rpmDivision{
		arrivals: arrivals, installed: map[string]bool{}, providers: map[string][]string{},
		chosenFor: map[string]string{}, owner: map[string]int{}, cuts: map[int]bool{},
	}
	for _, packages := range have {
		for _, capability := range packages[0].Provides {
			d.installed[capability] = true
		}
	}
	for _, name := range sortedKeys(arrivals) {
		for _, capability := range arrivals[name].provides {
			d.providers[capability] = slices.Compact(append(d.providers[capability], name))
		}
	}
	for i, order := range orders {
		d.turn = i
		for _, item := range order.Items {
			if earlier, owned := d.owner[item.Name]; !owned || earlier == i {
				d.items = append(d.items, item)
			} else if item.Version != "" {
				d.cuts[i] = true
			}
			d.take(item.Name, item.Name)
		}
	}
	delete(d.cuts, 0)
	delete(d.cuts, len(orders))
	if len(d.cuts) == 0 && len(d.owner) < len(arrivals) {
		d.cuts = allCuts(orders)
	}
	return d
}

// take gives an arrival and all that it needs to the current order, unless an earlier one has it.
func (d *rpmDivision) take(name, capability string) {
	p, arrives := d.arrivals[name]
	if earlier, owned := d.owner[name]; owned || !arrives {
		// That a later order wants this very package may be why dnf has picked it among the providers.
		if chosenFor := d.chosenFor[name]; chosenFor != "" && earlier < d.turn && chosenFor != capability && !strings.Contains(capability, ".so") {
			d.cuts[earlier+1] = true
		}
		return
	}
	d.owner[name] = d.turn
	if capability != name && !strings.HasPrefix(capability, name+"(") {
		d.chosenFor[name] = capability
	}
	if p.steers {
		d.cuts[d.turn+1] = true
	}
	if p.supplements {
		d.cuts[d.turn] = true
	}
	for _, need := range p.needs {
		d.meet(need)
	}
}

func (d *rpmDivision) meet(need string) {
	isRich := strings.HasPrefix(need, "(") // Such as (a or b), and (a if b).
	for word := range strings.FieldsSeq(need) {
		if isRich {
			word = strings.TrimLeft(word, "(")
			word = word[:len(word)-max(strings.Count(word, ")")-strings.Count(word, "("), 0)]
		}
		providers := d.providers[word]
		if len(providers) == 0 || d.installed[word] {
			continue
		}
		taken := slices.IndexFunc(providers, func(name string) bool { _, owned := d.owner[name]; return owned })
		if taken < 0 && (isRich || len(providers) > 1) {
			d.cuts[d.turn+1] = true
		}
		d.take(providers[max(taken, 0)], word)
	}
}
