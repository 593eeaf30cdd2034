// Package route settles how an SSH server is reached, from its roster entry, the master's settings and ssh_config.
//
// It reads ssh_config, looks whether key files exist, and runs the commands of `Match exec`.
package route

import (
	"fmt"
	"net"
	"strconv"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/platform/sshconfig"
	"pinch/roster"
)

const (
	defaultTimeout = 60 * time.Second
	// maxJumps bounds a chain of jump hosts.
	maxJumps = 16
)

// Route is everything that decides how one SSH server is reached.
type Route struct {
	Host     roster.Host
	Given    []string // The options that win over ssh_config.
	Settings *sshconfig.Settings
	Port     int
	Timeout  time.Duration
	Via      *Route
	IsJump   bool
}

// Address is the server's host and port.
func (r *Route) Address() string {
	return net.JoinHostPort(r.Settings.HostName(), strconv.Itoa(r.Port))
}

func (r *Route) String() string { return r.Settings.User() + "@" + r.Address() }

// Identity tells apart the bastions that may not share a connection.
func (r *Route) Identity() string {
	id := fmt.Sprintf("%s %q %q", r, r.Host.Priv, r.Host.Passwd)
	for _, o := range r.Settings.Options {
		id += fmt.Sprintf(" %s=%q", o.Key, o.Text)
	}
	if r.Via != nil {
		id += " via " + r.Via.Identity()
	}
	return id
}

// Keepalives returns an interval of 0 if there are to be none.
func (r *Route) Keepalives() (interval time.Duration, count int) {
	count, _ = strconv.Atoi(r.Settings.Get("serveralivecountmax"))
	return seconds(r.Settings.Get("serveraliveinterval")), max(count, 1)
}

// Terms are those of a link along the route.
func (r *Route) Terms() transport.Terms {
	return transport.Terms{User: r.Settings.User(), Timeout: r.Timeout, MaxSilence: r.maxSilence()}
}

// maxSilence is one interval more than the keepalives take, so that they are first to name a dead link.
func (r *Route) maxSilence() time.Duration {
	interval, count := r.Keepalives()
	return interval * time.Duration(count+1)
}

// seconds reads a time of ssh_config, such as 30 or 1m30s. What is not one gives 0.
func seconds(text string) time.Duration {
	d, _ := sshconfig.ParseTime(text)
	return d
}
