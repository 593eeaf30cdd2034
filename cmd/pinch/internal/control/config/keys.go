package config

import (
	"sync"

	"pinch/internal/lang/value"
)

// scope says who gets to see a key.
type scope bool

const (
	controller scope = false
	target     scope = true // Also part of a target's opts.
)

// key describes a setting. A key without a default is absent until it is set.
type key struct {
	name     string
	convert  converter
	fallback value.Value
	scope    scope
}

// keyTable holds every setting that pinch reads or refuses.
func keyTable() []key {
	list, dict := value.NewList, value.NewDict
	return []key{
		// Places.
		{"root_dir", text, "/", controller},
		{"cachedir", text, nil, controller},
		{"pki_dir", text, nil, controller},
		{"include", texts, nil, controller},
		{"default_include", texts, nil, controller},

		// Files.
		{"file_roots", roots, value.DictOf("base", value.ListOf("/srv/salt", "/srv/spm/salt")), target},
		{"file_acl", dictOf(texts), dict(), controller},
		{"file_recv", boolean, false, controller},
		{"file_recv_max_size", count, 100, controller},
		{"file_ignore_regex", regexes, list(), controller},
		{"file_ignore_glob", texts, list(), controller},
		{"fileserver_followsymlinks", boolean, true, controller},
		{"fileserver_ignoresymlinks", boolean, false, controller},
		{"extra_filerefs", commaList, nil, controller},
		{"hash_type", oneOf("md5", "sha1", "sha224", "sha256", "sha384", "sha512"), "sha256", target},
		{"proxy_host", text, nil, target},
		{"proxy_port", count, nil, target},
		{"proxy_username", text, nil, target},
		{"proxy_password", text, nil, target},
		{"no_proxy", texts, nil, target},
		{"ca_bundle", textOrBoolean, nil, controller},

		// Pillar.
		{"pillar_roots", roots, value.DictOf("base", value.ListOf("/srv/pillar", "/srv/spm/pillar")), controller},
		{"pillarenv", text, nil, target},
		{"pillarenv_from_saltenv", boolean, false, target},
		{"pillar_source_merging_strategy", oneOf("smart", "recurse", "overwrite", "list", "aggregate", "none"), "smart", target},
		{"pillar_merge_lists", boolean, false, target},
		{"pillar_raise_on_missing", boolean, nil, target},
		{"pillar_includes_override_sls", boolean, false, controller},
		{"pillar_safe_render_error", boolean, true, controller},
		{"ext_pillar", each(mapping), nil, controller},
		{"ext_pillar_first", boolean, nil, controller},
		{"exclude_ext_pillar", texts, nil, controller},
		{"ext_pillar_timeout", seconds, 60, controller},
		{"gpg_keydir", text, nil, controller},
		{"gpg_decrypt_must_succeed", boolean, nil, controller},
		{"decrypt_pillar", anything, list(), controller},
		{"decrypt_pillar_default", oneOf("gpg"), "gpg", controller},
		{"decrypt_pillar_delimiter", text, ":", controller},
		{"decrypt_pillar_renderers", texts, value.ListOf("gpg"), controller},

		// Git. Most of these are the defaults of what may stand under a remote.
		{"fileserver_backend", eachOneOf("roots", "gitfs", "git"), value.ListOf("roots"), target},
		{"git_timeout", seconds, 60, controller},
		{"git_allow_stale", boolean, nil, controller},
		{"gitfs_remotes", each(anything), nil, controller},
		{"gitfs_saltenv", each(mapping), nil, controller},
		{"gitfs_mountpoint", text, nil, controller},
		{"gitfs_saltenv_whitelist", texts, nil, controller},
		{"gitfs_saltenv_blacklist", texts, nil, controller},
		{"gitfs_ref_types", texts, nil, controller},
		{"gitfs_disable_saltenv_mapping", boolean, nil, controller},
		{"git_pillar_branch", text, "master", controller},
		{"git_pillar_env", text, nil, controller},
		{"git_pillar_includes", boolean, true, controller},
		{"gitfs_base", text, nil, controller},
		{"gitfs_fallback", text, nil, controller},
		{"gitfs_root", text, nil, controller},
		{"gitfs_refspecs", texts, nil, controller},
		{"gitfs_user", text, nil, controller},
		{"gitfs_password", text, nil, controller},
		{"gitfs_insecure_auth", boolean, nil, controller},
		{"gitfs_privkey", text, nil, controller},
		{"gitfs_passphrase", text, nil, controller},
		{"gitfs_ssl_verify", boolean, nil, controller},
		{"git_pillar_base", text, nil, controller},
		{"git_pillar_fallback", text, nil, controller},
		{"git_pillar_root", text, nil, controller},
		{"git_pillar_refspecs", texts, nil, controller},
		{"git_pillar_user", text, nil, controller},
		{"git_pillar_password", text, nil, controller},
		{"git_pillar_insecure_auth", boolean, nil, controller},
		{"git_pillar_privkey", text, nil, controller},
		{"git_pillar_passphrase", text, nil, controller},
		{"git_pillar_ssl_verify", boolean, nil, controller},

		// Python.
		{"python", interpreter, nil, target},
		{"python_path", texts, nil, controller},
		{"extension_modules", text, nil, controller},
		{"module_dirs", texts, nil, controller},
		{"states_dirs", texts, nil, controller},
		{"grains_dirs", texts, nil, controller},
		{"render_dirs", texts, nil, controller},
		{"utils_dirs", texts, nil, controller},
		{"pillar_dirs", texts, nil, controller},
		{"runner_dirs", texts, nil, controller},
		{"extmod_whitelist", dictOf(texts), nil, controller},
		{"extmod_blacklist", dictOf(texts), nil, controller},

		// Rendering and states.
		{"id", text, nil, controller},
		{"grains", mapping, nil, controller},
		{"saltenv", text, nil, target},
		{"environment", text, nil, target},
		{"test", boolean, false, target},
		{"strict", boolean, nil, target},
		{"renderer", text, "jinja|yaml", target},
		{"renderer_blacklist", texts, list(), target},
		{"renderer_whitelist", texts, list(), target},
		{"jinja_env", mapping, dict(), target},
		{"jinja_sls_env", mapping, dict(), target},
		{"jinja_trim_blocks", boolean, false, target},
		{"jinja_lstrip_blocks", boolean, false, target},
		{"allow_undefined", boolean, nil, target},
		{"state_top", text, "top.sls", target},
		{"state_top_saltenv", text, nil, target},
		{"top_file_merging_strategy", oneOf("merge", "merge_all", "same"), "merge", target},
		{"env_order", texts, list(), target},
		{"default_top", text, "base", target},
		{"nodegroups", dictOf(textOrTexts), dict(), target},
		{"cmd_safe", boolean, nil, controller},
		{"failhard", boolean, false, target},
		{"state_auto_order", boolean, true, target},
		{"state_aggregate", anything, false, target},
		{"pkg_batch", boolean, true, target},
		{"state_max_parallel", count, 0, target},
		{"state_queue", anything, false, target},
		{"backup_mode", oneOf("", "minion"), "", target},
		{"mine_functions", anything, nil, controller},
		{"peer", mapping, dict(), controller},

		// Logins. User, port and timeout have no default here, so that ssh_config can give them.
		{"ssh_user", text, nil, controller},
		{"ssh_port", port, nil, controller},
		{"ssh_passwd", text, "", controller},
		{"ssh_priv", text, nil, controller},
		{"ssh_priv_passwd", text, "", controller},
		{"ssh_timeout", seconds, nil, controller},
		{"ssh_wait", seconds, nil, controller},
		{"timeout", seconds, 5, controller},
		{"ssh_sudo", boolean, false, controller},
		{"ssh_sudo_user", text, "", controller},
		{"ssh_identities_only", boolean, false, controller},
		{"ssh_use_home_key", boolean, false, controller},
		{"ssh_options", texts, nil, controller},
		{"ssh_remote_port_forwards", text, nil, controller},
		{"ssh_key_deploy", boolean, nil, controller},
		{"ssh_askpass", boolean, nil, controller},
		{"ssh_keepalive", boolean, true, controller},
		{"ssh_keepalive_interval", seconds, 15, controller},
		{"ssh_keepalive_count_max", count, 3, controller},
		{"ignore_host_keys", boolean, nil, controller},
		{"no_host_keys", boolean, nil, controller},
		{"known_hosts_file", text, nil, controller},
		{"ssh_cli_options", texts, nil, controller}, // --ssh-option, which wins over a roster's ssh_options.
		{"ssh_transport", oneOf("native", "openssh"), nil, controller},

		// Rosters.
		{"roster", textOrTexts, "flat", controller},
		{"roster_file", textOrTexts, nil, controller},
		{"rosters", texts, nil, controller},
		{"roster_defaults", mapping, nil, controller},
		{"roster_dir", text, nil, controller},
		{"roster_domain", text, nil, controller},
		{"roster_order", anything, nil, controller},
		{"ssh_config_file", text, nil, controller},
		{"ssh_known_hosts_file", text, nil, controller},
		{"ssh_list_nodegroups", dictOf(textOrTexts), dict(), controller},
		{"ssh_scan_ports", commaList, nil, controller},
		{"ssh_scan_timeout", seconds, nil, controller},
		{"ssh_update_roster", boolean, nil, controller},

		// Runs.
		{"ssh_max_procs", count, 25, controller},
		{"ssh_wipe", boolean, nil, controller},
		{"rand_thin_dir", boolean, nil, controller},
		{"regen_thin", boolean, false, controller},
		{"ssh_run_pre_flight", boolean, nil, controller},
		{"ssh_minion_opts", minionOpts, nil, controller},
		{"ssh_grains", mapping, nil, controller},
		{"ssh_merge_pillar", boolean, true, controller},

		// Rolling out.
		{"batch", text, nil, controller},
		{"batch_wait", seconds, nil, controller},
		{"max_fail", text, nil, controller},
		{"job_timeout", seconds, nil, controller},
		{"fail_on_changes", boolean, nil, controller},
		{"shard", text, nil, controller},
		{"return", commaList, nil, controller},
		{"plan_key", text, nil, controller},

		// Output.
		{"output", text, nil, controller},
		{"output_indent", anything, nil, controller},
		{"color", boolean, nil, controller},
		{"log_level", text, "warning", target},
		{"state_verbose", boolean, true, target},
		{"state_output", stateOutput, "full", target},
		{"state_output_diff", boolean, false, target},
		{"state_output_profile", boolean, true, target},
		{"state_output_pct", boolean, nil, controller},
		{"state_output_exclude", commaList, nil, controller},
		{"state_output_terse", commaList, nil, controller},
		{"state_tabular", boolean, nil, controller},

		// History and the API.
		{"job_cache", boolean, true, controller},
		{"master_job_cache", oneOf("local_cache", "pgjsonb"), "local_cache", controller},
		{"event_return", eachOneOf("", "pgjsonb"), nil, controller},
		{"keep_jobs", seconds, nil, controller},
		{"keep_jobs_seconds", seconds, 30 * 24 * 60 * 60, controller},
		{"archive_jobs", boolean, nil, controller},
		{"api_users", dictOf(mapping), nil, controller},
		{"rest_cherrypy", mapping, nil, controller},
		{"token_expire", seconds, 43200, controller},
		{"netapi_enable_clients", texts, list(), controller},
		{"netapi_allow_raw_shell", boolean, false, controller},

		// These mean nothing here, but templates read them.
		{"master", anything, "salt", target},
		{"file_client", anything, "local", target},
		{"transport", anything, "zeromq", target},

		// These would change the result.
		{"master_tops", unsupported("states are assigned by top files alone"), nil, controller},
		{"pillar_opts", unsupported("the controller's settings are never put in pillar"), false, target},
		{"id_function", unsupported("set id instead"), nil, controller},
		{"providers", unsupported("the provider is chosen by the target's system"), nil, controller},
		{"disable_modules", unsupported("every function stays available"), nil, controller},
		{"whitelist_state_modules", unsupported("every state stays available"), nil, controller},
		{"whitelist_modules", unsupported("every function stays available"), nil, controller},
		{"disabled_requisites", unsupported("every requisite is kept"), nil, controller},
		{"global_state_conditions", unsupported("put the condition in the SLS files"), nil, controller},
		{"lock_saltenv", unsupported("limit file_roots, or use file_acl"), nil, controller},
		{"grains_blacklist", unsupported("every grain is collected"), nil, controller},
		{"snapper_states", unsupported("no snapshot would be taken"), nil, controller},
		{"sudo_user", unsupported("set it in the roster, or set ssh_sudo_user"), nil, controller},
		{"ext_job_cache", unsupported("use master_job_cache"), nil, controller},
		{"state_compress_ids", unsupported("use state_output: terse_id"), nil, controller},
	}
}

// The table refers to this index through minionOpts, so a plain initialiser would be a cycle.
var keyIndex struct {
	sync.Once
	byName map[string]key
}

func keysByName() map[string]key {
	keyIndex.Do(func() {
		keyIndex.byName = map[string]key{}
		for _, k := range keyTable() {
			keyIndex.byName[k.name] = k
		}
	})
	return keyIndex.byName
}
