package roster

import (
	"strings"

	"pinch/internal/lang/value"
)

// settings are what the roster reads of the master's configuration.
type settings struct {
	Kinds     []string `setting:"roster"`
	Files     []string `setting:"roster_file"`
	Places    []string `setting:"rosters"`
	ConfigDir string   `setting:"config_dir"`
	ConfFile  string   `setting:"conf_file" default:"master"`
	Strict    bool     `setting:"strict"`

	// For one kind of roster each.
	Dir            string      `setting:"roster_dir"`
	Domain         string      `setting:"roster_domain"`
	SSHConfigFile  string      `setting:"ssh_config_file"`
	KnownHostsFile string      `setting:"ssh_known_hosts_file"`
	ScanPorts      []string    `setting:"ssh_scan_ports"`
	ScanTimeout    value.Value `setting:"ssh_scan_timeout"`

	// For targets.
	Delimiter      string      `setting:"delimiter"`
	Nodegroups     *value.Dict `setting:"nodegroups"`
	ListNodegroups *value.Dict `setting:"ssh_list_nodegroups"`
	UpdateRoster   bool        `setting:"ssh_update_roster"`

	// Defaults win over fieldDefaults, and OptionsOnTop over a host's own ssh_options.
	fieldDefaults
	Defaults     value.Value `setting:"roster_defaults"`
	OptionsOnTop value.Value `setting:"ssh_cli_options"`
}

// fieldDefaults are the settings that each give one field its default. The field's reader judges the value.
type fieldDefaults struct {
	Grains             value.Value `setting:"ssh_grains"`
	IdentitiesOnly     value.Value `setting:"ssh_identities_only"`
	MinionOpts         value.Value `setting:"ssh_minion_opts"`
	Passwd             value.Value `setting:"ssh_passwd"`
	Port               value.Value `setting:"ssh_port"`
	Priv               value.Value `setting:"ssh_priv"`
	PrivPasswd         value.Value `setting:"ssh_priv_passwd"`
	RemotePortForwards value.Value `setting:"ssh_remote_port_forwards"`
	SSHOptions         value.Value `setting:"ssh_options"`
	Sudo               value.Value `setting:"ssh_sudo"`
	SudoUser           value.Value `setting:"ssh_sudo_user"`
	Timeout            value.Value `setting:"ssh_timeout"`
	User               value.Value `setting:"ssh_user"`
}

func (d fieldDefaults) byField() *value.Dict {
	return value.DictOf(
		"grains", d.Grains, "identities_only", d.IdentitiesOnly, "minion_opts", d.MinionOpts, "passwd", d.Passwd, "port", d.Port,
		"priv", d.Priv, "priv_passwd", d.PrivPasswd, "remote_port_forwards", d.RemotePortForwards, "ssh_options", d.SSHOptions,
		"sudo", d.Sudo, "sudo_user", d.SudoUser, "timeout", d.Timeout, "user", d.User,
	)
}

// settingFor names the setting that gives a field of byField its default.
func settingFor(field string) string { return "ssh_" + strings.TrimPrefix(field, "ssh_") }

// minionSettings are what the roster reads of a host's minion_opts, which nothing has validated.
type minionSettings struct {
	Grains value.Value `setting:"grains"`
}

// commaList splits each text at its commas.
func commaList(texts ...string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(texts, ","), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
