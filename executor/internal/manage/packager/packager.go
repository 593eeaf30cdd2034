// Package packager drives the host's package manager: apt, dnf, yum, zypper,
// pacman or apk. It never prompts, waits for a held lock, and takes what has
// changed from the package database rather than from a command's output.
// It runs that manager's programs, which may reach the network, and reads its database and configuration.
package packager

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/base/sorting"
	"pinch/internal/lang/value"
)

const isoTime = "2006-01-02T15:04:05Z"

// Options adjust a query or a transaction. A package manager uses those that it has.
type Options struct {
	FromRepo, EnableRepos, DisableRepos []string
	DisableExcludes                     string
	SetOpts, Excludes                   []string
	SecurityOnly, KeepVendors, Minimal  bool
	Env                                 []string
	// Recommends is nil for the host's default.
	Recommends                                  *bool
	SkipVerify, ForceYes, NewConffiles          bool
	Reinstall, OnlyUpgrade, DownloadOnly        bool
	AllowDowngrades, DistUpgrade, Purge, Strict bool

	aptArgs []string
}

// Offer is what the repositories have under a name.
type Offer struct {
	Candidate string // The version that a plain install gives.
	Versions  []string
	Providers []string // For a virtual package.
}

// Item is a package in a transaction.
type Item struct {
	Name    string
	Version string // Exact, or empty for any.
	File    string // A package file to take instead of a repository's.
}

// backend is one package manager.
type backend interface {
	// database and configuration are globs for the files that change with what
	// is installed, and with the repositories.
	database() []string
	configuration() []string

	compare(a, b string) int
	normalize(name string) string
	inventory(ctx context.Context) (Inventory, error)
	info(ctx context.Context, p Package) (*value.Dict, error)
	inspect(ctx context.Context, file string) (Package, error)
	owner(ctx context.Context, path string) (string, error)
	files(ctx context.Context, name string) ([]string, error)

	refresh(ctx context.Context, o Options) (*value.Dict, error)
	offers(ctx context.Context, names []string, o Options) (map[string]Offer, error)
	upgrades(ctx context.Context, o Options) (map[string]string, error)

	install(ctx context.Context, items []Item, have Inventory, o Options) error
	remove(ctx context.Context, items []Item, o Options) error
	upgrade(ctx context.Context, o Options) error
}

// A holder is a backend that can keep packages at their versions.
type holder interface {
	holds(ctx context.Context, have Inventory) ([]string, error)
	setHold(ctx context.Context, names []string, held bool) error
}

// An orphanFinder is a backend that knows which packages nothing needs any more.
type orphanFinder interface {
	orphans(ctx context.Context) ([]string, error)
}

// Manager is the job's package manager.
type Manager struct {
	// Name is apt, dnf, yum, zypper, pacman or apk.
	Name    string
	backend backend
	host    *host.Host

	inventory      Inventory
	inventoryStamp string
	refreshed      map[string]lastRefresh // By the repositories that were asked for.
}

type lastRefresh struct {
	stamp string
	epoch int
}

// Of returns the job's package manager: that of the os_family grain, or else the first that is installed.
func Of(h *host.Host) (*Manager, error) {
	m := host.Shared[Manager](h)
	if m.backend != nil {
		return m, nil
	}
	type kind struct {
		name, program, family string
		backend               backend
	}
	t := Tool{h}
	kinds := slices.DeleteFunc([]kind{
		{name: "apt", program: "apt-get", family: "Debian", backend: &apt{Tool: t}},
		{name: "dnf", program: "dnf", family: "RedHat", backend: &dnf{rpm{Tool: t}, "dnf"}},
		{name: "dnf", program: "dnf5", family: "RedHat", backend: &dnf{rpm{Tool: t}, "dnf5"}},
		{name: "yum", program: "yum", family: "RedHat", backend: &dnf{rpm{Tool: t}, "yum"}},
		{name: "zypper", program: "zypper", family: "Suse", backend: &zypper{rpm{Tool: t}}},
		{name: "pacman", program: "pacman", family: "Arch", backend: pacman{t}},
		{name: "apk", program: "apk", family: "Alpine", backend: apk{t}},
	}, func(k kind) bool { return proc.Which(k.program) == "" })
	if len(kinds) == 0 {
		return nil, errors.New("this host has none of the supported package managers: apt, dnf, yum, zypper, pacman and apk")
	}
	chosen := kinds[0]
	if len(kinds) > 1 {
		chosen = kinds[max(0, slices.IndexFunc(kinds, func(k kind) bool { return k.family == h.Grain("os_family") }))]
	}
	*m = Manager{Name: chosen.name, backend: chosen.backend, host: h, refreshed: map[string]lastRefresh{}}
	return m, nil
}

