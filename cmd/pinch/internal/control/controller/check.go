package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller/graincache"
	"pinch/cmd/pinch/internal/control/plugins"
	"pinch/executor"
	"pinch/executor/check"
	"pinch/fileserver"
	"pinch/internal/base/role"
	"pinch/internal/base/version"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/roster"
)

// AssumedSystem is what a check takes a host for, until that host has told its grains.
const AssumedSystem = "Debian 12 on x86_64"

// madeUpID stands for a host when the roster gives none.
const madeUpID = "example"

func assumedGrains(id string) *value.Dict {
	short, domain, _ := strings.Cut(id, ".")
	address := func() *value.List { return value.ListOf("192.0.2.1") }
	return value.DictOf(
		"id", id, "host", short, "nodename", short, "localhost", short, "fqdn", id, "domain", domain,
		"os", "Debian", "os_family", "Debian", "osfullname", "Debian GNU/Linux", "osfinger", "Debian-12", "oscodename", "bookworm",
		"osrelease", "12", "osmajorrelease", 12, "osrelease_info", value.ListOf(12), "lsb_distrib_codename", "bookworm",
		"kernel", "Linux", "kernelrelease", "6.1.0", "osarch", "amd64", "cpuarch", "x86_64", "num_cpus", 2, "mem_total", 4096,
		"init", "systemd", "systemd", value.DictOf("version", "252"), "virtual", "physical", "shell", "/bin/sh", "username", "root",
		"ipv4", value.ListOf("127.0.0.1", "192.0.2.1"), "ipv6", value.ListOf("::1"), "fqdn_ip4", address(), "fqdn_ip6", value.NewList(),
		"ip_interfaces", value.DictOf("eth0", address()), "ip4_interfaces", value.DictOf("eth0", address()),
		"saltversion", version.Salt, "saltversioninfo", value.ListOf(3007, 1), "pythonversion", value.ListOf[value.Value](3, 11, 0, "final", 0),
	)
}

// likelyGrains are those remembered of a host or else assumed ones, under the roster's. They are good even with an error.
func (c *Controller) likelyGrains(host roster.Host) (grains *value.Dict, assumed bool, err error) {
	grains, err = graincache.Cache(c.Config.CacheDir()).Load(host.ID)
	assumed = grains == nil
	if assumed {
		grains = assumedGrains(host.ID)
	}
	grains.Update(value.DeepCopy(c.grainsFor(host)))
	grains.Set("id", host.ID)
	return grains, assumed, err
}

// Checked is what a check found.
type Checked struct {
	Findings []check.Finding
	// Hosts are those that it judged for, and Assumed those whose grains were taken from AssumedSystem.
	Hosts, Assumed []string
}

// newForCheck returns a Controller whose templates can call only pure functions, and which caches nothing.
func newForCheck(cfg *config.Config, log *slog.Logger) (*Controller, error) {
	return assemble(&Controller{Config: cfg, role: role.Check}, log)
}

