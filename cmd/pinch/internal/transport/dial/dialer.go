// Package dial chooses a transport for each host of a run, connects through it, and may keep the login for later jobs.
// It asks for the password of --askpass; all else that it touches, it touches through the transports.
package dial

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/command"
	"pinch/cmd/pinch/internal/transport/native"
	"pinch/cmd/pinch/internal/transport/openssh"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/base/memo"
	"pinch/roster"
)

// Dialer reaches the hosts of one run. It is safe for concurrent use.
type Dialer struct {
	*transport.Shared
	native  *native.Transport
	openSSH *openssh.Transport
	// transportFor chooses for one host, so that hosts of different kinds can be in one job.
	transportFor func(roster.Host) transport.Transport
	password     string // From --askpass.
	// hooked has the IDs of the hosts whose ssh_pre_hook has run.
	hooked memo.Map[string, struct{}]
	kept   keptLogins
}

// New reads ssh_config, and asks for the password under ssh_askpass.
func New(options transport.Options) (*Dialer, error) {
	shared := transport.NewShared(options)
	routes, configErr := route.NewPlanner(shared)
	d := &Dialer{Shared: shared, native: native.New(shared, routes), openSSH: openssh.New(shared, routes)}
	var ssh transport.Transport
	switch name := d.Settings.Transport; name {
	case "":
		ssh = nativeOrOpenSSH{d}
	case "native":
		ssh = d.native
	case "openssh":
		ssh, configErr = d.openSSH, nil // ssh reads the files itself, and may know better.
	default:
		return nil, fmt.Errorf("the transport is native or openssh, not %q", name)
	}
	if configErr != nil {
		return nil, configErr
	}
	behindCommand := command.New(shared, routes)
	d.transportFor = func(host roster.Host) transport.Transport {
		if host.IsBehindCommand() {
			return behindCommand
		}
		return ssh
	}
	if d.Settings.AskPassword {
		if d.Prompt == nil {
			return nil, errors.New("--askpass needs a terminal; without one, give passwd in the roster")
		}
		var err error
		if d.password, err = d.Prompt("Password: ", false); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// Dial logs in. Its error is a *transport.Error. ctx governs only the login.
func (d *Dialer) Dial(ctx context.Context, host roster.Host) (*transport.Conn, error) {
	if host.Unsupported != nil {
		return nil, &transport.Error{Stage: transport.StageConfig, Err: host.Unsupported}
	}
	if err := d.runPreHook(ctx, host); err != nil {
		return nil, err
	}
	host.Passwd = cmp.Or(host.Passwd, d.password)
	if host.Su { // That is another user's password than the login's.
		host.SudoPasswd = cmp.Or(host.SudoPasswd, d.password)
	}
	if d.Settings.DeployKey && host.IsBehindCommand() {
		d.Warn(host.ID + ": --key-deploy installs no key on a host behind a command")
	}
	if !d.Settings.DeployKey || host.IsBehindCommand() {
		return d.Connect(ctx, d.transportFor(host), host)
	}
	publicKey, err := d.native.KeyToDeploy(host)
	if err != nil {
		return nil, &transport.Error{Stage: transport.StageLogin, Err: fmt.Errorf("--key-deploy: %w", err)}
	}
	conn, err := d.Connect(ctx, d.transportFor(host), host)
	if err != nil {
		return nil, err
	}
	if err := conn.AuthorizeKey(ctx, publicKey); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// nativeOrOpenSSH has ssh, which Salt always uses, stand in on a host that Go's client cannot serve.
type nativeOrOpenSSH struct{ *Dialer }

func (d nativeOrOpenSSH) Connect(ctx context.Context, host roster.Host) (transport.Link, error) {
	link, err := d.native.Connect(ctx, host)
	fault, _ := errors.AsType[*transport.Error](err)
	unsupported := fault != nil && fault.Unsupported
	if !unsupported || d.Settings.Strict || !openssh.Installed() {
		return link, err
	}
	d.Warn(fault.Err.Error() + "; going through the system's ssh instead")
	return d.openSSH.Connect(ctx, host)
}