// stamp changes when a file that matches one of the globs does.
func stamp(globs []string) string {
	var text strings.Builder
	for _, glob := range globs {
		paths, _ := filepath.Glob(glob) // The patterns are our own.
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprintln(&text, path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return text.String()
}

// Inventory returns the package database, which is read again only if its files have changed.
func (m *Manager) Inventory(ctx context.Context) (Inventory, error) {
	now := stamp(m.backend.database())
	if now == "" {
		now = fmt.Sprint(m.host.Epoch())
	}
	if m.inventory != nil && now == m.inventoryStamp {
		return m.inventory, nil
	}
	inv, err := m.backend.inventory(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the installed packages: %w", err)
	}
	for _, packages := range inv {
		sorting.Stable(packages, func(a, b Package) int { return m.Compare(a.Version, b.Version) })
	}
	m.inventory, m.inventoryStamp = inv, now
	return inv, nil
}

// Compare orders two versions.
func (m *Manager) Compare(a, b string) int { return m.backend.compare(a, b) }

// Normalize drops the host's own architecture from a name. Inventory must have been called.
func (m *Manager) Normalize(name string) string { return m.backend.normalize(name) }

// Info describes an installed package.
func (m *Manager) Info(ctx context.Context, p Package) (*value.Dict, error) {
	return m.backend.info(ctx, p)
}

// Inspect returns the name and version in a package file.
func (m *Manager) Inspect(ctx context.Context, file string) (Package, error) {
	return m.backend.inspect(ctx, file)
}

// Owner returns the package that a file belongs to, or "".
func (m *Manager) Owner(ctx context.Context, path string) (string, error) {
	return m.backend.owner(ctx, path)
}

// Files lists the files of an installed package.
func (m *Manager) Files(ctx context.Context, name string) ([]string, error) {
	return m.backend.files(ctx, name)
}

func (o Options) repositories() string { return fmt.Sprint(o.EnableRepos, o.DisableRepos) }

// Refresh fetches the repositories' indexes.
func (m *Manager) Refresh(ctx context.Context, o Options) (*value.Dict, error) {
	*host.Cached[offerCache](m.host) = offerCache{}
	result, err := m.backend.refresh(ctx, o)
	if err != nil {
		// A key, or a transport such as HTTPS, may be yet to come.
		return result, fault.Missing.Errorf("cannot refresh the package index: %v", err)
	}
	m.refreshed[o.repositories()] = lastRefresh{m.Configuration(), m.host.Epoch()}
	return result, nil
}

// RefreshOnce is Refresh, unless the job has done that and no repository or key has changed since.
func (m *Manager) RefreshOnce(ctx context.Context, o Options) error {
	if m.IsRefreshed(o) {
		return nil
	}
	_, err := m.Refresh(ctx, o)
	return err
}

// ActedSinceRefresh reports whether a step has run since the last refresh.
func (m *Manager) ActedSinceRefresh(o Options) bool {
	return m.refreshed[o.repositories()].epoch != m.host.Epoch()
}

// RefreshedWithin reports whether apt's index is younger than age, and than its sources.
func (m *Manager) RefreshedWithin(age time.Duration) bool {
	lists, err := os.Stat(aptLists)
	if m.Name != "apt" || err != nil || time.Since(lists.ModTime()) >= age {
		return false
	}
	sources, _ := filepath.Glob("/etc/apt/sources.list.d/*") // The pattern is our own.
	return !slices.ContainsFunc(append(sources, "/etc/apt/sources.list"), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.ModTime().After(lists.ModTime())
	})
}

// Upgrades returns the versions that Upgrade would install.
func (m *Manager) Upgrades(ctx context.Context, o Options) (map[string]string, error) {
	return m.backend.upgrades(ctx, o)
}

// Orphans lists the packages that came as dependencies and that nothing needs any more.
func (m *Manager) Orphans(ctx context.Context) ([]string, error) {
	finder, ok := m.backend.(orphanFinder)
	if !ok {
		return nil, fmt.Errorf("finding unneeded packages is not supported with %s", m.Name)
	}
	names, err := finder.orphans(ctx)
	slices.Sort(names)
	return names, err
}

// Transaction is the package database around a change.
type Transaction struct{ Before, After Inventory }

// Changes returns {name: {old, new}} for all that was installed, replaced or removed.
func (t Transaction) Changes() *value.Dict { return t.Before.Changes(t.After, Installed) }

// Altered returns the packages whose version or status has changed.
func (t Transaction) Altered() []string {
	var names []string
	for name, after := range t.After {
		if !slices.EqualFunc(t.Before[name], after, func(a, b Package) bool { return a.Version == b.Version && a.Status == b.Status }) {
			names = append(names, name)
		}
	}
	for name := range t.Before {
		if _, stays := t.After[name]; !stays {
			names = append(names, name)
		}
	}
	return names
}

// cleanupTime bounds the work that follows a transaction, which may have to wait for a lock.
const cleanupTime = MaxLockWait + 5*time.Minute

// cleanupContext is for that work: an interrupt does not end it, so it has a deadline instead.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.WithoutCancel(ctx), cleanupTime, fmt.Errorf("it took longer than the limit of %v", cleanupTime))
}

