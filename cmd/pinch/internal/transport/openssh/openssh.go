// Package openssh reaches hosts through the system's ssh, for what Go's client cannot do.
//
// It runs ssh once for each session, until the link closes, and writes a helper for
// passwords into a temporary folder.
package openssh

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/proto/startup"
	"pinch/roster"
)

// askpass answers ssh's prompts from its environment, so that no password is in
// an argument list or a file. A prompt of another server, a bastion, gets nothing.
const askpass = `#!/bin/sh
case $1 in
*"passphrase for"*) printf '%s\n' "$PINCH_ASKPASS_KEY" ;;
*"@$PINCH_ASKPASS_HOST"[\'\)]*[Pp]assword* | [Pp]assword*) printf '%s\n' "$PINCH_ASKPASS_LOGIN" ;;
*) exit 1 ;;
esac
`

// Transport makes links for one run.
type Transport struct {
	shared *transport.Shared
	routes *route.Planner
	// askpassFile writes the helper when the first host needs it.
	askpassFile func() (string, error)
}

// New returns the transport of one run.
func New(shared *transport.Shared, routes *route.Planner) *Transport {
	t := &Transport{shared: shared, routes: routes}
	t.askpassFile = sync.OnceValues(t.writeAskpass)
	return t
}

// Installed reports whether there is an ssh to run.
func Installed() bool {
	_, err := exec.LookPath("ssh")
	return err == nil
}

// Connect implements transport.Transport. It only prepares a command line: each session logs in.
func (t *Transport) Connect(ctx context.Context, host roster.Host) (transport.Link, error) {
	r, err := t.routes.ForSSH(ctx, host)
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath("ssh")
	if err != nil {
		return nil, &transport.Error{Stage: transport.StageConnect, Err: err, Hint: "install OpenSSH's client, or leave out --transport=openssh"}
	}
	l := &link{Lifetime: transport.NewLifetime(), terms: r.Terms(), program: program, host: r.Settings.Alias, args: []string{"-e", "none"}}
	l.hasPassword = r.Host.Passwd != ""
	if file := t.routes.ConfigFile(); file != "" {
		l.args = append(l.args, "-F", file)
	}
	options := slices.Concat(r.Given, []string{
		"RemoteCommand=none", "User=" + r.Settings.User(), "NumberOfPasswordPrompts=1",
		fmt.Sprintf("ConnectTimeout=%.0f", math.Ceil(r.Timeout.Seconds())),
		"ServerAliveInterval=" + r.Settings.Get("serveraliveinterval"), "ServerAliveCountMax=" + r.Settings.Get("serveralivecountmax"),
	})
	// A user who did not choose ssh still counts on a changed key being refused.
	checking := strings.ToLower(r.Settings.Get("stricthostkeychecking"))
	standsIn := t.shared.Settings.Transport == ""
	if standsIn && !t.shared.Settings.NoHostKeys && slices.Contains([]string{"no", "off", "false"}, checking) {
		options = append([]string{"StrictHostKeyChecking=accept-new"}, options...)
	}
	if via := r.Host.Via; via != nil {
		options = append([]string{"ProxyCommand=" + t.jumpCommand(program, *via)}, options...)
	}
	if r.Host.Passwd == "" && r.Host.PrivPasswd == "" {
		options = append(options, "BatchMode=yes")
	} else {
		helper, err := t.askpassFile()
		if err != nil {
			return nil, &transport.Error{Stage: transport.StageLogin, Err: err}
		}
		l.env = append(os.Environ(), "SSH_ASKPASS="+helper, "SSH_ASKPASS_REQUIRE=force", "PINCH_ASKPASS_HOST="+r.Settings.HostName(),
			"PINCH_ASKPASS_LOGIN="+r.Host.Passwd, "PINCH_ASKPASS_KEY="+r.Host.PrivPasswd)
	}
	named, usual := t.routes.KeyFiles(r)
	if len(named) > 0 { // Naming one key would hide ssh's usual ones.
		for _, path := range slices.Concat(named, slices.DeleteFunc(usual, func(path string) bool { return !route.FileExists(path) })) {
			l.args = append(l.args, "-i", path)
		}
	}
	for _, option := range options {
		l.args = append(l.args, "-o", option)
	}
	return l, nil
}

func (t *Transport) writeAskpass() (string, error) {
	dir, err := os.MkdirTemp("", "pinch-askpass-")
	if err != nil {
		return "", err
	}
	t.shared.AtClose(func() { _ = os.RemoveAll(dir) })
	path := filepath.Join(dir, "askpass")
	return path, os.WriteFile(path, []byte(askpass), 0o700)
}

// jumpCommand is the ProxyCommand that reaches a bastion as its own roster entry says.
func (t *Transport) jumpCommand(program string, via roster.Host) string {
	argv := []string{program, "-o", "BatchMode=yes"}
	if file := t.routes.ConfigFile(); file != "" {
		argv = append(argv, "-F", file)
	}
	if via.Priv != "" && via.Priv != route.AgentOnly {
		argv = append(argv, "-i", via.Priv)
	}
	if via.Via != nil {
		argv = append(argv, "-o", "ProxyCommand="+t.jumpCommand(program, *via.Via))
	}
	for _, option := range t.routes.GivenOptions(via) {
		argv = append(argv, "-o", option)
	}
	line := strings.TrimPrefix(startup.CommandLine(append(argv, via.Host)), "exec ")
	return strings.ReplaceAll(line, "%", "%%") + " -W '[%h]:%p'"
}
