package transport

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/platform/sshconfig"
	"pinch/roster"
)

// maxJumps bounds a chain of jump hosts.
const maxJumps = 16

// route is everything that decides how one SSH server is reached.
type route struct {
	host     roster.Host
	given    []string // The options that win over ssh_config.
	settings *sshconfig.Settings
	port     int
	timeout  time.Duration
	via      *route
	isJump   bool
	openSSH  bool // The system's ssh makes the connection.
}

func (r *route) address() string {
	return net.JoinHostPort(r.settings.HostName(), strconv.Itoa(r.port))
}

func (r *route) String() string { return r.settings.User() + "@" + r.address() }

// identity tells apart the bastions that may not share a connection.
func (r *route) identity() string {
	id := fmt.Sprintf("%s %q %q", r, r.host.Priv, r.host.Passwd)
	for _, o := range r.settings.Options {
		id += fmt.Sprintf(" %s=%q", o.Key, o.Text)
	}
	if r.via != nil {
		id += " via " + r.via.identity()
	}
	return id
}

// givenOptions turns roster fields and flags into options, the strongest first.
func (d *Dialer) givenOptions(host roster.Host) []string {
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
	add(d.flag("no_host_keys"), "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null")
	add(d.flag("ignore_host_keys"), "StrictHostKeyChecking=accept-new")
	for forward := range strings.SplitSeq(host.RemotePortForwards, ",") {
		listen, to, _ := strings.Cut(strings.TrimSpace(forward), ":")
		add(listen != "", "RemoteForward="+listen+" "+to)
	}
	options = append(options, host.SSHOptions...)
	knownHosts := d.Opts.StringAt("known_hosts_file")
	add(knownHosts != "", "UserKnownHostsFile="+quote(strings.ReplaceAll(knownHosts, "%", "%%")))
	return options
}

// keepaliveOptions are the weakest options: ssh_config may know the network better.
func (d *Dialer) keepaliveOptions() []string {
	interval := cmp.Or(d.Opts.StringAt("ssh_keepalive_interval"), "15")
	if on := d.Opts.At("ssh_keepalive"); on != nil && !value.Truth(on) {
		interval = "0"
	}
	return []string{"ServerAliveInterval=" + interval, "ServerAliveCountMax=" + cmp.Or(d.Opts.StringAt("ssh_keepalive_count_max"), "3")}
}

// keepalives returns an interval of 0 if there are to be none.
func (r *route) keepalives() (interval time.Duration, count int) {
	count, _ = strconv.Atoi(r.settings.Get("serveralivecountmax"))
	return seconds(r.settings.Get("serveraliveinterval")), max(count, 1)
}

// route works out the way to a jump host that has a roster entry. behind lists the servers that are to be reached through it.
func (d *Dialer) route(ctx context.Context, host roster.Host, behind []string) (*route, error) {
	return d.routeWith(ctx, &route{host: host}, "root", nil, behind)
}

// routeWith completes r. It takes the user and the options to fall back on where ssh_config is silent.
func (d *Dialer) routeWith(ctx context.Context, r *route, user string, fallback []sshconfig.Option, behind []string) (*route, error) {
	host := r.host
	r.given, r.isJump = d.givenOptions(host), len(behind) > 0
	config := d.config
	if r.openSSH {
		if _, err := config.Resolve(ctx, host.Host, nil); err != nil {
			config = &sshconfig.Config{}
		}
	}
	var err error
	r.settings, err = config.Resolve(ctx, address.Normal(host.Host), r.given)
	if err == nil && user != "" && r.settings.Get("user") == "" && user != r.settings.User() {
		// `Match user` must see the user that we will log in as.
		r.settings, err = config.Resolve(ctx, address.Normal(host.Host), append(slices.Clone(r.given), "User="+strconv.Quote(user)))
	}
	if err != nil {
		return nil, &Error{Stage: StageConfig, Err: err}
	}
	r.settings.DefaultUser = user
	for _, warning := range r.settings.Warnings {
		d.warn(warning)
	}
	for _, line := range d.keepaliveOptions() {
		o, _ := sshconfig.ParseOption(line)
		o.Origin = "ssh_keepalive"
		fallback = append(fallback, o)
	}
	for _, o := range fallback {
		r.settings.Add(o)
	}
	if r.port, err = address.ParsePort(r.settings.Port()); err != nil {
		return nil, &Error{Stage: StageConfig, Err: fmt.Errorf("%s: Port: %w", r.settings.Option("port").Origin, err)}
	}
	if err := address.CheckHost(r.settings.HostName()); err != nil {
		return nil, &Error{Stage: StageConfig, Err: err}
	}
	r.timeout = cmp.Or(host.Timeout, seconds(r.settings.Get("connecttimeout")), defaultTimeout)
	if r.openSSH {
		return r, nil
	}
	if err := d.checkOptions(r.settings); err != nil {
		return nil, err
	}
	step := r.String() + " " + r.settings.Get("proxyjump")
	if slices.Contains(behind, step) || len(behind) > maxJumps {
		return nil, &Error{
			Stage: StageConfig, Err: fmt.Errorf("ProxyJump goes round in a loop at %s", host.Host),
			Hint: "give the jump host `ProxyJump none`, above any `Host *`",
		}
	}
	r.via, err = d.jump(ctx, r, append(behind, step))
	return r, err
}

// jump returns the route to the last jump host before r, if there is one.
func (d *Dialer) jump(ctx context.Context, r *route, behind []string) (*route, error) {
	if r.host.Via != nil {
		return d.route(ctx, *r.host.Via, behind)
	}
	chain := r.settings.Get("proxyjump")
	if chain == "" || strings.EqualFold(chain, "none") {
		return nil, nil
	}
	chain, err := r.settings.Command(chain)
	if err != nil {
		return nil, &Error{Stage: StageConfig, Err: fmt.Errorf("ProxyJump: %w", err)}
	}
	comma := strings.LastIndexByte(chain, ',')
	last, err := address.ParseEndpoint(chain[comma+1:])
	if err != nil {
		return nil, &Error{Stage: StageConfig, Err: fmt.Errorf("ProxyJump: %w", err)}
	}
	// A jump host gets the target's key and its way of checking host keys, but never its password.
	hop := roster.Host{
		ID: last.Host, Host: last.Host, User: last.User, Port: last.Port, ProxyJump: chain[:max(comma, 0)],
		Priv: r.host.Priv, PrivPasswd: r.host.PrivPasswd, Timeout: r.host.Timeout,
	}
	var inherited []sshconfig.Option
	for _, o := range r.settings.Options {
		if o.Origin == "ssh_options" && slices.Contains(inheritedOptions, o.Key) {
			inherited = append(inherited, o)
		}
	}
	user := "" // As in ssh, the local user.
	if r.host.ProxyJump != "" {
		user = r.settings.User()
		if len(behind) > 1 {
			user = r.settings.DefaultUser
		}
	}
	return d.routeWith(ctx, &route{host: hop}, user, inherited, behind)
}

var inheritedOptions = []string{
	"userknownhostsfile", "globalknownhostsfile", "stricthostkeychecking", "hashknownhosts",
	"identityfile", "certificatefile", "identitiesonly", "identityagent", "batchmode", "connecttimeout",
}

// seconds reads a time of ssh_config, such as 30 or 1m30s. What is not one gives 0.
func seconds(text string) time.Duration {
	d, _ := sshconfig.ParseTime(text)
	return d
}