// transact tells what has changed also when act fails or the job is interrupted.
func (m *Manager) transact(ctx context.Context, act func(have Inventory) error) (Transaction, error) {
	before, err := m.Inventory(ctx)
	if err != nil {
		return Transaction{}, err
	}
	err = act(before)
	m.inventory = nil
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	after, readErr := m.Inventory(ctx)
	if readErr != nil {
		after = before
	}
	return Transaction{before, after}, errors.Join(err, readErr)
}

// HeldAmong names the items that are held. Unless they may move, that is an error.
func (m *Manager) HeldAmong(ctx context.Context, items []Item, mayMove bool) ([]string, error) {
	holds, _ := m.Holds(ctx) // Where holds cannot be listed, none can have been set.
	held := Among(Names(items), holds, true)
	if len(held) > 0 && !mayMove {
		return nil, fmt.Errorf("The following packages are held, and update_holds is not set: %s", strings.Join(held, ", "))
	}
	return held, nil
}

// Install installs, upgrades or downgrades packages. With moveHeld, those that
// are held are released for the while.
func (m *Manager) Install(ctx context.Context, items []Item, moveHeld bool, o Options) (Transaction, error) {
	return m.transact(ctx, func(have Inventory) (err error) {
		held, err := m.HeldAmong(ctx, items, moveHeld)
		if err != nil {
			return err
		}
		if len(held) > 0 {
			if err := m.SetHold(ctx, held, false); err != nil {
				return err
			}
			defer func() {
				ctx, cancel := cleanupContext(ctx)
				defer cancel()
				err = errors.Join(err, m.SetHold(ctx, held, true))
			}()
		}
		return m.backend.install(ctx, items, have, o)
	})
}

// Remove removes packages.
func (m *Manager) Remove(ctx context.Context, items []Item, o Options) (Transaction, error) {
	return m.transact(ctx, func(Inventory) error {
		if len(items) == 0 {
			return nil
		}
		return m.backend.remove(ctx, items, o)
	})
}

// Upgrade upgrades every package.
func (m *Manager) Upgrade(ctx context.Context, o Options) (Transaction, error) {
	return m.transact(ctx, func(Inventory) error { return m.backend.upgrade(ctx, o) })
}

// Holds lists the packages that are held.
func (m *Manager) Holds(ctx context.Context) ([]string, error) {
	h, ok := m.backend.(holder)
	if !ok {
		return nil, fmt.Errorf("holding packages is not supported with %s", m.Name)
	}
	have, err := m.Inventory(ctx)
	if err != nil {
		return nil, err
	}
	return h.holds(ctx, have)
}

// SetHold holds or releases packages, and checks that it has.
func (m *Manager) SetHold(ctx context.Context, names []string, held bool) error {
	if _, err := m.Holds(ctx); err != nil || len(names) == 0 {
		return err
	}
	err := m.backend.(holder).setHold(ctx, names, held)
	m.inventory = nil
	holds, readErr := m.Holds(ctx)
	if err = errors.Join(err, readErr); err != nil {
		return err
	}
	if left := Among(names, holds, !held); len(left) > 0 {
		return fmt.Errorf("%s did not change the hold on %s", m.Name, left[0])
	}
	return nil
}

// Among returns the names that are in list, or those that are not.
func Among(names, list []string, in bool) []string {
	listed := make(map[string]bool, len(list))
	for _, name := range list {
		listed[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return listed[name] != in })
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
