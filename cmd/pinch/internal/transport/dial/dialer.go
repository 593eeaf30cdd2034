// Package transport reaches a host by SSH and starts the executor on it.
package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/transport/executors"
	"pinch/cmd/pinch/internal/transport/hostkey"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/platform/sshconfig"
	"pinch/roster"
)

const (
	defaultTimeout = 60 * time.Second
	// maxUploads bounds the memory that uploads in flight take.
	maxUploads = 32
)

// Options configure a Dialer.
type Options struct {
	// Opts is the master's configuration, under Salt's key names.
	Opts *value.Dict
	// Prompt asks the user. It is nil when nobody can answer; see TerminalPrompt.
	Prompt Prompt
	// Log may be nil.
	Log *slog.Logger
	// Executors replaces executors.Load.
	Executors func() (*executors.Set, error)
}

// Dialer holds what the hosts of a run share: parsed files, unlocked keys, the
// executors and the connections to bastions. It is safe for concurrent use.
type Dialer struct {
	Options
	config     *sshconfig.Config
	knownHosts hostkey.Store
	useOpenSSH bool
	password   string // From --askpass.
	uploads    chan struct{}
	prompting  sync.Mutex

	keys     once[*identity]
	agents   once[*agentKeys]
	bastions once[*client]
	notices  once[struct{}]
	files    once[string] // Files that we make on the controller.

	mu      sync.Mutex
	closers []func()
}

// NewDialer reads ssh_config, and asks for the password under ssh_askpass.
func NewDialer(options Options) (*Dialer, error) {
	d := &Dialer{Options: options, uploads: make(chan struct{}, maxUploads)}
	if d.Log == nil {
		d.Log = slog.New(slog.DiscardHandler)
	}
	if d.Executors == nil {
		d.Executors = executors.Load
	}
	d.Executors = sync.OnceValues(d.Executors)
	transport := cmp.Or(d.Opts.StringAt("ssh_transport"), "native")
	if d.useOpenSSH = transport == "openssh"; !d.useOpenSSH && transport != "native" {
		return nil, fmt.Errorf("the transport is native or openssh, not %q", transport)
	}
	var err error
	if d.config, err = sshconfig.Load(d.configFile()); err != nil {
		if !d.useOpenSSH {
			return nil, err
		}
		d.config = &sshconfig.Config{} // ssh reads the files itself, and may know better.
	}
	if d.flag("ssh_askpass") {
		if d.Prompt == nil {
			return nil, errors.New("--askpass needs a terminal; without one, give passwd in the roster")
		}
		if d.password, err = d.Prompt("Password: ", false); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// configFile is empty for ssh's usual files. The aliases of an sshconfig roster mean nothing without their file.
func (d *Dialer) configFile() string {
	path := d.Opts.StringAt("ssh_config_file")
	if path == "" && d.Opts.At("roster") == "sshconfig" {
		path = cmp.Or(value.Strings(value.OneOrMany(d.Opts.At("roster_file")))...)
	}
	return homedir.ExpandLikeSSH(path)
}

func (d *Dialer) flag(key string) bool { return value.Truth(d.Opts.At(key)) }

// Dial logs in. Its error is an *Error. ctx governs only the login.
func (d *Dialer) Dial(ctx context.Context, host roster.Host) (*Conn, error) {
	if host.Unsupported != nil {
		return nil, &Error{Stage: StageConfig, Err: host.Unsupported}
	}
	host.Passwd = cmp.Or(host.Passwd, d.password)
	var publicKey string
	var err error
	if d.flag("ssh_key_deploy") {
		if publicKey, err = d.keyToDeploy(host); err != nil {
			return nil, &Error{Stage: StageLogin, Err: fmt.Errorf("--key-deploy: %w", err)}
		}
	}
	c, err := d.dial(ctx, &route{host: host, openSSH: d.useOpenSSH})
	if fault, ok := errors.AsType[*Error](err); ok && fault.needsOpenSSH && d.mayUseOpenSSH() {
		d.warn(fault.Err.Error() + "; going through the system's ssh instead")
		c, err = d.dial(ctx, &route{host: host, openSSH: true})
	}
	if err != nil {
		return nil, err
	}
	if publicKey != "" {
		if err := c.deployKey(ctx, publicKey); err != nil {
			c.link.close(err)
			return nil, err
		}
	}
	return c, nil
}

// mayUseOpenSSH reports whether ssh, which Salt always uses, may stand in for Go's client unasked.
func (d *Dialer) mayUseOpenSSH() bool {
	_, err := exec.LookPath("ssh")
	return err == nil && !d.flag("strict") && d.Opts.StringAt("ssh_transport") == ""
}

func (d *Dialer) dial(ctx context.Context, r *route) (*Conn, error) {
	r, err := d.routeWith(ctx, r, "root", nil, nil)
	if err != nil {
		return nil, err
	}
	c := &Conn{dialer: d, host: r.host, openSSH: r.openSSH, user: r.settings.User(), timeout: r.timeout}
	// One interval more than the keepalives take, so that they are first to name a dead link.
	interval, count := r.keepalives()
	c.maxSilence = interval * time.Duration(count+1)
	if r.openSSH {
		c.link, err = d.openSSH(r)
	} else {
		c.link, err = d.connect(ctx, r)
	}
	return c, err
}

// took logs how long a stage of reaching a host lasted.
func (d *Dialer) took(host string, stage Stage, since time.Time) {
	d.Log.Debug(fmt.Sprintf("%s: %s took %s", host, stage, time.Since(since).Round(10*time.Microsecond)))
}

// Close ends the connections to bastions and agents.
func (d *Dialer) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, release := range d.closers {
		release()
	}
	d.closers = nil
	return nil
}

func (d *Dialer) atClose(release func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closers = append(d.closers, release)
}

// warn logs each message once, however many hosts it applies to.
func (d *Dialer) warn(message string) {
	_, _ = d.notices.get(message, func() (struct{}, error) {
		d.Log.Warn(message)
		return struct{}{}, nil
	})
}