// HostIDs returns the IDs in the roster, if it can be read without running anything.
func HostIDs(ctx context.Context, cfg *config.Config) ([]string, error) {
	c, err := newForCheck(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	hosts, err := c.listedHosts(ctx, "*")
	var ids []string
	for _, host := range hosts {
		ids = append(ids, host.ID)
	}
	return ids, err
}

func (c *Controller) listedHosts(ctx context.Context, glob string) ([]roster.Host, error) {
	if c.Config.Kind == config.Minion {
		return []roster.Host{{ID: cmp.Or(c.localID(ctx), madeUpID), Grains: c.options.Grains}}, nil
	}
	if strings.Contains(strings.Join(c.options.Roster, ","), "scan") {
		return nil, c.role.Reach("the roster's scan")
	}
	return c.MatchListed(ctx, glob, "glob")
}

// Check judges the roster, the pillar and the state tree for the hosts that match a glob: the named
// SLS files or, without names, every one. It reaches no host, runs no program and writes no file.
// steps are the states of an orchestration.
func Check(ctx context.Context, cfg *config.Config, glob string, names []string, steps executor.States) (Checked, error) {
	report := new(check.Report)
	// What templates log is meant for a real run.
	c, err := newForCheck(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return Checked{}, err
	}
	c.rosterWarning = func(err error) { report.Add(check.Warning, err) }
	for _, warning := range cfg.Warnings {
		report.Add(check.Warning, warning)
	}
	report.Add(check.Warning, c.git.Unused())
	report.Add(check.NotJudged, errors.Join(c.git.Unfetched(ctx)...))
	c.checkOpts(ctx, report)
	hosts, err := c.listedHosts(ctx, cmp.Or(glob, "*"))
	switch {
	case errors.Is(err, roster.ErrNoRoster) && !c.options.RosterFile.Given():
		report.Add(check.Warning, roster.ErrNoRoster)
	case err == nil && len(hosts) == 0 && glob != "":
		return Checked{}, fmt.Errorf("no host in the roster matches %q", glob)
	default:
		report.Add(check.Error, err)
	}
	madeUp := len(hosts) == 0
	if madeUp {
		hosts = []roster.Host{{ID: madeUpID}}
	}
	pillarTree := c.pillarTree()
	pillarReadsGrains := report.PillarTree(ctx, pillarTree)
	var checked Checked
	var first check.Tree
	for i, host := range hosts {
		if ctx.Err() != nil {
			break
		}
		host, err := host.Resolve(ctx)
		report.Add(check.Error, err)
		grains, assumed, err := c.likelyGrains(host)
		report.Add(check.Warning, err)
		subject := check.Subject{GrainsAssumed: assumed, PillarAssumed: madeUp || assumed && pillarReadsGrains}
		if !madeUp {
			subject.ID, checked.Hosts = host.ID, append(checked.Hosts, host.ID)
		}
		if !madeUp && assumed {
			checked.Assumed = append(checked.Assumed, host.ID)
		}
		pillar, err := c.pillarOf(ctx, host, grains)
		report.PillarFaults(ctx, pillarTree, subject, err)
		subject.PillarUnknown = err != nil
		tree := c.stateTree(ctx, host, grains, value.DeepCopy(pillar), steps)
		report.Apply(ctx, tree, subject, names)
		if i == 0 {
			first = tree
		}
	}
	report.Partial = !c.git.WasWhole()
	if len(names) == 0 && ctx.Err() == nil {
		if !report.Partial && !c.hasStates(ctx) {
			report.Add(check.Error, errors.New("there is no SLS file in file_roots: "+value.Repr(c.options.FileRoots)))
		}
		report.Rest(ctx, first)
	}
	checked.Findings = report.Findings()
	for i, f := range checked.Findings {
		checked.Findings[i].Message = c.secrets.Text(f.Message)
	}
	return checked, context.Cause(ctx)
}

func (c *Controller) pillarTree() check.Tree {
	files := c.pillar.Files().Server
	options := withPython(c.sessionOptions(madeUpID, nil, nil, files, ""), c.python)
	options.PythonOptions.Runners = c.pillarRunners(madeUpID)
	return check.Tree{Session: executor.NewSession(options), Locate: locator(files)}
}

// checkedSaltenvs are those of file_roots, and those in git that the settings name.
func (c *Controller) checkedSaltenvs() []string {
	saltenvs := c.files.Saltenvs()
	for _, name := range c.python.Saltenvs() {
		if c.git.Serves() && !slices.Contains(saltenvs, name) {
			saltenvs = append(saltenvs, name)
		}
	}
	return saltenvs
}

func (c *Controller) hasStates(ctx context.Context) bool {
	return slices.ContainsFunc(c.checkedSaltenvs(), func(saltenv string) bool {
		entries, _ := c.files.For("").List(ctx, saltenv) // The check of the tree reports the error.
		return saltenv == "__env__" || slices.ContainsFunc(entries, func(e wire.Entry) bool { return strings.HasSuffix(e.Path, ".sls") })
	})
}

func (c *Controller) stateTree(ctx context.Context, host roster.Host, grains, pillar *value.Dict, steps executor.States) check.Tree {
	opts := value.DeepCopy((&Fleet{Controller: c}).optsFor(host))
	if c.Config.Kind == config.Minion {
		opts.Update(value.DictOf("__cli", "salt-call", "config_dir", c.Config.Dir))
		_ = c.resolveOpts(ctx, opts) // In a check it has no error.
	}
	python, saltenvs := c.python.ForHost(host.ID), c.checkedSaltenvs()
	if c.git.Serves() && !slices.Contains(saltenvs, "__env__") {
		saltenvs = append(saltenvs, "__env__") // A top file may name any branch.
	}
	session := executor.NewSession(executor.SessionOptions{
		ID: host.ID, Grains: grains, Pillar: pillar, Opts: opts, Role: role.Check, Log: c.Log, Saltenvs: saltenvs,
		Files: withPillar{c.files.For(host.ID), pillar, python, c}, Python: python.Manifest(true), States: steps,
	})
	return check.Tree{Session: session, Locate: locator(c.files), Strict: c.options.Strict}
}

// withPillar serves files, and a pillar that is rendered already.
type withPillar struct {
	*fileserver.View
	pillar *value.Dict
	python *plugins.Selection

	controller *Controller
}

// Call implements wire.Controller.
func (w withPillar) Call(ctx context.Context, function string, args value.Args) (value.Value, error) {
	switch function {
	case wire.CallPillar:
		return w.pillar, nil
	case wire.CallSaltenvsWith:
		return value.ListOf(w.controller.checkedSaltenvs()...), nil
	case wire.CallPython:
		return w.python.Call(ctx, args) // That only reads.
	case wire.CallSDB, wire.CallVaultRead, wire.CallVaultList:
		return w.controller.callSecrets(ctx, w.controller.roleOfStates(), function, args)
	}
	return nil, role.Check.Reach(function)
}

func locator(files *fileserver.Server) func(saltenv, path string) string {
	return func(saltenv, path string) string {
		for _, saltenv := range append([]string{saltenv}, files.Saltenvs()...) {
			if found, err := files.Locate(saltenv, path); err == nil {
				return cmp.Or(maps.Collect(found)[path], path)
			}
		}
		return path
	}
}
