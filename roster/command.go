package roster

import (
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/sdburi"
)

// IsBehindCommand reports whether the host is reached through its Command, and not by SSH.
func (h Host) IsBehindCommand() bool { return h.Command != nil }

const hintCommandList = "write a list such as [docker, exec, -i, web], or [] for this machine"

// readCommand takes only an explicit empty list for this machine: a template that came out empty must not lead there.
func readCommand(h *Host, v value.Value) (err error) {
	words := []string{}
	items, isList := value.Items(v)
	text, _ := v.(string)
	switch {
	case isList:
		for i, item := range items {
			var word string
			if err := readText(&word, item); err != nil {
				return fmt.Errorf("word %d %w", i+1, err)
			} else if item == nil {
				return fmt.Errorf("word %d has no value", i+1)
			}
			words = append(words, word)
		}
	case strings.TrimSpace(text) == "":
		return errors.New("names no program; " + hintCommandList)
	case strings.ContainsAny(text, "|&;<>$`*(),#\n"):
		return errors.New("no shell reads it; " + hintCommandList)
	default:
		if words, err = shlex.Split(text); err != nil {
			return err
		}
	}
	if len(words) > 0 {
		if words[0] == "" {
			return errors.New("names no program; " + hintCommandList)
		}
		words[0] = homedir.ExpandLikeSSH(words[0])
	}
	h.Command = words
	return nil
}

// checkCommand keeps a command to the host's own entry. As a default it would also take in hosts that
// only a target names, and what sdb holds can be set through the API.
func checkCommand(host *Host, v value.Value) error {
	switch {
	case host.ID == "":
		return errors.New("belongs in a host's own entry")
	case sdburi.Within(v):
		return errors.New("cannot come from sdb://; write it in the roster")
	}
	return nil
}

// sshOnly are the fields that mean nothing behind a command.
var sshOnly = []string{"host", "port", "user", "priv", "priv_passwd", "identities_only", "ssh_options", "proxy_jump", "remote_port_forwards", "tty"}

// putBehindCommand refuses the SSH fields of the host's own entry, and drops those that it has from the defaults.
func putBehindCommand(host *Host, e entry) error {
	var faults *multierror.Error
	given := e.fields.(*value.Dict)
	for _, field := range sshOnly {
		host.dropReferences(field)
		if !given.Has(field) || field == "tty" && !host.TTY {
			continue
		}
		hint := "a host is reached either by SSH or through its command"
		if field == "user" {
			hint = "name the user in the command, as with docker's -u, or set `sudo` and `sudo_user`"
		}
		faults = multierror.Append(faults, e.at.OnLine(given.Line(field)).Errorf("%s: %s: is for SSH, and cannot stand beside command", e.id, field).WithHint(hint))
	}
	host.Port, host.User, host.Priv, host.PrivPasswd, host.IdentitiesOnly = 0, "", "", "", false
	host.SSHOptions, host.ProxyJump, host.RemotePortForwards, host.TTY = nil, "", "", false
	host.Host = "(this machine)"
	if len(host.Command) > 0 {
		host.Host = shlex.Join(host.Command)
	}
	return faults.ErrorOrNil()
}
