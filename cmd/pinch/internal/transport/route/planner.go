package route

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/platform/homedir"
	"pinch/internal/platform/sshconfig"
	"pinch/roster"
)

// Planner makes the routes of one run.
type Planner struct {
	shared *transport.Shared
	config *sshconfig.Config
}

// NewPlanner reads ssh_config. If that fails, the error comes with a Planner that does without the file.
func NewPlanner(shared *transport.Shared) (*Planner, error) {
	p := &Planner{shared: shared}
	var err error
	if p.config, err = sshconfig.Load(p.ConfigFile()); err != nil {
		p.config = &sshconfig.Config{}
	}
	return p, err
}

// ConfigFile is empty for ssh's usual files. The aliases of an sshconfig roster mean nothing without their file.
func (p *Planner) ConfigFile() string {
	settings := p.shared.Settings
	path := settings.ConfigFile
	if path == "" && settings.Roster == "sshconfig" {
		path = cmp.Or(settings.RosterFiles...)
	}
	return homedir.ExpandLikeSSH(path)
}

// GivenOptions turns roster fields and flags into options, the strongest first.
func (p *Planner) GivenOptions(host roster.Host) []string {
	var options []string
	add := func(when bool, more ...string) {
		if when {
			options = append(options, more...)
		}
	}
	quote := func(text string) string { return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"` }
	add(host.User != "", "User="+quote(host.User))
	add(host.Port != 0, "Port="+strconv.Itoa(host.Port))
	add(host.ProxyJump != "" && host.Via == nil, "ProxyJump="+strings.ReplaceAll(host.ProxyJump, " ", ""))
	add(host.IdentitiesOnly, "IdentitiesOnly=yes")
	add(p.shared.Settings.NoHostKeys, "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null")
	add(p.shared.Settings.AcceptNewHosts, "StrictHostKeyChecking=accept-new")
	for forward := range strings.SplitSeq(host.RemotePortForwards, ",") {
		listen, to, _ := strings.Cut(strings.TrimSpace(forward), ":")
		add(listen != "", "RemoteForward="+listen+" "+to)
	}
	options = append(options, host.SSHOptions...)
	knownHosts := p.shared.Settings.KnownHostsFile
	add(knownHosts != "", "UserKnownHostsFile="+quote(strings.ReplaceAll(knownHosts, "%", "%%")))
	return options
}

// keepaliveOptions are the weakest options: ssh_config may know the network better.
func (p *Planner) keepaliveOptions() []string {
	settings := p.shared.Settings
	if !settings.Keepalive {
		settings.KeepaliveInterval = "0"
	}
	return []string{"ServerAliveInterval=" + value.Str(settings.KeepaliveInterval), "ServerAliveCountMax=" + value.Str(settings.KeepaliveCountMax)}
}

// TermsWithoutSSH are those of a host that has no route, and so no ssh_config. The user is left to its transport.
func (p *Planner) TermsWithoutSSH(host roster.Host) transport.Terms {
	r := Route{Settings: &sshconfig.Settings{}, Timeout: cmp.Or(host.Timeout, defaultTimeout)}
	p.addKeepalives(r.Settings)
	return transport.Terms{Timeout: r.Timeout, MaxSilence: r.maxSilence()}
}

func (p *Planner) addKeepalives(settings *sshconfig.Settings) {
	for _, line := range p.keepaliveOptions() {
		o, _ := sshconfig.ParseOption(line)
		o.Origin = "ssh_keepalive"
		settings.Add(o)
	}
}

// A hop is one server that is to be reached, with what to fall back on where ssh_config is silent.
type hop struct {
	host     roster.Host
	user     string
	fallback []sshconfig.Option
}

// listedHop is a host of the roster. As in Salt, its user is root unless something says otherwise.
func listedHop(host roster.Host) hop { return hop{host: host, user: "root"} }

// ForSSH returns a route without its jump hosts, for the system's ssh. That reads
// ssh_config itself and may know better, so a file that we cannot follow is passed over.
func (p *Planner) ForSSH(ctx context.Context, host roster.Host) (*Route, error) {
	config := p.config
	if _, err := config.Resolve(ctx, host.Host, nil); err != nil {
		config = &sshconfig.Config{}
	}
	return p.resolve(ctx, config, listedHop(host))
}

func (p *Planner) resolve(ctx context.Context, config *sshconfig.Config, to hop) (*Route, error) {
	r := &Route{Host: to.host, Given: p.GivenOptions(to.host)}
	alias := address.Normal(to.host.Host)
	var err error
	if r.Settings, err = config.Resolve(ctx, alias, r.Given); err != nil {
		return nil, configError(err)
	}
	usesDefaultUser := to.user != "" && r.Settings.Get("user") == ""
	if usesDefaultUser && to.user != r.Settings.User() {
		// `Match user` must see the user that we will log in as.
		if r.Settings, err = config.Resolve(ctx, alias, append(slices.Clone(r.Given), "User="+strconv.Quote(to.user))); err != nil {
			return nil, configError(err)
		}
	}
	r.Settings.DefaultUser = to.user
	for _, warning := range r.Settings.Warnings {
		p.shared.Warn(warning)
	}
	for _, o := range to.fallback {
		r.Settings.Add(o)
	}
	p.addKeepalives(r.Settings)
	if r.Port, err = address.ParsePort(r.Settings.Port()); err != nil {
		return nil, configError(fmt.Errorf("%s: Port: %w", r.Settings.Option("port").Origin, err))
	}
	if err := address.CheckHost(r.Settings.HostName()); err != nil {
		return nil, configError(err)
	}
	r.Timeout = cmp.Or(to.host.Timeout, seconds(r.Settings.Get("connecttimeout")), defaultTimeout)
	return r, nil
}

func configError(err error) error { return &transport.Error{Stage: transport.StageConfig, Err: err} }
