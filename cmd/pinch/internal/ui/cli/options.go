package cli

import (
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/internal/lang/value"
)

// An option is a flag that sets one setting. A Saltfile gives it under that setting's name.
// The parser, the help, the manual page and the shells' completion all read a command's options.
type option struct {
	names string // With spaces between them, the main one first.
	key   string
	// argument names the flag's value in the help. Without one the flag is a
	// switch, which sets the key to `sets`, or to True.
	argument string
	sets     value.Value
	// guards marks an option that makes a job safer, or says where it runs. Empty, as an unset variable leaves it, it is refused.
	guards     bool
	repeatable bool
	// takes, if set, makes the value optional: a next word that it refuses is left alone, and `sets` stands in.
	takes func(word string) bool
	// choices, if set, offers values to a shell.
	choices completer
	help    string // An option without help is hidden.
}

func (o option) name() string {
	name, _, _ := strings.Cut(o.names, " ")
	return name
}

// named picks options by their main names.
func named(options []option, names ...string) []option {
	return slices.DeleteFunc(options, func(o option) bool { return !slices.Contains(names, o.name()) })
}

// The groups of options from which the commands are made.

func generalOptions() []option {
	return []option{
		{names: "config-dir c", guards: true, argument: "DIR", help: "read the configuration from DIR"},
		{names: "saltfile", guards: true, argument: "FILE", help: "take defaults for these options from FILE"},
		{names: "log-level l", key: "log_level", argument: "LEVEL", choices: always(logLevelNames), help: "log from LEVEL up: debug, info, warning, error or quiet"},
		{names: "log-file", key: "pinch_log_file", argument: "FILE", help: "also append the log to FILE"},
		{names: "log-file-level", key: "log_level_logfile", argument: "LEVEL", choices: always(logLevelNames), help: "the LEVEL for the log file"},
		{names: "version V versions-report", help: "print the version"},
		// No error is ever raised past the command, so there is nothing for this to change.
		{names: "hard-crash"},
	}
}

func outputOptions() []option {
	return []option{
		{names: "out output", key: "output", argument: "FORMAT", choices: always(output.Names), help: "print as FORMAT: nested, highstate, json, yaml, txt, raw, newline_values_only, quiet, grouped, profile, junit, markdown or html"},
		{names: "out-indent output-indent", key: "output_indent", argument: "N", help: "indent JSON and YAML by N; below 0 prints one line"},
		{names: "out-file output-file", key: "output_file", argument: "FILE", help: "write the results to FILE"},
		{names: "out-file-append output-file-append", key: "output_file_append", help: "add to that file instead of replacing it"},
		{names: "no-color no-colour", key: "no_color", help: "never use colour"},
		{names: "force-color force-colour", key: "force_color", help: "use colour even without a terminal"},
		{names: "state-output state_output", key: "state_output", argument: "MODE", help: "show states in MODE: full, terse, mixed, changes or filter"},
		{names: "state-verbose state_verbose", key: "state_verbose", argument: "BOOL", help: "with a BOOL of False, leave out states that had nothing to do"},
	}
}

func jobOptions() []option {
	return []option{
		{names: "no-parse", key: "no_parse", argument: "NAMES", help: "keep the values of the arguments NAMES as text"},
		{names: "strict", key: "strict", help: "make errors of the warnings about states, the roster and settings"},
		{names: "timeout", key: "job_timeout", argument: "SECONDS", help: "end the job on a host after SECONDS, and fail it"},
		{names: "fail-on-changes", key: "fail_on_changes", help: "exit with 3 if a state changed something or, under test=True, would"},
		{names: "return", key: "return", argument: "NAMES", help: "report to the returners NAMES: slack_webhook, webhook"},
	}
}

func liveOptions() []option {
	return []option{
		{names: "stream", key: "pinch_stream", help: "print the lines of commands as they come, each after its host's ID"},
		{names: "stdin", key: "pinch_stdin", help: "send what is piped to pinch to the command on each host"},
	}
}

func rosterOptions() []option {
	return []option{
		{names: "roster", key: "roster", guards: true, argument: "KIND", help: "read a roster of this KIND: flat, dir, exec, ansible, terraform, sshconfig, sshknownhosts, clustershell or scan"},
		{names: "roster-file", key: "roster_file", guards: true, argument: "FILE", repeatable: true, help: "read the roster from FILE, or from all files in a folder"},
	}
}

func scanOptions() []option {
	return []option{
		{names: "scan-ports", key: "ssh_scan_ports", argument: "PORTS", help: "the PORTS that the scan roster tries (22)"},
		{names: "scan-timeout", key: "ssh_scan_timeout", argument: "SECONDS", help: "the SECONDS that a scan waits for each (1)"},
	}
}

