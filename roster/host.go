package roster

import (
	"time"

	"pinch/internal/lang/value"
)

// Host is one target, with roster_defaults and the master's ssh_* settings applied.
type Host struct {
	ID string
	// Host is the address, or else Command as a listing shows it.
	Host string
	// Command, unless it is nil, is the program through which the host is reached in place of SSH. An empty one is this machine.
	Command []string
	// Source is the file that lists the host, or "target" for one that the target itself names.
	Source string
	// Port and User are unset when ssh_config decides; without that, 22 and root.
	Port int
	User string

	Passwd string
	// Priv is a key file, or "agent-forwarding" for the agent's keys alone.
	Priv           string
	PrivPasswd     string
	IdentitiesOnly bool
	// Timeout bounds each stage of reaching the host, not the job. Zero leaves the default.
	Timeout time.Duration
	// SSHOptions are lines of ssh_config, the strongest first.
	SSHOptions []string
	ProxyJump  string
	// Via is the roster's entry for the bastion, when ProxyJump is a roster ID.
	Via                *Host
	RemotePortForwards string

	Sudo bool
	// Doas and Su use that program in place of sudo.
	Doas, Su bool
	// SudoLogin goes through the login shell of SudoUser, as `sudo -i` and `su -` do.
	SudoLogin bool
	SudoUser  string
	// SudoPasswd is unset when sudo takes Passwd.
	SudoPasswd string
	TTY        bool

	ThinDir     string
	DisableWipe bool
	// Executor names a program that is already on the target.
	Executor string
	SetPath  string
	// Python is the interpreter for the tree's own Python, or false for none, or nil.
	Python value.Value
	// CmdUmask is octal, or empty.
	CmdUmask      string
	PreFlight     string
	PreFlightArgs []string
	// PreHook is a command that the controller runs before it connects.
	PreHook []string

	Grains, MinionOpts, MineFunctions *value.Dict

	// Unsupported says why pinch cannot reach this host, though its entry is valid.
	Unsupported error

	fault error // What is wrong with its entry. No target may select it.

	// references are the fields that wait for Resolve, and roster is then the one that lists the host.
	references []reference
	roster     *Roster
}