func targetOptions() []option {
	return []option{
		{names: "update-roster", key: "ssh_update_roster", help: "add a host that is not in the flat roster to it"},
		{names: "hosts H", key: "list_hosts", help: "list the matching hosts, without connecting"},
		{names: "pcre E", key: "tgt_type", sets: "pcre", help: "the target is a regular expression"},
		{names: "list L", key: "tgt_type", sets: "list", help: "the target is a list of IDs, with commas"},
		{names: "range R", key: "tgt_type", sets: "range", help: "the target is a range of IDs, as in web[1-9]"},
		{names: "grain G", key: "tgt_type", sets: "grain", help: "the target is a grain and a glob, as in role:web*"},
		{names: "grain-pcre P", key: "tgt_type", sets: "grain_pcre", help: "the target is a grain and a regular expression"},
		{names: "pillar I", key: "tgt_type", sets: "pillar", help: "the target is a pillar key and a glob"},
		{names: "pillar-pcre J", key: "tgt_type", sets: "pillar_pcre", help: "the target is a pillar key and a regular expression"},
		{names: "ipcidr S", key: "tgt_type", sets: "ipcidr", help: "the target is a subnet or an address"},
		{names: "nodegroup N", key: "tgt_type", sets: "nodegroup", help: "the target is a node group, or an inventory's group"},
		{names: "compound C", key: "tgt_type", sets: "compound", help: "the target is a compound, as in 'web* and not G@env:prod'"},
		{names: "delimiter", key: "delimiter", argument: "TEXT", help: "nest grain and pillar keys with TEXT instead of a colon"},
	}
}

func loginOptions() []option {
	return []option{
		{names: "user", key: "ssh_user", guards: true, argument: "USER", help: "log in as USER"},
		{names: "priv", key: "ssh_priv", argument: "FILE", help: "log in with the key in FILE"},
		{names: "priv-passwd", key: "ssh_priv_passwd", argument: "TEXT", help: "open the key with the passphrase TEXT"},
		{names: "passwd", key: "ssh_passwd", argument: "TEXT", help: "log in with the password TEXT, which other local users can see; prefer --askpass"},
		{names: "askpass", key: "ssh_askpass", help: "ask for the password of the login and of sudo"},
		{names: "identities-only", key: "ssh_identities_only", help: "offer no other key of the agent"},
		{names: "sudo", key: "ssh_sudo", help: "run as root, through sudo"},
		{names: "ssh-option", key: "ssh_cli_options", argument: "OPTION", repeatable: true, help: "add OPTION, a line of ssh_config"},
		{names: "transport", key: "ssh_transport", argument: "NAME", help: "connect through NAME: native, or openssh for the system's ssh"},
		{names: "wait", key: "ssh_wait", argument: "SECONDS", help: "keep trying a host that is not up yet for SECONDS"},
		{names: "ignore-host-keys i", key: "ignore_host_keys", help: "accept a new host's key, but never a changed one"},
		{names: "no-host-keys", key: "no_host_keys", help: "check no host key, which lets anyone on the network pose as the host"},
	}
}

// deployOptions change what a job puts or leaves on a target.
func deployOptions() []option {
	return []option{
		{names: "key-deploy", key: "ssh_key_deploy", help: "add the public key to the user's authorized_keys"},
		{names: "remote-port-forwards", key: "ssh_remote_port_forwards", argument: "LIST", help: "forward the LIST of port:host:port from each target"},
		{names: "wipe w", key: "ssh_wipe", help: "remove the work folder afterwards"},
		{names: "rand-thin-dir W", key: "rand_thin_dir", help: "work in a folder with a random name, and remove it afterwards"},
		{names: "regen-thin t thin", key: "regen_thin", help: "send the executor again"},
		{names: "pre-flight", key: "ssh_run_pre_flight", help: "run the roster's ssh_pre_flight script even where it has run"},
		// Salt caches a target's grains and pillar for its jobs; here every job has fresh ones.
		{names: "refresh refresh-cache"},
		// These prepare Salt's Python on the target.
		{names: "relenv"},
		{names: "python2-bin", argument: "PATH"},
		{names: "python3-bin", argument: "PATH"},
		{names: "min-extra-modules", key: "min_extra_mods", argument: "NAMES"},
		{names: "thin-extra-modules", key: "thin_extra_mods", argument: "NAMES"},
	}
}

func runOptions() []option {
	return []option{
		{names: "raw r raw-shell", key: "raw_shell", help: "run the arguments as a shell command, without the executor"},
		{names: "max-procs", key: "ssh_max_procs", argument: "N", help: "work on N hosts at a time (25)"},
		{names: "static s", key: "static", help: "print all results at the end, as one document"},
		{names: "verbose v", key: "verbose", help: "print the job's ID"},
		{names: "extra-filerefs", key: "extra_filerefs", argument: "URLS", help: "send the salt:// URLS ahead, into each host's cache"},
	}
}

func rolloutOptions() []option {
	return []option{
		{names: "batch-size b batch", key: "batch", guards: true, argument: "N", help: "run N hosts, or N%, and finish them before the next start; of a list such as 1,10%,100% the last repeats"},
		{names: "batch-wait", key: "batch_wait", argument: "SECONDS", help: "wait SECONDS between batches"},
		{names: "max-fail", key: "max_fail", guards: true, argument: "N", help: "start no further batch once more than N hosts, or N%, have failed"},
		{names: "rerun-failed", key: "rerun_failed", argument: "JID", takes: jobs.ValidID, sets: lastJob, help: "run only where the job JID, or else the last job, did not succeed"},
		{names: "shard", key: "shard", guards: true, argument: "I/N", help: "split the hosts and run one part: I/N, with I from 1 to N"},
		{names: "jid", key: "jid", argument: "JID", help: "record the job under JID, of 20 digits"},
		{names: "async", key: "async", help: "print the job's ID and return, while the job goes on"},
		{names: "no-progress", key: "no_progress", help: "show no progress and no closing summary"},
	}
}
